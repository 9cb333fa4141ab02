import { ignore } from '../../supervisor/base/deferred.js';
import { summaryOf, SupervisorError, toError } from '../../supervisor/base/errors.js';
import type { Staffing } from './staffing.js';
import type { TaskStats } from './worker/measures/task-stats.js';
import type { Worker } from './worker/worker.js';

/** Rolls one pool's workers over to the code on disk: all of them, or none. */
export class Reloads {
  #unfinished = 0;
  #last: Promise<void> = Promise.resolve();
  /** One that has not begun. Whoever asks meanwhile shares it, as it will read what is on disk by then. */
  #waiting: Promise<void> | undefined;

  /** @param tasks All that the pool has been asked to run. */
  constructor(
    private readonly pool: string,
    private readonly staffing: Pick<Staffing, 'workers' | 'closed' | 'recruit' | 'isSeated' | 'succeed'>,
    private readonly tasks: () => TaskStats[],
  ) {}

  reload(): Promise<void> {
    if (this.#waiting) return this.#waiting;
    this.#unfinished++;
    const next = this.#last.catch(ignore).then(() => this.#rollOver());
    return (this.#waiting = this.#last = next.finally(() => this.#unfinished--));
  }

  /** Resolves when those that have been asked for are over, if any are not. */
  get inProgress(): Promise<void> | undefined {
    return this.#unfinished > 0 ? this.#last.catch(ignore) : undefined;
  }

  async #rollOver(): Promise<void> {
    const { staffing } = this;
    const old = [...staffing.workers];
    const recruits: Worker[] = [];
    this.#waiting = undefined;
    try {
      // One at a time, as the old ones need the CPUs. Even a pool with no worker tries the code.
      do {
        this.#checkOpen();
        recruits.push(staffing.recruit());
        await this.#prepare(recruits.at(-1)!);
      } while (recruits.length < old.filter((worker) => staffing.isSeated(worker)).length);
      for (const recruit of recruits) recruit.throwIfUnfit();
    } catch (thrown) {
      for (const recruit of recruits) recruit.retire();
      this.#checkOpen();
      throw this.#failure(toError(thrown));
    }
    // A task that has never loaded may do so now.
    for (const stats of this.tasks()) stats.forgive();
    staffing.succeed(old, recruits);
  }

  async #prepare(recruit: Worker): Promise<void> {
    await recruit.started;
    for (const stats of this.tasks()) {
      recruit.throwIfUnfit();
      if (stats.hasLoaded) await recruit.loader.tryOut(stats);
    }
  }

  #checkOpen(): void {
    if (this.staffing.closed) throw poolStopped(this.pool);
  }

  #failure(cause: Error): SupervisorError {
    const { pool } = this;
    const message = `Pool "${pool}" was not reloaded, and keeps its workers. ${summaryOf(cause)}`;
    return new SupervisorError('ERR_WORKER_START', message, {
      pool,
      task: (cause as SupervisorError).task,
      cause,
    });
  }
}

export function poolStopped(pool: string): SupervisorError {
  return new SupervisorError('ERR_STOPPED', `Pool "${pool}" has stopped with its supervisor.`, { pool });
}
