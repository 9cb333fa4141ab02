import { afterPendingIo, now, startTimer } from '../../supervisor/base/clock.js';
import type { Timer } from '../../supervisor/base/timers.js';
import type { Whereabouts } from '../task/whereabouts.js';
import type { Inquiry } from './inquiry.js';

/** Nobody waits for this answer, so a worker that is short of CPU gets longer than it does for a timeout. */
const PATIENCE_MS = 250;

/** Rings once for an attempt that has run for its `slowAfter`, and never after the attempt's end. */
export class SlowAlarm {
  #timer: Timer | undefined;
  #due = false;
  #over = false;

  /** @param at When the attempt becomes slow. */
  constructor(
    private readonly at: number,
    private readonly ring: (found: Whereabouts | undefined) => void,
  ) {}

  /** `inquire` gives nothing for an attempt that is not in a worker of this machine. */
  set(inquire: () => Inquiry | undefined): void {
    const look = (): void => {
      if (this.#over) return;
      this.#due = true;
      const inquiry = inquire();
      if (!inquiry) return this.#ring(undefined);
      inquiry.whenClosed(() => this.#ring(inquiry.answer));
      inquiry.closeIn(PATIENCE_MS);
    };
    this.#timer = startTimer(this.at - now(), () => afterPendingIo(look));
  }

  /** The attempt ended at time `at`. It may have kept the timer from its turn, or not have waited for the answer. */
  end(at: number): void {
    this.#timer?.close();
    if (this.#due || at >= this.at) this.#ring(undefined);
    this.#over = true;
  }

  #ring(found: Whereabouts | undefined): void {
    if (this.#over) return;
    this.#over = true;
    this.ring(found);
  }
}
