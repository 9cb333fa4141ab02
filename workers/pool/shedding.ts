/**
 * Which calls a lane does not start. A queue in overload serves each call just before its deadline, so without this
 * every call would be started and none would finish.
 */
import { now } from '../../supervisor/base/clock.js';
import type { Attempt } from '../attempt/attempt.js';
import type { Job } from '../attempt/job.js';
import type { RunTimes } from './worker/measures/run-times.js';

/** For what is sent ahead of a call, and for a busy host to get round to its result. */
const CROSSING_MS = 25;

type Timed = Pick<Job, 'submittedAt' | 'dueAt'>;

/** Whether the task's calls are missing their deadlines. In overload, one does for about each that runs. */
export function isOverloaded({ submittedAt, dueAt }: Timed, times: RunTimes): boolean {
  if (times.missedAt === -Infinity) return false;
  return now() - times.missedAt < Math.min(dueAt - submittedAt, 1000 + 4 * times.recent.slow);
}

/**
 * Whether `job`, started in `waitMs`, had better give its turn to others.
 *
 * As a rule it is so only if waiting has left it less time than any recent run took. One that never had that long may
 * have a smaller input, and is tried. In overload there are more calls than can be served, so it costs nothing to ask
 * for a margin. A call that has hardly waited is never asked for that, as no other would have more.
 */
export function isTooLate(job: Timed, times: RunTimes, waitMs = 0): boolean {
  const { fastest, usual, slow } = times.recent;
  const deadline = job.dueAt - job.submittedAt;
  const left = job.dueAt - now() - waitMs;
  if (!isOverloaded(job, times)) return times.known && left < fastest && fastest < deadline;
  return left < Math.max(fastest, Math.min(1.5 * Math.min(slow, 2 * usual) + CROSSING_MS, 0.9 * deadline));
}

/** The work that has joined one queue during an overload. It tells which new calls are not worth a copy of their input. */
export class WaitingWork {
  readonly #msOf = new Map<Attempt, number>();
  readonly #msByPriority = new Map<number, number>();

  /** How much would be served before a new call of this priority, at the least. */
  msAhead(priority: number): number {
    let ahead = 0;
    for (const [other, ms] of this.#msByPriority) if (other >= priority) ahead += ms;
    return ahead;
  }

  add(attempt: Attempt, ms: number): void {
    this.#msOf.set(attempt, ms);
    this.#msByPriority.set(attempt.priority, (this.#msByPriority.get(attempt.priority) ?? 0) + ms);
  }

  remove(attempt: Attempt): void {
    const ms = this.#msOf.size === 0 ? undefined : this.#msOf.get(attempt);
    if (ms === undefined) return;
    this.#msOf.delete(attempt);
    const left = (this.#msByPriority.get(attempt.priority) ?? 0) - ms;
    // Sums of fractions do not come back to exactly 0.
    if (left > 1e-6) this.#msByPriority.set(attempt.priority, left);
    else this.#msByPriority.delete(attempt.priority);
  }
}
