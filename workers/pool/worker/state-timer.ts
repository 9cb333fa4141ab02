import { afterPendingIo, startRealTimer } from '../../../supervisor/base/clock.js';
import type { Timer } from '../../../supervisor/base/timers.js';

/** The one timer of a worker's present state. It lapses if the state has changed by the time it is due. */
export class StateTimer {
  #timer: Timer | undefined;
  #stopped = false;

  constructor(private readonly state: () => string) {}

  set(ms: number, callback: () => void): void {
    if (this.#stopped) return;
    this.#timer?.close();
    const state = this.state();
    const timer = startRealTimer(ms, () =>
      afterPendingIo(() => this.#timer === timer && this.state() === state && callback()),
    );
    // Only a worker that is on its way out keeps the host alive, so that its teardown can finish.
    this.#timer = state === 'closing' || state === 'dying' ? timer : timer?.unref();
  }

  /** For good, as the worker has exited. */
  stop(): void {
    this.#timer?.close();
    this.#timer = undefined;
    this.#stopped = true;
  }
}
