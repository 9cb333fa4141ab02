/** Trouble that does not change a supervisor's status. */
import { IN_A_ROW_MS } from '../../../supervisor/crashes.js';
import type { ChildHealth } from '../../../supervisor/directory.js';

/** A task is failing if over half of its latest calls have, and at least a few. */
const LATEST_CALLS = 20;
const LEAST_FAILURES = 3;
const FAILING_FOR_MS = 300_000;
/** Shed calls are warned of until there has been none for this long. */
const SHEDDING_FOR_MS = 60_000;
/** A queue is measured this often while calls come, and is growing if it was longer each time. */
const SAMPLE_MS = 1000;
const LEAST_RISES = 3;
const LEAST_QUEUED = 10;
const STALE_MS = 5000;
const LEAST_CRASHES = 3;

/** How one task has fared lately. It has no timer: calls bring the time with them. */
export class Trend {
  /** One bit for each of the latest calls, set if it failed. */
  #outcomes = 0;
  #calls = 0;
  #failedAt = -Infinity;
  #shed = 0;
  #shedAt = -Infinity;
  #sampledAt = -Infinity;
  #sampled = 0;
  #rises = 0;

  /** A call has come at time `at`, and found so many `queued`. */
  submitted(queued: number, at: number): void {
    if (at - this.#sampledAt < SAMPLE_MS) return;
    this.#rises = queued > this.#sampled && at - this.#sampledAt < STALE_MS ? this.#rises + 1 : 0;
    this.#sampled = queued;
    this.#sampledAt = at;
  }

  succeeded(): void {
    this.#note(0);
  }

  /** It was `shed` if it was turned away for lack of room or time. */
  failed(shed: boolean, at: number): void {
    this.#note(1);
    this.#failedAt = at;
    if (!shed) return;
    this.#shed = at - this.#shedAt < SHEDDING_FOR_MS ? this.#shed + 1 : 1;
    this.#shedAt = at;
  }

  warnings(task: string, queued: number, at: number): string[] {
    const warnings: string[] = [];
    const failures = this.#outcomes === 0 ? 0 : this.#outcomes.toString(2).replaceAll('0', '').length;
    if (failures >= LEAST_FAILURES && 2 * failures > this.#calls && at - this.#failedAt < FAILING_FOR_MS)
      warnings.push(`Task "${task}" has failed ${failures} of its last ${this.#calls} calls.`);
    if (at - this.#shedAt < SHEDDING_FOR_MS)
      warnings.push(
        `Calls of task "${task}" are being shed, for lack of room or time: ${this.#shed} so far.`,
      );
    const growing = this.#rises >= LEAST_RISES && at - this.#sampledAt < STALE_MS;
    if (growing && queued >= Math.max(LEAST_QUEUED, this.#sampled / 2))
      warnings.push(`The queue of task "${task}" keeps growing: ${queued} calls are waiting.`);
    return warnings;
  }

  #note(failed: 0 | 1): void {
    this.#outcomes = ((this.#outcomes << 1) | failed) & ((1 << LATEST_CALLS) - 1);
    if (this.#calls < LATEST_CALLS) this.#calls++;
  }
}

/** `date` is the time as `Date.now()` gives it. */
export function restartWarnings(children: readonly ChildHealth[], date: number): string[] {
  return children.flatMap(({ path, state, lastCrash: crash, children = [] }) => {
    const below = restartWarnings(children, date);
    if (!crash || crash.inARow < LEAST_CRASHES || date - crash.at > IN_A_ROW_MS || state === 'stopped')
      return below;
    return [`Child "${path}" keeps restarting: it has crashed ${crash.inARow} times in a row.`, ...below];
  });
}
