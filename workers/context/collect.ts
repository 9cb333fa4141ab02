import { duration, formatDuration, type Duration } from '../../supervisor/base/duration.js';
import { invalidOption, parseOptions } from '../../supervisor/base/options.js';
import { settlesWithin } from '../../supervisor/base/wait.js';
import type { Outcome } from '../task/execution.js';
import { cancelHandles, type Handle } from './handle.js';

export interface CollectOptions {
  /** When it has passed, the unfinished are cancelled and the finished kept. Default: none. */
  timeout?: Duration;
}

/** The outcomes of `handles`, in their order. `endsWithin` says whether they have come in time. */
export async function collect(
  handles: Iterable<Handle>,
  options?: CollectOptions,
  endsWithin: (work: Promise<unknown>, ms: number) => Promise<boolean> = settlesWithin,
): Promise<Outcome[]> {
  const { timeout = Infinity } = parseOptions({ timeout: duration }, options);
  const all = Symbol.iterator in Object(handles) ? [...handles] : undefined;
  if (!all?.every((handle: Partial<Handle> | null) => handle?.outcome instanceof Promise)) {
    throw invalidOption('handles', 'a list of handles from spawn()', handles);
  }

  const outcomes = Promise.all(all.map((handle) => handle.outcome));
  if (timeout === Infinity) return outcomes;
  if (!(await endsWithin(outcomes, timeout))) {
    const reason = new Error(`collect() timed out after ${formatDuration(timeout)}.`);
    // The last first, so that a place freed by one is not taken by another that is about to be cancelled.
    cancelHandles(all.toReversed(), reason);
  }
  return outcomes;
}
