import { afterPendingIo, startTimer } from '../../../supervisor/base/clock.js';
import type { Attempt, Placement } from '../../attempt/attempt.js';
import { notReady, wouldNotLoad } from '../../task/errors.js';
import { isTracing } from '../../util/spans.js';
import { LoadResult, ToWorker } from '../../wire/protocol.js';
import { pack } from '../../values/values.js';
import type { TaskStats } from './task-stats.js';
import type { Worker } from './worker.js';

/**
 * The tasks that one worker has loaded. It loads one at a time, so that a failure has one suspect. An attempt
 * waits here, on the host, while its task loads.
 */
export class TaskLoader implements Placement {
  loading: TaskStats | undefined;
  readonly waiters = new Set<Attempt>();
  readonly #loaded = new Set<TaskStats>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly worker: Worker) {}

  has(stats: TaskStats): boolean {
    return this.#loaded.has(stats);
  }

  /** Call only when nothing is loading, or `stats` is. */
  load(stats: TaskStats, waiter?: Attempt): void {
    if (!this.loading) this.#begin(stats);
    if (!waiter) return;
    this.waiters.add(waiter);
    waiter.placement = this;
  }

  /** The worker has answered. */
  settle(result: LoadResult, error: Error): void {
    const { loading: stats, worker } = this;
    if (!stats) return;
    if (result !== LoadResult.Ok) return this.#fail(error, result === LoadResult.Spoiled ? {} : undefined);
    this.#loaded.add(stats);
    for (const attempt of this.#end()) worker.proceed(attempt, stats);
    worker.pool.loaded(stats);
    worker.changed();
  }

  /** The worker is lost. With a `fault`, loading was the cause; without, the waiters can try elsewhere. */
  lose(fault: Error | undefined): void {
    if (fault && this.loading) this.#fail(fault);
    else for (const attempt of this.#end()) this.worker.giveBack(attempt);
  }

  abort(attempt: Attempt): void {
    this.waiters.delete(attempt);
    attempt.gone();
    this.worker.changed();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  #begin(stats: TaskStats): void {
    const { startTimeout, name } = this.worker.pool.settings;
    const expire = (): void => {
      if (this.#timer === timer) this.#fail(notReady(name, startTimeout), { hung: true });
    };
    const timer = (this.#timer = startTimer(startTimeout, () => afterPendingIo(expire))?.unref());
    this.loading = stats;
    this.worker.post(ToWorker.Load, 0, stats.id, Number(isTracing()), pack(stats.address));
  }

  /** With `retirement`, the worker goes too: before the failure is heard, so that a retry does not come back here. */
  #fail(error: Error, retirement?: { hung?: boolean }): void {
    this.loading!.failed(error);
    const waiters = this.#end();
    if (retirement) this.worker.retire(retirement);
    for (const attempt of waiters) attempt.fail('crashed', wouldNotLoad(attempt.name, error));
    this.worker.changed();
  }

  #end(): Attempt[] {
    const waiters = [...this.waiters];
    clearTimeout(this.#timer);
    this.loading = this.#timer = undefined;
    this.waiters.clear();
    return waiters;
  }
}
