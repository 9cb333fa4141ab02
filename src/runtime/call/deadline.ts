import { AsyncResource } from 'node:async_hooks';
import { afterPendingIo, now, startRealTimer, startTimer } from '../../../supervisor/base/clock.js';
import { Stint } from '../../../supervisor/base/stint.js';
import { timersAreFaked, type Timer } from '../../../supervisor/base/timers.js';
import { PriorityQueue, type Ranked } from '../../../workers/util/priority-queue.js';

/** While a result is on its way, a deadline that has passed is looked at again this often. */
const ARRIVAL_CHECK_MS = 100;

export interface TimedCall {
  /** Whether its body has ended, and its result is crossing. */
  readonly arriving: boolean;
  expire(): void;
}

/** The time by which a call must have ended, however many attempts that takes. */
export class Deadline implements Ranked {
  readonly priority = 0;
  heapIndex = -1;
  /** When it is next looked at. */
  order: number;
  /** Its own, under fake timers. */
  timer: Timer | undefined;

  constructor(
    private readonly at: number,
    private readonly call: TimedCall,
  ) {
    this.order = at;
  }

  /** Ends the call if it is late. For where the timer may not have had its turn. */
  check(): void {
    if (now() >= this.at) this.call.expire();
  }

  /** Its time has come, and it is `time`. False if it has to be looked at again. */
  enforce(time: number): boolean {
    const { arriving } = this.call;
    if (arriving) this.order = time + ARRIVAL_CHECK_MS;
    else this.call.expire();
    return !arriving;
  }
}

/** The deadlines of one supervisor's calls. They share one timer, as a timer for each would cost more than a short call. */
export class Deadlines {
  readonly #queue = new PriorityQueue<Deadline>();
  /** The timer is started here, so that it does not hold on to some caller's AsyncLocalStorage. */
  readonly #home = new AsyncResource('overtree.deadlines');
  #timer: Timer | undefined;
  /** When the timer is due, which may be before any deadline that is left. */
  #dueAt = Infinity;

  add(at: number, call: TimedCall): Deadline {
    const deadline = new Deadline(at, call);
    // A test's clock cannot be compared with `at`, so there it is not known when a shared timer should next be due.
    if (timersAreFaked()) deadline.timer = startTimer(at - now(), () => afterPendingIo(() => call.expire()));
    this.#queue.push(deadline);
    if (at < this.#dueAt) this.#arm(at);
    return deadline;
  }

  remove(deadline: Deadline): void {
    deadline.timer?.close();
    if (this.#queue.remove(deadline) && this.#queue.size === 0) this.#arm(Infinity);
  }

  #arm(at: number): void {
    this.#timer?.close();
    this.#dueAt = at;
    if (at === Infinity) return;
    const fire = (): void => {
      // One that falls due while answers are being read has not had the benefit of that.
      const firedAt = Math.max(at, now());
      afterPendingIo(() => this.#enforce(firedAt));
    };
    this.#timer = this.#home.runInAsyncScope(() => startRealTimer(at - now(), fire));
  }

  #enforce(at: number): void {
    const queue = this.#queue;
    const stint = new Stint();
    // Those that a stint does not reach are due when the timer is next set.
    while (queue.size > 0 && queue.peek()!.order <= at && !stint.spent()) {
      const deadline = queue.pop()!;
      if (!deadline.enforce(at)) queue.push(deadline);
    }
    this.#arm(queue.peek()?.order ?? Infinity);
  }
}
