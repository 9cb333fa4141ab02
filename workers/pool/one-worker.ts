import { nextTick } from '../../supervisor/base/timers.js';
import type { Attempt, AttemptQueue } from '../attempt/attempt.js';
import type { Executor } from '../attempt/executor.js';
import { cancelled, wouldNotLoad } from '../task/errors.js';
import type { Crossing } from '../values/values.js';
import type { TaskStats } from './worker/measures/task-stats.js';
import type { Worker } from './worker/worker.js';

/** One worker of a pool, as the place for one call of a broadcast. That call goes before whatever waits in the worker's lane. */
export class OneWorker implements Executor, AttemptQueue {
  readonly name: string;
  readonly isolation: Executor['isolation'];
  readonly crossing: Crossing;
  /** Set if the worker left before the call had started. The call is then cancelled. */
  missed = false;
  #waiting: Attempt | undefined;
  #tried = false;

  /**
   * @param level That of the worker's lane.
   * @param waiting Those that the pool has to `offer` their workers again whenever one has changed.
   */
  constructor(
    private readonly worker: Worker,
    readonly level: number,
    private readonly stats: TaskStats,
    pool: Pick<OneWorker, 'name' | 'isolation' | 'crossing'>,
    private readonly waiting: Set<OneWorker>,
  ) {
    ({ name: this.name, isolation: this.isolation, crossing: this.crossing } = pool);
  }

  width(): number {
    return 1;
  }

  submit(attempt: Attempt): void {
    attempt.enqueue(this);
  }

  push(attempt: Attempt): void {
    this.#waiting = attempt;
    this.waiting.add(this);
    this.worker.reserve(1);
    nextTick(() => this.offer());
  }

  offer(): void {
    const { worker, stats } = this;
    const attempt = this.#waiting;
    if (!attempt || worker.state === 'starting') return;
    const unloadable = !worker.loader.has(stats) && (this.#tried || stats.resting) && stats.error;
    if (unloadable) this.#leave(() => attempt.fail('crashed', wouldNotLoad(attempt.name, unloadable)));
    else if (worker.state !== 'ready') {
      this.missed = true;
      attempt.stop('cancelled', cancelled(attempt.name, `worker ${worker.id} has left.`));
    } else if (worker.accepts(attempt, stats)) {
      this.#tried = true;
      this.#leave(() => (worker.take(attempt, stats), worker.flush(false)));
    }
  }

  /** In place of a call: the worker retires, unless it is so new that it has run nothing. */
  replace(): void {
    if (this.worker.tickets.lastSent > 0) this.worker.retire();
  }

  abort(attempt: Attempt): void {
    this.#leave(() => attempt.gone());
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  #leave(then: () => void): void {
    const wasWaiting = this.waiting.delete(this);
    this.#waiting = undefined;
    then();
    if (wasWaiting) this.worker.reserve(-1);
  }
}
