import { now } from '../../supervisor/base/clock.js';
import { soon } from '../../supervisor/base/timers.js';

const SLICE_MS = 5;

/** Keeps a loop of back-to-back work from starving timers and I/O. */
export class TimeSlice {
  #began = -Infinity;
  #paused = false;

  /** @param resume Carries on after a pause. */
  constructor(private readonly resume: () => void) {}

  /** Whether the work may go on at time `at`. If not, `resume` is called once the event loop has turned. */
  allows(at: number): boolean {
    if (this.#paused) return false;
    if (at - this.#began < SLICE_MS) return true;
    this.#paused = true;
    soon(() => {
      this.#paused = false;
      this.#began = now();
      this.resume();
    });
    return false;
  }
}
