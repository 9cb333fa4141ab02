import { now } from '../../supervisor/base/clock.js';
import type { Job } from '../attempt/job.js';
import type { RunTimes } from './worker/measures/run-times.js';

/** For what is sent ahead of a call, and for a busy host to get round to its result. */
const CROSSING_MS = 25;

/**
 * Whether `job` had better give its turn to those behind it. A queue in overload serves each call just before its
 * deadline, so without this every call would be started and none would finish.
 *
 * As a rule it is so only if no recent run would have fitted in the time that is left. While calls are missing their
 * deadlines there are more than can be served, so it costs nothing to ask for a margin. A call that has hardly waited
 * is never asked for that, as no other would have more.
 */
export function isTooLate({ submittedAt, dueAt }: Job, times: RunTimes): boolean {
  const at = now();
  const deadline = dueAt - submittedAt;
  const { fastest, usual, slow } = times.recent;
  const overloaded = at - times.missedAt < deadline;
  const safe = Math.min(1.5 * Math.min(slow, 2 * usual) + CROSSING_MS, 0.9 * deadline);
  return dueAt - at < Math.max(fastest, overloaded ? safe : 0);
}
