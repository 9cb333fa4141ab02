import { nextTurn, uptimeMs } from './timers.js';

const STINT_MS = 10;

/** Tells a loop of any length when timers and I/O are owed a turn. */
export class Stint {
  #steps = 0;
  #began = 0;

  /** The clock is read only this often, so a short loop costs nothing and is never interrupted. */
  constructor(private readonly stepsPerLook = 16) {}

  /** Counts one step, and says whether it is time to pause. */
  spent(): boolean {
    if (++this.#steps % this.stepsPerLook !== 0) return false;
    const at = uptimeMs();
    if (this.#steps === this.stepsPerLook) this.#began = at;
    return at - this.#began > STINT_MS;
  }

  restart(): void {
    this.#steps = 0;
  }

  /** Lets the event loop turn, and starts again. */
  async rest(): Promise<void> {
    await nextTurn();
    this.restart();
  }
}

/** Calls `action` for each item. It begins at once, and a short list is done before this returns. */
export async function inStints<Item>(items: Iterable<Item>, action: (item: Item) => unknown): Promise<void> {
  const stint = new Stint();
  for (const item of items) {
    action(item);
    if (stint.spent()) await stint.rest();
  }
}
