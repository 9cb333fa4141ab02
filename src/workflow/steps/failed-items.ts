import { ignore } from '../../../supervisor/base/deferred.js';
import { isInRun, recorded } from '../../extension.js';
import type { TaskContext } from '../../index.js';

/** The name of the record that a fan-out leaves if some of its items have failed. Its error has their number in `failed`. */
export const FAILED_ITEMS = 'failed items';

/**
 * A run can succeed though items have failed, at any depth, and whoever comes to it later has heard none of their events.
 * The record is of a failure, so that a retry forgets it together with those of the items.
 */
export async function recordFailedItems(
  ctx: TaskContext,
  step: string,
  failed: number,
  total: number,
): Promise<void> {
  if (!isInRun(ctx)) return;
  const error = Object.assign(new Error(`${failed} of the ${total} items of "${step}" failed.`), { failed });
  await recorded(ctx, FAILED_ITEMS, step, () => Promise.reject(error)).catch(ignore);
  ctx.throwIfCancelled();
}
