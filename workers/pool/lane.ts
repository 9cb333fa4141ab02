import type { Attempt, Placement } from '../attempt/attempt.js';
import { noWorker, wouldNotLoad } from '../task/errors.js';
import { PriorityQueue } from '../util/priority-queue.js';
import { usableCpus } from './cpus.js';
import type { Pool } from './pool.js';
import type { TaskStats } from './worker/task-stats.js';
import type { Worker } from './worker/worker.js';

/**
 * A pool's queue and workers for one level of nesting. A parent waits only for children in deeper lanes, so
 * no number of waiting parents can starve them.
 */
export class Lane implements Placement {
  readonly queue = new PriorityQueue<Attempt>();
  /** Replaced on change, never mutated: a worker may leave while the lane goes through them. */
  workers: readonly Worker[] = [];
  #awake = false;

  constructor(private readonly pool: Pool) {}

  /** How many attempts have to wait for a worker to become free, as opposed to start. */
  get waiting(): number {
    const { size, concurrency } = this.pool.settings;
    let outstanding = this.queue.size;
    for (const { tickets, loader } of this.workers) {
      outstanding += loader.waiters.size;
      for (const attempt of tickets.held.values()) if (attempt.live && attempt.ticket > 0) outstanding++;
    }
    return outstanding - size * concurrency;
  }

  push(attempt: Attempt): void {
    attempt.placement = this;
    this.queue.push(attempt);
    this.wake();
  }

  abort(attempt: Attempt): void {
    this.queue.remove(attempt);
    attempt.gone();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  hasMoreUrgent(attempt: Attempt): boolean {
    return (this.queue.peek()?.priority ?? -Infinity) > attempt.priority;
  }

  /** Hands out work once the running code has finished, so that all it submits goes in one batch. */
  wake(): void {
    if (this.#awake || this.queue.size === 0) return;
    this.#awake = true;
    process.nextTick(this.#dispatch);
  }

  readonly #dispatch = (): void => {
    const { queue, pool } = this;
    const first = queue.peek();
    if (first) for (const worker of this.workers) worker.tickets.yieldTo(first.priority);
    // Something of the same priority that is still being recalled from a process may be overtaken.
    const served = this.workers;
    this.#awake = false;
    this.#serve();
    let outstanding = queue.size;
    for (const worker of this.workers) outstanding += worker.load;
    for (const worker of served) {
      if (outstanding < usableCpus()) worker.stayAwake();
      worker.link.writer.flush();
    }

    // A worker that has room on paper may be taking nothing: it is stalled, or loading another task.
    const refused = queue.size > 0 && !this.#awake && this.workers.every(({ state }) => state !== 'starting');
    pool.staff(
      this,
      Math.max(Math.ceil(outstanding / pool.settings.concurrency), refused ? this.workers.length + 1 : 0),
    );
    if (this.workers.length > 0 || !pool.bootError) return;
    for (let left = queue.size; left > 0 && queue.size > 0; left--) {
      const attempt = queue.pop()!;
      attempt.fail('crashed', noWorker(attempt.name, pool.name, pool.bootError));
    }
  };

  #serve(): void {
    const { queue } = this;
    for (let attempt = queue.peek(); attempt; attempt = queue.peek()) {
      const stats = this.pool.statsOf(attempt.job.task);
      const worker = this.#choose(attempt, stats);
      if (!worker && !this.#cannotLoad(stats)) return;
      queue.pop();
      if (worker) worker.take(attempt, stats);
      else attempt.fail('crashed', wouldNotLoad(attempt.name, stats.error!));
    }
  }

  /** The least loaded. Among equals, one that has the task loaded, and then the oldest, so that others can idle out. */
  #choose(attempt: Attempt, stats: TaskStats): Worker | undefined {
    let best: Worker | undefined;
    let least = Infinity;
    for (const worker of this.workers) {
      const cost = worker.load + (worker.loader.has(stats) ? 0 : 0.5);
      if (cost >= least || !worker.accepts(attempt, stats)) continue;
      best = worker;
      least = cost;
    }
    return best;
  }

  #cannotLoad(stats: TaskStats): boolean {
    return stats.resting && !this.workers.some((worker) => worker.loader.has(stats));
  }
}
