import { now } from '../../../../supervisor/base/clock.js';

const KEPT = 16;
const ENOUGH = 4;

interface Recent {
  readonly fastest: number;
  readonly usual: number;
  readonly slow: number;
}

/** How long the latest calls of one task ran. */
export class RunTimes {
  /** When one of them last missed its deadline. */
  missedAt = -Infinity;
  readonly #times = new Float64Array(KEPT);
  #count = 0;
  #recent: Recent | undefined;

  /** Whether there are enough for one cold start or bad input not to be taken for the rule. */
  get known(): boolean {
    return this.#count >= ENOUGH;
  }

  /** All 0 before the first. */
  get recent(): Recent {
    if (this.#recent) return this.#recent;
    const sorted = this.#times.slice(0, this.#count).sort();
    const at = (share: number): number => sorted[Math.floor(share * (sorted.length - 1))] ?? 0;
    return (this.#recent = { fastest: at(0), usual: at(0.5), slow: at(0.95) });
  }

  add(runMs: number): void {
    this.#times[this.#count++ % KEPT] = runMs;
    this.#recent = undefined;
  }

  /** A call that is `dueAt` has been stopped, perhaps for that reason. Timers may be a little early. */
  stopped(dueAt: number, startedAt?: number): void {
    if (dueAt !== Infinity && dueAt - now() < 2) this.missed(startedAt);
  }

  /** A call has missed its deadline, having started at `startedAt` if it had. It would have run for at least that long. */
  missed(startedAt = NaN): void {
    this.missedAt = now();
    if (this.known && !Number.isNaN(startedAt)) this.add(this.missedAt - startedAt);
  }
}
