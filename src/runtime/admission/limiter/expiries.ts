import { policyNow, startTimer } from '../../../../supervisor/base/clock.js';
import { Stint } from '../../../../supervisor/base/stint.js';
import { timersAreFaked } from '../../../../supervisor/base/timers.js';
import { Fifo } from '../../../../workers/util/fifo.js';

/** Gives each item back a `period` after it was added. They share one timer, which does not keep the process alive. */
export class Expiries<Item> {
  readonly #items = new Fifo<Item>();
  readonly #times = new Fifo<number>();
  #armed = false;

  constructor(
    private readonly period: number,
    private readonly expired: (item: Item) => void,
  ) {}

  add(item: Item): void {
    this.#items.push(item);
    this.#times.push(policyNow() + this.period);
    if (!this.#armed) this.#arm();
  }

  #arm(): void {
    const at = this.#times.peek();
    this.#armed = at !== undefined;
    if (at !== undefined) startTimer(at - policyNow(), () => this.#expire(at))?.unref();
  }

  #expire(dueAt: number): void {
    // A test may have advanced its timers, and not its `Date`.
    const at = timersAreFaked() ? Math.max(dueAt, policyNow()) : policyNow();
    const stint = new Stint();
    while (this.#times.size > 0 && this.#times.peek()! <= at && !stint.spent()) {
      this.#times.shift();
      this.expired(this.#items.shift());
    }
    this.#arm();
  }
}
