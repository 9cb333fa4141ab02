import type { Attempt, AttemptQueue } from '../attempt/attempt.js';
import type { Definition } from '../task/definition.js';
import { wouldNotLoad } from '../task/errors.js';
import { PriorityQueue } from '../util/priority-queue.js';
import { choose } from './choose.js';
import { usableCpus } from './cpus.js';
import type { TaskStats } from './worker/task-stats.js';
import type { Worker } from './worker/worker.js';

/** What a lane gets from its pool. */
export interface LaneSupply {
  statsOf(task: Definition): TaskStats;
  /** Gives `lane` as many as it can of the `wanted` workers. */
  staff(lane: Lane, wanted: number): void;
  /** The error for a task that no worker can be started for, while that is so. */
  noWorker(task: string): Error | undefined;
}

/**
 * A pool's queue and workers for one level of nesting. A parent waits only for children in deeper lanes, so
 * no number of waiting parents can starve them.
 */
export class Lane implements AttemptQueue {
  /** In the order of their slots. Replaced on change, never mutated: a worker may leave while the lane goes through them. */
  workers: readonly Worker[] = [];
  readonly #queue = new PriorityQueue<Attempt>();
  /** A newcomer takes the lowest that is free, so a replacement inherits its predecessor's. */
  readonly #slots: (Worker | undefined)[] = [];
  #awake = false;

  /** It has up to `size` workers, with so many `places` each. */
  constructor(
    private readonly size: number,
    private readonly places: number,
    private readonly supply: LaneSupply,
  ) {}

  /** How many attempts no worker has been given. */
  get queued(): number {
    return this.#queue.size;
  }

  /** How many attempts have to wait for a worker to become free, as opposed to start. */
  get waiting(): number {
    let outstanding = this.#queue.size;
    for (const { tickets, loader } of this.workers) {
      outstanding += loader.waiting;
      for (const attempt of tickets.all()) if (attempt.live && !attempt.local) outstanding++;
    }
    return outstanding - this.size * this.places;
  }

  add(worker: Worker): void {
    const free = this.#slots.indexOf(undefined);
    this.#fill(free < 0 ? this.#slots.length : free, worker);
    if (worker.state === 'ready') this.wake();
  }

  remove(worker: Worker): void {
    this.#fill(this.#slots.indexOf(worker), undefined);
    this.wake();
  }

  push(attempt: Attempt): void {
    this.#queue.push(attempt);
    this.wake();
  }

  abort(attempt: Attempt): void {
    this.#queue.remove(attempt);
    attempt.gone();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  hasMoreUrgent(attempt: Attempt): boolean {
    return (this.#queue.peek()?.priority ?? -Infinity) > attempt.priority;
  }

  /** Hands out work once the running code has finished, so that all it submits goes in one batch. */
  wake(): void {
    if (this.#awake || this.#queue.size === 0) return;
    this.#awake = true;
    process.nextTick(this.#dispatch);
  }

  #fill(slot: number, worker: Worker | undefined): void {
    this.#slots[slot] = worker;
    this.workers = this.#slots.filter((each) => each !== undefined);
  }

  readonly #dispatch = (): void => {
    const queue = this.#queue;
    const first = queue.peek();
    if (first) for (const worker of this.workers) worker.tickets.yieldTo(first.priority);
    // Something of the same priority that is still being recalled from a process may be overtaken.
    const served = this.workers;
    this.#awake = false;
    this.#serve();
    let outstanding = queue.size;
    for (const worker of this.workers) outstanding += worker.load;
    for (const worker of served) worker.flush(outstanding < usableCpus());

    // A worker that has room on paper may be taking nothing: it is stalled, or loading another task.
    const refused = queue.size > 0 && !this.#awake && this.workers.every(({ state }) => state !== 'starting');
    this.supply.staff(
      this,
      Math.max(Math.ceil(outstanding / this.places), refused ? this.workers.length + 1 : 0),
    );
    if (this.workers.length === 0) this.#giveUp();
  };

  #serve(): void {
    const queue = this.#queue;
    for (let attempt = queue.peek(); attempt; attempt = queue.peek()) {
      const stats = this.supply.statsOf(attempt.job.task);
      const worker = choose(attempt, stats, this.workers);
      if (!worker && !this.#cannotLoad(stats)) return;
      queue.pop();
      if (worker) worker.take(attempt, stats);
      else attempt.fail('crashed', wouldNotLoad(attempt.name, stats.error!));
    }
  }

  #cannotLoad(stats: TaskStats): boolean {
    return stats.resting && !this.workers.some((worker) => worker.loader.has(stats));
  }

  /** Fails those that are waiting now, if no worker can be started for them. */
  #giveUp(): void {
    const queue = this.#queue;
    for (let left = queue.size; left > 0 && queue.size > 0; left--) {
      const error = this.supply.noWorker(queue.peek()!.name);
      if (!error) return;
      queue.pop()!.fail('crashed', error);
    }
  }
}
