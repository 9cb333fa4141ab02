import { setImmediate as nextTurn } from 'node:timers/promises';
import { ignore } from './base/deferred.js';

/** A restart loop made only of promises would starve timers and I/O, so it pauses this often. */
const MESSAGES_PER_TURN = 256;

/** Runs asynchronous jobs one at a time, in the order that they were posted. */
export class SerialQueue {
  #tail: Promise<unknown> = Promise.resolve();
  #pending = 0;
  #posted = 0;

  /** @param onProgress Called when it becomes busy, and after each job. */
  constructor(private readonly onProgress: () => void) {}

  get busy(): boolean {
    return this.#pending > 0;
  }

  post<T>(job: () => T | Promise<T>): Promise<T> {
    if (this.#pending++ === 0) this.onProgress();
    const turn = ++this.#posted % MESSAGES_PER_TURN === 0 ? this.#tail.then(() => nextTurn()) : this.#tail;
    const result = turn.then(job).finally(() => {
      this.#pending--;
      this.onProgress();
    });
    this.#tail = result.catch(ignore);
    return result;
  }
}
