import { backoffDelay, DEFAULT_BACKOFF } from '../../supervisor/base/backoff.js';
import { now } from '../../supervisor/base/clock.js';
import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import { toError } from '../../supervisor/base/errors.js';
import { realTimer, type Timer } from '../../supervisor/base/timers.js';
import type { Lane } from './lane.js';
import type { PoolSettings } from './options.js';
import type { Worker } from './worker/worker.js';

/** A worker that is signalled while it starts is no evidence that the next will fail. */
const FREE_BOOT_DEATHS = 3;
/** Standbys are replaced after a pause, which leaves the CPU to the worker that has just taken over. */
const REFILL = { ...DEFAULT_BACKOFF, initial: 50 };

/** Decides how many workers a pool has, which lane each is in, and when another may be started. */
export class Staffing {
  /** Every worker that has not exited. */
  readonly workers = new Set<Worker>();
  readonly spares = new Set<Worker>();
  /** Why the last worker could not start, until one does. */
  bootError: Error | undefined = undefined;
  closed = false;
  size: number;
  readonly #lanes = new Map<Worker, Lane>();
  /** Those that a resize has told to retire, until they have exited. */
  readonly #surplus = new Set<Worker>();
  #bootFailures = 0;
  #bootDeaths = 0;
  #restUntil = 0;
  /** Workers in a row that ended without having run anything. */
  #wasted = 0;
  #refill: Timer | undefined;
  #warming: Deferred<void> | undefined;

  /** @param top The lane of top-level calls, where the `min` workers are kept. */
  constructor(
    private readonly settings: Pick<PoolSettings, 'size' | 'min' | 'spare'>,
    private readonly top: Lane,
    private readonly startWorker: () => Worker,
  ) {
    this.size = settings.size;
  }

  /** Resolves when the `min` workers have started, or one has failed to. */
  async start(): Promise<void> {
    if (this.settings.min === 0) return;
    this.#warming = deferred();
    this.#fill();
    await this.#warming.promise;
  }

  /** No more workers are started. */
  close(): void {
    this.closed = true;
    this.#refill?.close();
  }

  /** Undefined for a spare, and once it has been dismissed. */
  laneOf(worker: Worker): Lane | undefined {
    return this.#lanes.get(worker);
  }

  /** Gives `lane` as many as it can of the `wanted` workers. */
  staff(lane: Lane, wanted: number): void {
    while (lane.workers.length < Math.min(wanted, this.size)) {
      // One that has a broadcast's call may be waiting for the very child that this lane is to run.
      const standbys = [...this.spares].filter(({ load, reservations }) => load + reservations === 0);
      const worker =
        [...lane.aside].find(({ state, heldUp }) => state === 'ready' && !heldUp) ??
        standbys.find(({ state }) => state === 'ready') ??
        standbys[0] ??
        this.#start();
      if (!worker) return;
      this.spares.delete(worker);
      this.#lanes.set(worker, lane);
      lane.add(worker);
      this.#refillSoon();
    }
  }

  /** Returns the workers that there is no more room for, which this or an earlier resize has told to retire. */
  resize(size: number, lanes: Iterable<Lane>): Worker[] {
    const grows = size > this.size;
    this.size = size;
    for (const worker of [...lanes].flatMap((lane) => lane.resize(size))) {
      this.#surplus.add(worker);
      worker.retire();
    }
    // Only the `min` workers are started before anything asks for them.
    if (grows && this.#warming) this.#refillSoon();
    return grows ? [] : [...this.#surplus];
  }

  /** A worker that is in no lane, and takes no work until it is given to `succeed`. */
  recruit(): Worker {
    const worker = this.startWorker();
    this.workers.add(worker);
    return worker;
  }

  /** Whether `worker` has a slot in a lane. */
  isSeated(worker: Worker): boolean {
    return this.laneOf(worker)?.workers.includes(worker) ?? false;
  }

  /** Gives the slots of the `old` workers to the `recruits`, and has the old retire. */
  succeed(old: readonly Worker[], recruits: readonly Worker[]): void {
    const seated = old.filter((worker) => this.isSeated(worker));
    for (const [index, recruit] of recruits.entries()) {
      const worker = seated[index];
      const lane = worker ? this.laneOf(worker)! : this.top;
      if (!worker && lane.workers.length >= this.size) recruit.retire();
      else {
        this.#lanes.set(recruit, lane);
        if (worker) lane.replace(worker, recruit);
        else lane.add(recruit);
      }
    }
    for (const worker of old) worker.retire();
  }

  /** Whether an idle worker may retire. */
  canSpare(worker: Worker): boolean {
    const lane = this.laneOf(worker);
    if (!lane) return false;
    return lane.aside.has(worker) || lane.workers.length > (lane === this.top ? this.settings.min : 0);
  }

  booted(): void {
    this.bootError = undefined;
    this.#bootFailures = this.#bootDeaths = this.#restUntil = 0;
    if (this.top.workers.every(({ state }) => state !== 'starting')) this.#warming?.resolve();
  }

  bootFailed(error: Error, bySignal: boolean): void {
    if (bySignal && ++this.#bootDeaths <= FREE_BOOT_DEATHS) return;
    this.bootError = error;
    this.#warming?.resolve();
    // Workers that were all starting at once have failed only once between them.
    if (now() >= this.#restUntil)
      this.#restUntil = now() + backoffDelay(DEFAULT_BACKOFF, ++this.#bootFailures);
    this.#refill?.close();
    this.#refill = undefined;
    this.#refillSoon();
  }

  /** A worker will take no more work, so its place is free. */
  dismiss(worker: Worker): void {
    const lane = this.laneOf(worker);
    if (!this.#lanes.delete(worker) && !this.spares.delete(worker)) return;
    this.#wasted = worker.tickets.lastStarted === 0 ? this.#wasted + 1 : 0;
    this.#refillSoon();
    lane?.remove(worker);
  }

  exited(worker: Worker): void {
    this.workers.delete(worker);
    this.#surplus.delete(worker);
  }

  /** While workers cannot start, only one at a time tries, and only after a rest. */
  #start(): Worker | undefined {
    if (this.closed) return undefined;
    if (
      this.bootError &&
      (now() < this.#restUntil || [...this.workers].some(({ state }) => state === 'starting'))
    )
      return undefined;
    try {
      return this.recruit();
    } catch (error) {
      this.bootFailed(toError(error), false);
      return undefined;
    }
  }

  #refillSoon(): void {
    const { min, spare } = this.settings;
    if (this.closed || this.#refill || (min + spare === 0 && !this.bootError)) return;
    const delay = Math.max(this.#restUntil - now() + 2, backoffDelay(REFILL, Math.max(1, this.#wasted)));
    this.#refill = realTimer(delay, () => {
      this.#refill = undefined;
      this.#fill();
    }).unref();
  }

  #fill(): void {
    const { top, size } = this;
    const { min, spare } = this.settings;
    this.staff(top, Math.max(min, this.bootError ? top.workers.length + 1 : 0));
    for (let worker; this.spares.size < spare && (worker = this.#start());) this.spares.add(worker);
    // A lane that is at its size has workers, so there is nothing to complain of.
    if (top.workers.length >= size && top.workers.every(({ state }) => state === 'ready'))
      this.bootError = undefined;
  }
}
