import { deferred } from './base/deferred.js';
import type { Stint } from './base/stint.js';

interface Job {
  run(): Promise<void>;
  next?: Job;
}

/**
 * Runs asynchronous jobs one at a time, in the order that they were posted. It is a list and not a chain of
 * promises, because V8 walks such a chain for the stack of every error that a job makes.
 */
export class SerialQueue {
  #last: Job | undefined;
  #pending = 0;

  /** @param onProgress Called when it becomes busy, and after each job. */
  constructor(
    private readonly stint: Stint,
    private readonly onProgress: () => void,
  ) {}

  get busy(): boolean {
    return this.#pending > 0;
  }

  post<T>(work: () => T | Promise<T>): Promise<T> {
    if (this.#pending++ === 0) this.onProgress();
    const result = deferred<T>();
    // In the poster's asynchronous context, which `then` keeps.
    const turn = deferred();
    const done = turn.promise
      .then(work)
      .finally(() => (this.#pending--, this.onProgress()))
      .then(result.resolve, result.reject);
    const job: Job = { run: () => (turn.resolve(), done) };
    if (this.#last) this.#last = this.#last.next = job;
    else void this.#runFrom((this.#last = job));
    return result.promise;
  }

  async #runFrom(job: Job | undefined): Promise<void> {
    for (; job; job = job.next) {
      if (this.stint.spent()) await this.stint.rest();
      await job.run();
    }
    this.#last = undefined;
  }
}
