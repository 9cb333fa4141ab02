import { afterPendingIo, now, startRealTimer } from '../../../supervisor/base/clock.js';
import { deferred, type Deferred } from '../../../supervisor/base/deferred.js';
import type { Timer } from '../../../supervisor/base/timers.js';
import type { Attempt, Placement } from '../../attempt/attempt.js';
import { notReady, wouldNotLoad } from '../../task/errors.js';
import type { Seat } from '../../task/execution.js';
import { tracingVersion } from '../../util/spans.js';
import { LoadResult } from '../../wire/protocol.js';
import type { ToWorker } from '../../wire/to-worker.js';
import type { TaskStats } from './measures/task-stats.js';

/** A load that takes longer holds up other tasks: one that nobody waits for any more, and any on a shared worker. */
const DESERTED_MS = 250;
const SLOW_MS = 2000;

export interface LoadListener {
  /** The worker has to show that it is getting on with the load. */
  watch(): void;
  /** The task that `attempt` was waiting for has loaded. */
  proceed(attempt: Attempt, stats: TaskStats): void;
  /** `attempt` has to try elsewhere. */
  giveBack(attempt: Attempt): void;
  loaded(): void;
  /** Whether another worker that the attempts here could go to has the task loaded. */
  loadedElsewhere(stats: TaskStats): boolean;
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
  /** Whether something else is keeping the worker from that load, as far as is known. */
  obstructed = false;
  /** How often the worker has said whether it is. */
  reports = 0;
  #began = 0;
  /** Whether any call has waited for it. A standby's loads are nobody's. */
  #wanted = false;
  readonly #waiters = new Set<Attempt>();
  readonly #loaded = new Set<TaskStats>();
  #timer: Timer | undefined;
  #trial: Deferred<void> | undefined;

  constructor(
    readonly seat: Seat,
    private readonly toWorker: ToWorker,
    private readonly pool: { readonly name: string; readonly startTimeout: number },
    private readonly listener: LoadListener,
  ) {}

  /** How many attempts wait for the task that is loading. */
  get waiting(): number {
    return this.#waiters.size;
  }

  /** Whether it has taken long, and those who wanted it have left. */
  get deserted(): boolean {
    return this.#waiters.size === 0 && this.#wanted && now() - this.#began >= DESERTED_MS;
  }

  get slow(): boolean {
    return this.loading !== undefined && now() - this.#began >= SLOW_MS;
  }

  has(stats: TaskStats): boolean {
    return this.#loaded.has(stats);
  }

  /** Call only when nothing is loading, or `stats` is. */
  load(stats: TaskStats, waiter?: Attempt): void {
    if (!this.loading) this.#begin(stats);
    if (!waiter) return;
    this.#wanted = true;
    this.#waiters.add(waiter);
    waiter.place(this);
  }

  /** Loads a task for no attempt. If that fails it rejects, and the pool does not hold it against the task. */
  tryOut(stats: TaskStats): Promise<void> {
    this.#begin(stats);
    return (this.#trial = deferred()).promise;
  }

  report(obstructed: boolean): void {
    this.reports++;
    this.obstructed = obstructed && this.loading !== undefined;
    if (this.obstructed) this.listener.watch();
  }

  /** The waiters had better try elsewhere. The load goes on, if the worker ever gets to it. */
  giveBack(): void {
    const waiters = [...this.#waiters];
    this.#waiters.clear();
    for (const attempt of waiters) this.listener.giveBack(attempt);
  }

  /** The worker has answered. */
  settle(result: LoadResult, error: Error): void {
    const { loading: stats, listener } = this;
    if (!stats) return;
    if (result !== LoadResult.Ok) return this.#fail(error, result === LoadResult.Spoiled ? {} : undefined);
    this.#loaded.add(stats);
    this.#trial?.resolve();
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
    this.loading = stats;
    this.#began = now();
    this.#lookIn(DESERTED_MS);
    this.toWorker.load(stats.id, stats.address, tracingVersion());
    this.report(true);
  }

  #lookIn(ms: number): void {
    const left = this.#began + this.pool.startTimeout - now();
    const look = (): void => {
      if (this.#timer !== timer) return;
      if (left <= ms) return this.#expire();
      this.#lookIn(this.slow ? Infinity : DESERTED_MS);
      this.listener.changed();
    };
    const timer = (this.#timer = startRealTimer(Math.min(ms, left), () => afterPendingIo(look))?.unref());
  }

  #expire(): void {
    if (!this.obstructed) return this.#fail(notReady(this.pool.name, this.pool.startTimeout), { hung: true });
    // That is no fault of this task's.
    this.listener.retire({ hung: true });
    this.giveBack();
    this.listener.changed();
  }

  /** With `retirement`, the worker goes too: before the failure is heard, so that a retry does not come back here. */
  #fail(error: Error, retirement?: { hung?: boolean }): void {
    const stats = this.loading!;
    if (this.#trial) this.#trial.reject(wouldNotLoad(stats.address.name, error));
    else stats.failed(error);
    const waiters = this.#end();
    // The code on disk may have been broken since the other workers read it.
    const elsewhere = waiters.length > 0 && this.listener.loadedElsewhere(stats);
    if (retirement) this.listener.retire(retirement);
    for (const attempt of waiters) {
      if (elsewhere) this.listener.giveBack(attempt);
      else attempt.fail('crashed', wouldNotLoad(attempt.name, error));
    }
    this.listener.changed();
  }

  #end(): Attempt[] {
    const waiters = [...this.#waiters];
    this.#timer?.close();
    this.#trial?.reject(new Error(`Worker ${this.seat.worker} was lost while it was loading a task.`));
    this.loading = this.#timer = this.#trial = undefined;
    this.obstructed = this.#wanted = false;
    this.#waiters.clear();
    return waiters;
  }
}
