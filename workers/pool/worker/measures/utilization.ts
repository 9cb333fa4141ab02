import { now } from '../../../../supervisor/base/clock.js';

const WINDOW_MS = 10_000;

/** The share of recent time for which a worker has had work, with older time fading out. */
export class Utilization {
  readonly #born = now();
  #level = 0;
  busy = false;
  /** When it last became busy or idle. */
  since = this.#born;

  set(busy: boolean): void {
    const at = now();
    this.#level = this.#levelAt(at);
    this.since = at;
    this.busy = busy;
  }

  /** From 0 to 1. */
  get value(): number {
    const at = now();
    return Math.min(1, this.#levelAt(at) / (1 - Math.exp((this.#born - at) / WINDOW_MS)) || 0);
  }

  #levelAt(at: number): number {
    const kept = Math.exp((this.since - at) / WINDOW_MS);
    return this.#level * kept + (this.busy ? 1 - kept : 0);
  }
}
