import { afterPendingIo, startTimer } from '../../../supervisor/base/clock.js';
import type { Attempt, Placement } from '../../attempt/attempt.js';
import { notReady, wouldNotLoad } from '../../task/errors.js';
import { isTracing } from '../../util/spans.js';
import { LoadResult } from '../../wire/protocol.js';
import type { ToWorker } from '../../wire/to-worker.js';
import type { TaskStats } from './task-stats.js';

export interface LoadListener {
  /** The task that `attempt` was waiting for has loaded. */
  proceed(attempt: Attempt, stats: TaskStats): void;
  /** `attempt` has to try elsewhere. */
  giveBack(attempt: Attempt): void;
  loaded(): void;
  /** The worker cannot load that task again. */
  retire(how: { hung?: boolean }): void;
  changed(): void;
}

/**
 * The tasks that one worker has loaded. It loads one at a time, so that a failure has one suspect. An attempt
 * waits here, on the host, while its task loads.
 */
export class TaskLoader implements Placement {
  loading: TaskStats | undefined = undefined;
  readonly #waiters = new Set<Attempt>();
  readonly #loaded = new Set<TaskStats>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly toWorker: ToWorker,
    private readonly pool: { readonly name: string; readonly startTimeout: number },
    private readonly listener: LoadListener,
  ) {}

  /** How many attempts wait for the task that is loading. */
  get waiting(): number {
    return this.#waiters.size;
  }

  has(stats: TaskStats): boolean {
    return this.#loaded.has(stats);
  }

  /** Call only when nothing is loading, or `stats` is. */
  load(stats: TaskStats, waiter?: Attempt): void {
    if (!this.loading) this.#begin(stats);
    if (!waiter) return;
    this.#waiters.add(waiter);
    waiter.place(this);
  }

  /** The worker has answered. */
  settle(result: LoadResult, error: Error): void {
    const { loading: stats, listener } = this;
    if (!stats) return;
    if (result !== LoadResult.Ok) return this.#fail(error, result === LoadResult.Spoiled ? {} : undefined);
    this.#loaded.add(stats);
    for (const attempt of this.#end()) listener.proceed(attempt, stats);
    stats.loaded();
    listener.loaded();
    listener.changed();
  }

  /** The worker is lost. With a `fault`, loading was the cause; without, the waiters can try elsewhere. */
  lose(fault: Error | undefined): void {
    if (fault && this.loading) this.#fail(fault);
    else for (const attempt of this.#end()) this.listener.giveBack(attempt);
  }

  abort(attempt: Attempt): void {
    this.#waiters.delete(attempt);
    attempt.gone();
    this.listener.changed();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  #begin(stats: TaskStats): void {
    const { startTimeout, name } = this.pool;
    const expire = (): void => {
      if (this.#timer === timer) this.#fail(notReady(name, startTimeout), { hung: true });
    };
    const timer = (this.#timer = startTimer(startTimeout, () => afterPendingIo(expire))?.unref());
    this.loading = stats;
    this.toWorker.load(stats.id, stats.address, isTracing());
  }

  /** With `retirement`, the worker goes too: before the failure is heard, so that a retry does not come back here. */
  #fail(error: Error, retirement?: { hung?: boolean }): void {
    this.loading!.failed(error);
    const waiters = this.#end();
    if (retirement) this.listener.retire(retirement);
    for (const attempt of waiters) attempt.fail('crashed', wouldNotLoad(attempt.name, error));
    this.listener.changed();
  }

  #end(): Attempt[] {
    const waiters = [...this.#waiters];
    clearTimeout(this.#timer);
    this.loading = this.#timer = undefined;
    this.#waiters.clear();
    return waiters;
  }
}
