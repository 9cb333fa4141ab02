import type { Activity } from '../../supervisor/base/errors.js';
import type { WorkerHealth } from '../attempt/pool-health.js';
import { describeAttempt, workOf } from './health.js';
import type { Worker } from './worker/worker.js';

/** What a live worker is doing. */
export interface Inspection {
  readonly activity: Activity;
  /** The user's frames, innermost first, if it is computing. */
  readonly stack: string | undefined;
  /** Why it could not be asked, if `activity` is `'native'`. */
  readonly reason?: string;
  /** As in `health()`, with what each task's `describe` says. The task whose stack it is comes first. */
  readonly tasks: readonly (WorkerHealth['tasks'][number] & { readonly about?: unknown })[];
}

/** @internal */
export async function inspectWorker({
  inspector,
  tickets,
}: Pick<Worker, 'inspector' | 'tickets'>): Promise<Inspection> {
  const seen = await inspector.look();
  const { activity, stack, reason } = seen;
  const work = workOf(tickets);
  const running = stack ? tickets.get(seen.tickets[0] ?? 0) : undefined;
  const ordered = running && running !== tickets.resident ? new Set([running, ...work]) : work;
  const tasks = [...ordered].map((attempt) => {
    const about = attempt.job.describe();
    return { ...describeAttempt(attempt), ...(about !== undefined && { about }) };
  });
  return { activity, stack, ...(reason !== undefined && { reason }), tasks };
}
