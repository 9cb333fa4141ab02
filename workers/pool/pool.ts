import { AsyncResource } from 'node:async_hooks';
import { backoffDelay, DEFAULT_BACKOFF } from '../../supervisor/base/backoff.js';
import { now } from '../../supervisor/base/clock.js';
import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import { toError } from '../../supervisor/base/errors.js';
import type { Attempt } from '../attempt/attempt.js';
import { queueFull, queueTooLarge } from '../task/errors.js';
import { QueuedBytes } from '../attempt/queued-bytes.js';
import type { Definition } from '../task/definition.js';
import { BY_BYTES, BY_THREAD, type Crossing } from '../values/values.js';
import { describePool, type PoolHealth } from './health.js';
import { defaultResultMb } from './heap.js';
import type { ManagedPool, PoolHost } from '../attempt/executor.js';
import type { ExitReport } from './worker/blame.js';
import { Lane } from './lane.js';
import type { PoolSettings } from './options.js';
import { MOST_AHEAD, TaskStats } from './worker/task-stats.js';
import type { Utilization } from './worker/utilization.js';
import { Worker } from './worker/worker.js';

/** A worker that is signalled while it starts is no evidence that the next will fail. */
const FREE_BOOT_DEATHS = 3;
/** Standbys are replaced after a pause, which leaves the CPU to the worker that has just taken over. */
const REFILL = { ...DEFAULT_BACKOFF, initial: 50 };

/** Threads or processes, and the decisions on how many of them there should be. */
export class Pool implements ManagedPool {
  readonly name: string;
  readonly isolation: PoolSettings['isolation'];
  readonly crossing: Crossing;
  readonly queuedBytes: QueuedBytes;
  /** Every worker that has not exited. */
  readonly workers = new Set<Worker>();
  readonly lanes = new Map<number, Lane>();
  readonly spares = new Set<Worker>();
  readonly tasks = new Map<string, TaskStats>();
  /** Why the last worker could not start, until one does. */
  bootError: Error | undefined;
  /** How many workers have crashed or been killed. */
  restarts = 0;
  /** Set on an actor's pool. Its one task never ends, so it is busy only while it serves a call. */
  activity: Utilization | undefined;
  /** Workers are started here, so that none holds on to some caller's AsyncLocalStorage. */
  readonly #home = new AsyncResource('overtree.pool');
  #made = 0;
  #bootFailures = 0;
  #bootDeaths = 0;
  #restUntil = 0;
  /** Workers in a row that ended without having run anything. */
  #wasted = 0;
  #refill: NodeJS.Timeout | undefined;
  #warming: Deferred<void> | undefined;
  #closed = false;

  constructor(
    readonly settings: PoolSettings,
    readonly host: PoolHost,
  ) {
    this.name = settings.name;
    this.isolation = settings.isolation;
    this.crossing = settings.isolation === 'thread' ? BY_THREAD : BY_BYTES;
    this.queuedBytes = new QueuedBytes(settings.maxQueueMb);
  }

  get maxResultMb(): number {
    return this.settings.maxResultMb ?? defaultResultMb();
  }

  get finished(): boolean {
    return this.#closed && this.workers.size === 0;
  }

  /** Resolves when the `min` workers have started, or one has failed to. */
  async start(): Promise<void> {
    if (this.settings.min === 0) return;
    this.#warming = deferred();
    this.#fill();
    await this.#warming.promise;
  }

  submit(attempt: Attempt): void {
    const lane = this.#lane(attempt.job.level);
    const { name, queuedBytes } = this;
    // A retry was admitted with its first attempt.
    const first = attempt.job.attempt === 1;
    if (first && this.#isFull(lane))
      return attempt.fail('rejected', queueFull(attempt.name, name, this.settings.maxQueue));
    if (!first || queuedBytes.hasRoom(attempt.bytes)) attempt.countIn(queuedBytes);
    // An input of any size may go to a worker that is free, as it does not wait.
    else if (lane.waiting >= 0)
      return attempt.fail('rejected', queueTooLarge(attempt.name, name, attempt.bytes, queuedBytes));
    lane.push(attempt);
  }

  requeue(attempt: Attempt): void {
    this.#lane(attempt.job.level).push(attempt);
  }

  width(task: Definition, bytes: number): number {
    const { size, concurrency, maxQueue } = this.settings;
    const waiting = size * (concurrency > 1 ? 0 : this.statsOf(task).depth);
    return size * concurrency + Math.min(waiting, Math.floor(maxQueue / 2), this.queuedBytes.share(bytes));
  }

  statsOf({ address }: Definition): TaskStats {
    let stats = this.tasks.get(address.key);
    if (!stats) this.tasks.set(address.key, (stats = new TaskStats(this.tasks.size, address)));
    return stats;
  }

  health(): PoolHealth {
    return describePool(this);
  }

  /** Lets each worker tear down, or with `force` kills it. Resolves when all are dead or stuck. */
  async close(force: boolean): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#refill);
    const workers = [...this.workers];
    for (const worker of workers) worker[force ? 'destroy' : 'retire']();
    await Promise.all(workers.map((worker) => worker.ended));
  }

  /** Gives `lane` as many as it can of the `wanted` workers. */
  staff(lane: Lane, wanted: number): void {
    while (lane.workers.length < Math.min(wanted, this.settings.size)) {
      const standbys = [...this.spares];
      const worker = standbys.find(({ state }) => state === 'ready') ?? standbys[0] ?? this.#startWorker();
      if (!worker) return;
      this.spares.delete(worker);
      worker.lane = lane;
      lane.workers = [...lane.workers, worker];
      if (worker.state === 'ready') lane.wake();
      this.#refillSoon();
    }
  }

  /** Whether an idle worker may retire. */
  canSpare({ lane }: Worker): boolean {
    return lane !== undefined && lane.workers.length > (lane === this.lanes.get(0) ? this.settings.min : 0);
  }

  booted(worker: Worker): void {
    this.bootError = undefined;
    this.#bootFailures = this.#bootDeaths = this.#restUntil = 0;
    this.host.emit({ type: 'worker.start', ...this.#about(worker) });
    this.#warmSpares();
    if (this.lanes.get(0)?.workers.every(({ state }) => state !== 'starting')) this.#warming?.resolve();
    for (const lane of this.lanes.values()) lane.wake();
  }

  bootFailed(error: Error, bySignal = false): void {
    if (bySignal && ++this.#bootDeaths <= FREE_BOOT_DEATHS) return;
    this.bootError = error;
    this.#warming?.resolve();
    // Workers that were all starting at once have failed only once between them.
    if (now() >= this.#restUntil)
      this.#restUntil = now() + backoffDelay(DEFAULT_BACKOFF, ++this.#bootFailures);
    clearTimeout(this.#refill);
    this.#refill = undefined;
    this.#refillSoon();
  }

  loaded(stats: TaskStats): void {
    stats.loaded();
    this.#warmSpares();
  }

  /** A worker will take no more work, so its place is free. */
  dismiss(worker: Worker): void {
    const { lane } = worker;
    worker.lane = undefined;
    if (!lane && !this.spares.delete(worker)) return;
    this.#wasted = worker.tickets.lastStarted === 0 ? this.#wasted + 1 : 0;
    this.#refillSoon();
    if (!lane) return;
    lane.workers = lane.workers.filter((other) => other !== worker);
    lane.wake();
  }

  exited(worker: Worker, exit: ExitReport): void {
    this.workers.delete(worker);
    if (exit.reason !== 'retired') this.restarts++;
    this.host.emit({ type: 'worker.exit', ...this.#about(worker), ...exit });
  }

  /** Has each spare load the next task that it lacks. */
  #warmSpares(): void {
    for (const { state, loader } of this.spares) {
      const stats = [...this.tasks.values()].find((stats) => stats.loads && !loader.has(stats));
      if (stats && state === 'ready' && !loader.loading) loader.load(stats);
    }
  }

  #about({ id, link: { pid, threadId } }: Worker) {
    return { at: Date.now(), pool: this.name, worker: { id, pid, threadId } };
  }

  #lane(level: number): Lane {
    let lane = this.lanes.get(level);
    if (!lane) this.lanes.set(level, (lane = new Lane(this)));
    return lane;
  }

  #isFull(target: Lane): boolean {
    const { maxQueue, size } = this.settings;
    // The exact count has to go through the workers, and is needed only near the limit.
    if (this.lanes.size === 1 && target.queue.size + size * MOST_AHEAD < maxQueue) return false;
    let bound = 0;
    for (const lane of this.lanes.values()) bound += lane.queue.size + size * MOST_AHEAD;
    if (bound < maxQueue || target.waiting < 0) return false;
    return [...this.lanes.values()].reduce((sum, lane) => sum + Math.max(0, lane.waiting), 0) >= maxQueue;
  }

  /** While workers cannot start, only one at a time tries, and only after a rest. */
  #startWorker(): Worker | undefined {
    if (this.#closed) return undefined;
    if (
      this.bootError &&
      (now() < this.#restUntil || [...this.workers].some(({ state }) => state === 'starting'))
    )
      return undefined;
    try {
      const worker = this.#home.runInAsyncScope(() => new Worker(`${this.name}-${++this.#made}`, this));
      this.workers.add(worker);
      return worker;
    } catch (error) {
      this.bootFailed(toError(error));
      return undefined;
    }
  }

  #refillSoon(): void {
    const { min, spare } = this.settings;
    if (this.#closed || this.#refill || (min + spare === 0 && !this.bootError)) return;
    const delay = Math.max(this.#restUntil - now() + 2, backoffDelay(REFILL, Math.max(1, this.#wasted)));
    this.#refill = setTimeout(() => {
      this.#refill = undefined;
      this.#fill();
    }, delay).unref();
  }

  #fill(): void {
    const lane = this.#lane(0);
    this.staff(lane, Math.max(this.settings.min, this.bootError ? lane.workers.length + 1 : 0));
    for (let worker; this.spares.size < this.settings.spare && (worker = this.#startWorker());)
      this.spares.add(worker);
    // A lane that is at its size has workers, so there is nothing to complain of.
    if (lane.workers.length >= this.settings.size && lane.workers.every(({ state }) => state === 'ready'))
      this.bootError = undefined;
  }
}
