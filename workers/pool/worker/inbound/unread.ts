/** The worker is asked how far it has read this many times on the way to the limit. */
const RECEIPTS = 10;

/** How much of one kind has been sent to a worker that may not have read it yet. */
export class Unread {
  #amount = 0;
  /** The part that no receipt has been asked for. */
  #unasked = 0;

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
    if (this.#unasked < this.limit / RECEIPTS) return;
    const asked = this.#unasked;
    this.#unasked = 0;
    this.ping(() => (this.#amount -= asked));
  }
}
