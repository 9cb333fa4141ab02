import { Stint } from '../../../supervisor/base/stint.js';
import { afterPromises } from '../../../supervisor/base/timers.js';
import { PriorityQueue, type Ranked } from '../../util/priority-queue.js';
import { lull } from './idleness.js';

interface Turn extends Ranked {
  readonly deliver: () => Promise<void> | void;
}

/**
 * Gives a body its children's outcomes one at a time, in the order in which they were stored, and lets it act on each
 * before the next. So a race has the same winner when the body runs again, and parallel branches meet in the same order.
 */
export class Turns {
  readonly #queue = new PriorityQueue<Turn>();
  /** The position whose turn it is. */
  #next = 0;
  /** The position for the next outcome that is new. */
  #fresh: number;
  #delivering = false;
  readonly #pauses: Promise<void>[] = [];

  /** @param recorded How many outcomes were stored before this attempt. */
  constructor(recorded: number) {
    this.#fresh = recorded;
  }

  /** `position` is that of a recorded outcome. Without one it comes after them all. `deliver` must not fail. */
  add(position: number | undefined, deliver: Turn['deliver']): void {
    this.#queue.push({ priority: 0, order: position ?? this.#fresh++, heapIndex: -1, deliver });
    if (!this.#delivering) void this.#deliverAll();
  }

  holdFor(pause: Promise<void>): void {
    this.#pauses.push(pause);
    if (!this.#delivering) void this.#deliverAll();
  }

  async #deliverAll(): Promise<void> {
    const queue = this.#queue;
    const stint = new Stint();
    this.#delivering = true;
    for (;;) {
      await new Promise<void>(afterPromises);
      if (this.#pauses.length > 0) {
        await Promise.all(this.#pauses.splice(0));
        continue;
      }
      if (queue.size === 0) break;
      // The body may be about to ask for an earlier one. If it does not, its code has changed, and that one is passed over.
      if (queue.peek()!.order > this.#next) {
        await lull(() => queue.peek());
        this.#next = Math.max(this.#next, queue.peek()!.order);
        continue;
      }
      const { order, deliver } = queue.pop()!;
      this.#next = Math.max(this.#next, order + 1);
      await deliver();
      if (stint.spent()) await stint.rest();
    }
    this.#delivering = false;
  }
}
