import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import type { TaskEvent } from '../task/execution.js';

/** How many events a handle keeps for a reader that is late or slow. */
const CAPACITY = 10_000;

/** The latest events of one call, which any number of readers can follow from the start. */
export class EventLog {
  /** A ring, once it is full. */
  readonly #events: TaskEvent[] = [];
  #count = 0;
  #closed = false;
  #changed: Deferred<void> | undefined;
  /** How many events a reader has missed. */
  dropped = 0;

  push(event: TaskEvent): void {
    if (this.#closed) return;
    this.#events[this.#count++ % CAPACITY] = event;
    this.#wake();
  }

  /** So many events never got here. */
  missed(count: number): void {
    this.dropped += count;
  }

  close(): void {
    this.#closed = true;
    this.#wake();
  }

  async *read(): AsyncGenerator<TaskEvent, void> {
    for (let next = 0; next < this.#count || !this.#closed;) {
      const missed = Math.max(0, this.#count - CAPACITY - next);
      this.dropped += missed;
      next += missed;
      if (next < this.#count) yield this.#events[next++ % CAPACITY]!;
      else await (this.#changed ??= deferred()).promise;
    }
  }

  #wake(): void {
    this.#changed?.resolve();
    this.#changed = undefined;
  }
}
