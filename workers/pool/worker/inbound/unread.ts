import { realTimer, type Timer } from '../../../../supervisor/base/timers.js';

/** The worker is asked how far it has read this many times on the way to the limit. */
const RECEIPTS = 10;
/** Its patience is counted in ticks, so that a blocked host blames nobody. */
const TICK_MS = 100;
const PATIENCE_TICKS = 20;

/** How much of one kind has been sent to a worker that may not have read it yet. */
export class Unread {
  /** It is full, and no receipt has come for 2 s. A burst to a worker that is reading is merely `full`. */
  stalled = false;
  #amount = 0;
  /** The part that no receipt has been asked for. */
  #unasked = 0;
  #timer: Timer | undefined;

  /** @param ping Calls back once the worker has read everything sent so far. */
  constructor(
    private readonly limit: number,
    private readonly ping: (answered: () => void) => void,
  ) {}

  get full(): boolean {
    return this.#amount >= this.limit;
  }

  /** Call it after the sending, which the receipt must follow. */
  add(amount: number): void {
    this.#amount += amount;
    this.#unasked += amount;
    if (this.full && !this.#timer) this.#stallIn(PATIENCE_TICKS);
    if (this.#unasked < this.limit / RECEIPTS) return;
    const asked = this.#unasked;
    this.#unasked = 0;
    this.ping(() => this.#read(asked));
  }

  #read(amount: number): void {
    this.#amount -= amount;
    this.stalled = false;
    this.#timer?.close();
    this.#timer = undefined;
    if (this.full) this.#stallIn(PATIENCE_TICKS);
  }

  #stallIn(ticks: number): void {
    if (ticks === 0) this.stalled = true;
    else this.#timer = realTimer(TICK_MS, () => this.#stallIn(ticks - 1)).unref();
  }
}
