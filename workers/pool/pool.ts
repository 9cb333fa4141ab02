import { AsyncResource } from 'node:async_hooks';
import type { Attempt } from '../attempt/attempt.js';
import type { ManagedPool, PoolHost } from '../attempt/executor.js';
import type { Job } from '../attempt/job.js';
import type { PoolHealth } from '../attempt/pool-health.js';
import { QueuedBytes } from '../attempt/queued-bytes.js';
import type { Definition } from '../task/definition.js';
import { noWorker, queueFull, queueTooLarge } from '../task/errors.js';
import type { Crossing } from '../values/values.js';
import { ActorWorker, type ActorListener } from './actor-worker.js';
import { describePool } from './health.js';
import { Lane, type LaneSupply } from './lane.js';
import { OneWorker } from './one-worker.js';
import type { PoolSettings } from './options.js';
import { Reloads } from './reload.js';
import { Staffing } from './staffing.js';
import { WorkerPlan } from './worker/plan.js';
import { MOST_AHEAD, TaskStats } from './worker/measures/task-stats.js';
import type { WorkerOwner } from './worker/owner.js';
import { Worker } from './worker/worker.js';

/** Threads or processes, with a lane for each level of nesting. */
export class Pool implements ManagedPool {
  readonly name: string;
  readonly isolation: PoolSettings['isolation'];
  readonly crossing: Crossing;
  readonly queuedBytes: QueuedBytes;
  /** By level. */
  readonly lanes = new Map<number, Lane>();
  readonly #plan: WorkerPlan;
  readonly #staffing: Staffing;
  readonly #reloads: Reloads;
  /** The calls of broadcasts that are waiting for their workers. */
  readonly #broadcasts = new Set<OneWorker>();
  /** By the key of the task's address. */
  readonly #tasks = new Map<string, TaskStats>();
  /** Those that were last looked up, and the lane that is asked for most. */
  #latest: TaskStats | undefined;
  readonly #top: Lane;
  /** How many workers have been started, and how many have crashed or been killed. */
  #started = 0;
  #restarts = 0;
  #heldBack = 0;

  readonly #supply: LaneSupply = {
    statsOf: (task) => this.#statsOf(task),
    staff: (lane, wanted) => this.#staffing.staff(lane, wanted),
    cannotStart: () => this.#staffing.bootError !== undefined,
    noWorker: (task) => this.#staffing.bootError && noWorker(task, this.name, this.#staffing.bootError),
  };

  readonly #owner: WorkerOwner<Worker> = {
    booted: (worker) => {
      this.#staffing.booted();
      this.host.emit({ type: 'worker.start', ...this.#about(worker) });
      this.#warmSpares();
      for (const lane of this.lanes.values()) lane.wake();
      this.#offerBroadcasts();
    },
    bootFailed: (error, bySignal) => this.#staffing.bootFailed(error, bySignal),
    loaded: () => this.#warmSpares(),
    loadedElsewhere: (worker, stats) =>
      // One that the load has killed or spoiled has left its lane already.
      (this.#staffing.laneOf(worker)?.workers ?? [...this.workers]).some(
        ({ state, loader }) => state === 'ready' && loader.has(stats),
      ),
    serving: (worker) => this.actor?.serving(new ActorWorker(worker)),
    changed: (worker) => {
      this.#offerBroadcasts();
      this.#staffing.laneOf(worker)?.wake();
      this.actor?.changed();
    },
    dismissed: (worker) => this.#staffing.dismiss(worker),
    exited: (worker, report) => {
      this.#staffing.exited(worker);
      this.#dropEmptyLanes();
      this.#offerBroadcasts();
      if (report.reason !== 'retired') this.#restarts++;
      this.host.emit({ type: 'worker.exit', ...this.#about(worker), ...report });
      this.actor?.changed();
    },
    hasMoreUrgent: (worker, attempt) => this.#staffing.laneOf(worker)?.hasMoreUrgent(attempt) ?? false,
    canSpare: (worker) => this.#staffing.canSpare(worker),
  };

  /** @param actor Given if the pool is an actor's own. */
  constructor(
    readonly settings: PoolSettings,
    private readonly host: PoolHost,
    private readonly actor?: ActorListener,
  ) {
    this.name = settings.name;
    this.isolation = settings.isolation;
    this.#plan = new WorkerPlan(settings, host);
    this.crossing = this.#plan.crossing;
    this.queuedBytes = new QueuedBytes(settings.maxQueueMb);
    this.#top = this.#addLane(0, settings.size);
    // Workers are started here, so that none holds on to some caller's AsyncLocalStorage.
    const home = new AsyncResource('overtree.pool');
    this.#staffing = new Staffing(settings, this.#top, () =>
      home.runInAsyncScope(() => new Worker(`${this.name}-${++this.#started}`, this.#plan, this.#owner)),
    );
    this.#reloads = new Reloads(this.name, this.#staffing, () => [...this.#tasks.values()]);
  }

  /** Resolves when the reloads that have been asked for are over, if any are not. */
  get reloading(): Promise<void> | undefined {
    return this.#reloads.inProgress;
  }

  get maxResultMb(): number {
    return this.#plan.maxResultMb;
  }

  /** Every worker that has not exited. */
  get workers(): ReadonlySet<Worker> {
    return this.#staffing.workers;
  }

  get closed(): boolean {
    return this.#staffing.closed;
  }

  get finished(): boolean {
    return this.closed && this.workers.size === 0;
  }

  start(): Promise<void> {
    return this.#staffing.start();
  }

  foresee(job: Job): number | undefined {
    return this.#lane(job.level).foresee(job);
  }

  refusal({ job, name, bytes }: Attempt, heldBack = false): Error | undefined {
    const lane = heldBack ? undefined : this.#lane(job.level);
    // A descendant is part of work that has been admitted, and `limits` bounds their number.
    if (job.topLevel && this.#isFull(lane)) return queueFull(name, this.name, this.settings.maxQueue);
    const { queuedBytes } = this;
    if (queuedBytes.hasRoom(bytes) || (!job.topLevel && queuedBytes.hasReserve(bytes))) return undefined;
    // An input of any size may go to a worker that is free, unless calls that wait for a retry have overfilled the pool.
    if (lane && lane.waiting < 0 && (job.topLevel ? queuedBytes.hasRoom(0) : queuedBytes.hasReserve(0)))
      return undefined;
    return queueTooLarge(name, this.name, bytes, this.queuedBytes);
  }

  holdBack(change: number): void {
    this.#heldBack += change;
  }

  submit(attempt: Attempt): void {
    const lane = this.#lane(attempt.job.level);
    if (this.queuedBytes.hasRoom(attempt.bytes) || lane.waiting >= 0) attempt.countIn(this.queuedBytes);
    attempt.enqueue(lane);
  }

  relocate(attempt: Attempt): void {
    attempt.moveTo(this.#lane(attempt.job.level));
  }

  width(task: Definition, bytes: number): number {
    const { maxQueue } = this.settings;
    const { size } = this.#staffing;
    const { places, sendsAhead } = this.#plan.sharing;
    const waiting = sendsAhead ? size * this.#statsOf(task).depth : 0;
    return size * places + Math.min(waiting, Math.floor(maxQueue / 2), this.queuedBytes.share(bytes));
  }

  health(): PoolHealth {
    const { name, isolation } = this;
    let queued = this.#heldBack + this.#broadcasts.size + (this.actor?.queued() ?? 0);
    for (const lane of this.lanes.values()) queued += lane.queued;
    const about = { name, isolation, queued, queuedMb: this.queuedBytes.mb, restarts: this.#restarts };
    return describePool(about, this.#staffing, this.#tasks.values());
  }

  /** Resolves when the workers that there is no more room for have finished their tasks and gone. */
  async resize(size: number): Promise<void> {
    await Promise.all(this.#staffing.resize(size, this.lanes.values()).map(({ ended }) => ended));
  }

  reload(): Promise<void> {
    return this.#reloads.reload();
  }

  /** A place for one call of `task` on each worker that is ready, or is about to be. */
  everyWorker(task: Definition): OneWorker[] {
    const levels = new Map([...this.lanes].map(([level, lane]) => [lane, level]));
    return [...this.workers]
      .filter(({ state }) => state === 'ready' || state === 'starting')
      .filter((worker) => this.#staffing.laneOf(worker) ?? this.#staffing.spares.has(worker))
      .map((worker) => {
        const level = levels.get(this.#staffing.laneOf(worker)!) ?? 0;
        return new OneWorker(worker, level, this.#statsOf(task), this, this.#broadcasts);
      });
  }

  /** Lets each worker tear down, or with `force` kills it. Resolves when all are dead or stuck. */
  async close(force: boolean): Promise<void> {
    this.#staffing.close();
    const workers = [...this.workers];
    for (const worker of workers) worker[force ? 'destroy' : 'retire']();
    await Promise.all(workers.map((worker) => worker.ended));
  }

  #statsOf({ address }: Definition): TaskStats {
    if (this.#latest?.address === address) return this.#latest;
    let stats = this.#tasks.get(address.key);
    if (!stats) this.#tasks.set(address.key, (stats = new TaskStats(this.#tasks.size, address)));
    return (this.#latest = stats);
  }

  #offerBroadcasts(): void {
    if (this.#broadcasts.size > 0) for (const waiting of [...this.#broadcasts]) waiting.offer();
  }

  /** Has each spare load the next task that it lacks. */
  #warmSpares(): void {
    for (const { state, loader } of this.#staffing.spares) {
      const stats = [...this.#tasks.values()].find((each) => each.loads && !loader.has(each));
      if (stats && state === 'ready' && !loader.loading) loader.load(stats);
    }
  }

  #about({ id, link: { pid, threadId } }: Worker) {
    return { at: Date.now(), pool: this.name, worker: { id, pid, threadId } };
  }

  #lane(level: number): Lane {
    return level === 0 ? this.#top : (this.lanes.get(level) ?? this.#addLane(level, this.#staffing.size));
  }

  #addLane(level: number, size: number): Lane {
    const lane = new Lane(size, this.#plan.sharing.places, this.#supply);
    this.lanes.set(level, lane);
    return lane;
  }

  /** Actors come and go, and their lanes with them. Not while a worker is dying, which may yet give an attempt back. */
  #dropEmptyLanes(): void {
    if (this.lanes.size === 1 || [...this.workers].some(({ alive, state }) => !alive && state !== 'stuck'))
      return;
    for (const [level, lane] of this.lanes) if (level > 0 && lane.empty) this.lanes.delete(level);
  }

  /** `target` is the lane where a free worker would take the attempt at once. */
  #isFull(target: Lane | undefined): boolean {
    const { size } = this.#staffing;
    const maxQueue = this.settings.maxQueue - this.#heldBack;
    // The exact count has to go through the workers, and is needed only near the limit.
    if (this.lanes.size === 1 && this.#top.queued + size * MOST_AHEAD < maxQueue) return false;
    let bound = 0;
    for (const lane of this.lanes.values()) bound += lane.queued + size * MOST_AHEAD;
    if (bound < maxQueue || (target && target.waiting < 0)) return false;
    return [...this.lanes.values()].reduce((sum, lane) => sum + Math.max(0, lane.waiting), 0) >= maxQueue;
  }
}
