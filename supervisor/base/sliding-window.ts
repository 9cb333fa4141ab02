/** Counts events in a sliding window: at most `allowed` in any `period` milliseconds. */
export class SlidingWindow {
  #charges: number[] = [];

  constructor(
    private readonly allowed: number,
    private readonly period: number,
  ) {}

  /** Records one event at time `at`, and says whether it was within the budget. */
  charge(at: number): boolean {
    if (this.allowed === Infinity) return true;
    this.#charges.push(at);
    while (at - this.#charges[0]! > this.period) this.#charges.shift();
    return this.#charges.length <= this.allowed;
  }

  reset(): void {
    this.#charges = [];
  }
}
