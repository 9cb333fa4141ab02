import { afterPendingIo, now, startTimer } from '../../../supervisor/base/clock.js';
import { timedOut } from '../../../workers/task/errors.js';
import type { Call } from './call.js';

/** The time by which a call must have ended, however many attempts that takes. */
export class Deadline {
  readonly #at: number;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly call: Call) {
    this.#at = call.submittedAt + call.route.deadline;
    this.#arm(call.route.deadline);
  }

  get error(): Error {
    return timedOut(this.call.name, 'deadline', this.call.route.deadline);
  }

  isPassedAt(time: number): boolean {
    return time >= this.#at;
  }

  /** Ends the call if it is late. For where the timer may not have had its turn. */
  check(time = now()): void {
    if (this.isPassedAt(time) && this.call.state !== 'settled') this.call.stop('timeout', this.error);
  }

  cancel(): void {
    clearTimeout(this.#timer);
  }

  #arm(ms: number): void {
    const expire = (): void => (this.call.current?.arriving ? this.#arm(100) : this.check(Infinity));
    this.#timer = startTimer(ms, () => afterPendingIo(expire));
  }
}
