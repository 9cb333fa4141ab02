import type { Limit } from '../../../../workers/task/limits.js';

/**
 * What is left of one limit. A call holds a place while it runs. An attempt holds a permit from when it is let through
 * until a period after it has started, so attempts that a busy pool has held up cannot start in a burst above the rate.
 */
export class Quota {
  readonly concurrency: number;
  #places: number;
  #permits: number;
  /** How many permits only time has to bring back. */
  #spent = 0;

  constructor({ concurrency = Infinity, rate }: Limit) {
    this.concurrency = this.#places = concurrency;
    this.#permits = rate?.limit ?? Infinity;
  }

  /** Whether an attempt may go. Its call may have a place already. */
  allows(hasPlace = false): boolean {
    return this.#permits > 0 && (hasPlace || this.#places > 0);
  }

  /** Whether one may go by and by, though no other call starts or ends. */
  willAllow(hasPlace = false): boolean {
    return this.#permits + this.#spent > 0 && (hasPlace || this.#places > 0);
  }

  take(hasPlace = false): void {
    this.#permits--;
    if (!hasPlace) this.#places--;
  }

  returnPlace(): void {
    this.#places++;
  }

  spendPermit(): void {
    this.#spent++;
  }

  returnPermit(spent = false): void {
    if (spent) this.#spent--;
    this.#permits++;
  }
}
