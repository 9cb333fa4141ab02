import { readFileSync } from 'node:fs';

const FRESH_MS = 20;

/** How long this thread has spent waiting for a CPU, in all. Only Linux tells; elsewhere it stays 0. */
export class RunDelay {
  #ms = 0;
  #readAt = -Infinity;
  #available = process.platform === 'linux';

  /** A reading from shortly before `at`, which is cheap enough to take for every task. */
  before(at: number): number {
    if (at - this.#readAt < FRESH_MS) return this.#ms;
    this.#readAt = at;
    return this.read();
  }

  read(): number {
    try {
      if (this.#available)
        this.#ms = Number(readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[1]) / 1e6 || 0;
    } catch {
      this.#available = false;
    }
    return this.#ms;
  }
}
