import { AsyncResource } from 'node:async_hooks';
import { afterPendingIo, now, startTimer } from '../../../supervisor/base/clock.js';
import { PriorityQueue, type Ranked } from '../../../workers/util/priority-queue.js';

/** When a call is next due to be told that it is late. */
export class Deadline implements Ranked {
  readonly priority = 0;
  heapIndex = -1;

  /** @param order The time. */
  constructor(
    readonly order: number,
    readonly call: { deadlinePassed(): void },
  ) {}
}

/** The deadlines of one supervisor's calls. They share one timer, as a timer for each would cost more than a short call. */
export class Deadlines {
  readonly #queue = new PriorityQueue<Deadline>();
  /** The timer is started here, so that it does not hold on to some caller's AsyncLocalStorage. */
  readonly #home = new AsyncResource('overtree.deadlines');
  #timer: NodeJS.Timeout | undefined;
  /** When the timer is due, which may be before any deadline that is left. */
  #dueAt = Infinity;

  add(deadline: Deadline): void {
    this.#queue.push(deadline);
    if (deadline.order < this.#dueAt) this.#arm(deadline.order);
  }

  remove(deadline: Deadline): void {
    if (this.#queue.remove(deadline) && this.#queue.size === 0) this.#arm(Infinity);
  }

  #arm(at: number): void {
    clearTimeout(this.#timer);
    this.#dueAt = at;
    if (at === Infinity) return;
    this.#timer = this.#home.runInAsyncScope(() =>
      startTimer(at - now(), () => {
        // Only those that are due now get the benefit of the wait for what has come in time.
        const firedAt = Math.max(at, now());
        afterPendingIo(() => this.#expire(firedAt));
      }),
    );
  }

  #expire(at: number): void {
    const queue = this.#queue;
    while (queue.size > 0 && queue.peek()!.order <= at) queue.pop()!.call.deadlinePassed();
    this.#arm(queue.peek()?.order ?? Infinity);
  }
}
