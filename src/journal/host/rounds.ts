import { now, startRealTimer } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';

/** How often a host looks for what other hosts and tools have done. */
export const POLL_MS = 250;

export interface Duties {
  /** Done every `POLL_MS`. */
  poll(): Promise<void>;
  /** Done after each poll, after a nudge, and at the date that it last gave. */
  claim(): Promise<number>;
}

/** Does a host's duties, one at a time. One that fails has been seen to by the database, and comes round again. */
export class Rounds {
  #stopped = false;
  #nudged = false;
  #wake: () => void = ignore;
  #over: Promise<void> | undefined;

  constructor(private readonly duties: Duties) {}

  start(): void {
    this.#over ??= this.#goRound();
  }

  nudge(): void {
    this.#nudged = true;
    this.#wake();
  }

  /** Resolves when the present duty is done. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#wake();
    await this.#over;
  }

  async #goRound(): Promise<void> {
    for (let pollAt = 0; !this.#stopped;) {
      if (now() >= pollAt) {
        await this.duties.poll().catch(ignore);
        pollAt = now() + POLL_MS;
      }
      this.#nudged = false;
      const date = await this.duties.claim().catch(() => Infinity);
      const ms = Math.min(pollAt - now(), date - Date.now());
      if (ms > 0 && !this.#nudged && !this.#stopped) await this.#rest(ms);
    }
  }

  #rest(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = startRealTimer(ms, resolve);
      this.#wake = () => (timer?.close(), resolve());
    });
  }
}
