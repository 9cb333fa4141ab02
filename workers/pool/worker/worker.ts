import { afterPendingIo, now, startTimer } from '../../../supervisor/base/clock.js';
import { deferred } from '../../../supervisor/base/deferred.js';
import { formatDuration } from '../../../supervisor/base/duration.js';
import type { Attempt } from '../../attempt/attempt.js';
import { notReady, type Death } from '../../task/errors.js';
import type { Frame } from '../../wire/frames.js';
import { LAST_TICKET } from '../../wire/gate.js';
import { ToWorker, type Settings } from '../../wire/protocol.js';
import { NOTHING, pack } from '../../values/values.js';
import { Blame, KILLED } from './blame.js';
import type { Lane } from '../lane.js';
import type { Link, LinkListener } from '../link/link.js';
import { TaskLoader } from './task-loader.js';
import { defaultResultMb } from '../heap.js';
import type { Pool } from '../pool.js';
import { ProcessLink } from '../link/process.js';
import { Inbound } from './inbound.js';
import type { TaskStats } from './task-stats.js';
import { ThreadLink } from '../link/thread.js';
import { Utilization } from './utilization.js';
import { Tickets } from './tickets.js';

const TEARDOWN_MS = 5000;
/** A worker that lives this long after its kill is in a native call. */
const STUCK_MS = 1000;

/**
 * The life of one thread or process, as the host sees it.
 *
 *     starting → ready → retiring → closing → dead
 *         └────────┴────────┴──────────┴→ dying → (stuck) → dead
 */
export class Worker implements LinkListener {
  state: 'starting' | 'ready' | 'retiring' | 'closing' | 'dying' | 'stuck' | 'dead' = 'starting';
  /** Undefined for a spare, and once it has been replaced. */
  lane: Lane | undefined;
  /** As it last reported. */
  memoryMb = 0;
  readonly link: Link;
  readonly loader = new TaskLoader(this);
  readonly tickets: Tickets;
  readonly utilization = new Utilization();
  readonly #inbound = new Inbound(this);
  readonly #blame = new Blame(this);
  readonly #ended = deferred();
  readonly #pings: (() => void)[] = [];
  #timer: NodeJS.Timeout | undefined;
  #taken = 0;
  #wasReady = false;
  #hung = false;

  constructor(
    readonly id: string,
    readonly pool: Pool,
  ) {
    const { isolation, concurrency, startTimeout, workerData, name } = pool.settings;
    this.tickets = new Tickets(this, pool.settings);
    this.link = new (isolation === 'thread' ? ThreadLink : ProcessLink)(pool.settings, this);
    const { maxResultMb } = pool;
    const { idPrefix, serial } = pool.host;
    const settings: Settings = {
      idPrefix,
      serial,
      concurrency,
      startTimeout,
      maxResultMb,
      maxValueMb: Math.max(maxResultMb, defaultResultMb()),
      ...(isolation === 'process' && { workerData }),
    };
    this.post(ToWorker.Configure, 0, 0, 0, pack(settings));
    this.#after(startTimeout, () => this.destroy(notReady(name, startTimeout)));
  }

  /** Resolves when it is dead or stuck. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Whether it may still run code for us. */
  get alive(): boolean {
    return this.state !== 'dying' && this.state !== 'stuck' && this.state !== 'dead';
  }

  get load(): number {
    return this.tickets.held.size + this.loader.waiters.size;
  }

  accepts(attempt: Attempt, stats: TaskStats): boolean {
    const { loader } = this;
    const { concurrency } = this.pool.settings;
    if (this.state !== 'ready' || !this.tickets.hasRoom(attempt, stats, loader.waiters.size, concurrency))
      return false;
    // Another task's `setup` may still be running, though its callers have left, and must not be taken for this one's work.
    if (loader.loading) return loader.loading === stats || (concurrency > 1 && loader.has(stats));
    return loader.has(stats) || (!stats.resting && (concurrency > 1 || this.load === 0));
  }

  take(attempt: Attempt, stats: TaskStats): void {
    attempt.job.checkDeadline();
    if (!attempt.live) return;
    if (!this.loader.has(stats)) return this.loader.load(stats, attempt);
    this.tickets.send(attempt, stats);
    if (++this.#taken >= this.pool.settings.maxTasks || this.tickets.lastSent >= LAST_TICKET) this.#wearOut();
  }

  /** The task that `attempt` was waiting for has loaded. */
  proceed(attempt: Attempt, stats: TaskStats): void {
    if (!attempt.live) return;
    if (this.state !== 'ready' || this.tickets.recalling || this.lane?.hasMoreUrgent(attempt))
      return this.giveBack(attempt);
    this.take(attempt, stats);
    this.link.writer.flush();
  }

  /** Returns an attempt that never started here to its queue. `sent`: its input has left the host. */
  giveBack(attempt: Attempt, sent = false): void {
    if (sent) this.#taken--;
    this.#blame.release(attempt, sent);
  }

  /** Sends a frame at once, and releases `body`. */
  post(kind: ToWorker, ticket = 0, a = 0, b = 0, body = NOTHING): void {
    if (!this.alive) return;
    this.link.writer.write(kind, ticket, a, b, body);
    this.link.writer.flush();
    body.release();
  }

  /** There is a CPU to spare, so neither side need sleep while a short task goes there and back. */
  stayAwake(): void {
    if (this.alive && this.tickets.hasUnclaimed && this.link.lookout.begin())
      this.link.writer.write(ToWorker.StayAwake);
  }

  /** Calls back once its event loop has dealt with everything sent so far. */
  ping(answered: () => void): void {
    this.#pings.push(answered);
    this.post(ToWorker.Ping);
  }

  ponged(): void {
    this.#pings.shift()?.();
  }

  booted(): void {
    if (this.state !== 'starting') return;
    this.state = 'ready';
    this.#wasReady = true;
    this.utilization.set(false);
    this.#after(Math.max(this.pool.settings.idleTimeout, 50), () => this.#watchIdleness());
    this.pool.booted(this);
  }

  /** Its load has changed, or may have. */
  changed(): void {
    if (this.tickets.killPolicy.active) this.tickets.killPolicy.review();
    if (this.state === 'retiring' && this.load === 0) this.#close();
    this.lane?.wake();
  }

  /** Gives it no more work, and ends it once it is free. One that is `hung` is not asked to tear down. */
  retire({ hung = false, fault }: { hung?: boolean; fault?: Error } = {}): void {
    this.#hung ||= hung;
    this.#blame.fault ??= fault;
    if (this.state === 'starting') return this.destroy(fault);
    if (this.state !== 'ready' && this.state !== 'retiring') return;
    this.#wearOut();
    this.tickets.recall(fault !== undefined);
    this.changed();
  }

  /** Kills it. `fault` says what was wrong with it, if that was not an attempt that would not stop. */
  destroy(fault?: Error): void {
    if (!this.alive) return;
    this.#blame.fault ??= fault;
    this.#blame.dismissal = this.state === 'starting' ? 'retired' : 'killed';
    this.#die(KILLED);
    this.link.kill();
  }

  /** It has said that it is exiting. `culprit` is the ticket to blame, or 0. */
  exiting(exitCode: number, culprit: number): void {
    if (!this.alive || this.state === 'closing') return;
    this.#die({ reason: 'exit', exitCode }, culprit);
  }

  /** Task code threw where nothing could catch it. `culprit` is the ticket to blame, or 0. */
  uncaught(cause: Error, culprit: number): void {
    this.retire({ fault: cause });
    this.#blame.uncaught(cause, culprit);
  }

  frame(frame: Frame): void {
    this.#inbound.handle(frame);
  }

  drained(): void {
    this.tickets.drained();
    if (this.tickets.held.size === 0) this.link.lookout.found();
    this.changed();
  }

  recalled(first: number): void {
    this.tickets.recalled(first);
  }

  exited(death: Death): void {
    if (this.alive && this.state !== 'closing') this.#die(death);
    this.state = 'dead';
    clearTimeout(this.#timer);
    // A process's last frames may have told of one more start.
    this.#blame.blame(KILLED);
    for (const attempt of this.tickets.held.values()) {
      this.tickets.release(attempt);
      if (this.tickets.hasStarted(attempt)) attempt.gone();
      else this.giveBack(attempt, true);
    }
    this.#inbound.close();
    this.pool.exited(this, this.#blame.report(this.#wasReady));
    this.#ended.resolve();
  }

  /** Answers the callers and makes way for a replacement now, without waiting for the exit. */
  #die(death: Death, culprit = 0): void {
    const blame = this.#blame;
    const booting = this.state === 'starting';
    if (death !== KILLED) blame.died(death);
    this.state = 'dying';
    this.pool.dismiss(this);
    if (booting && blame.fault) this.pool.bootFailed(blame.fault, death.reason === 'signal');
    this.tickets.recall(true);
    this.loader.lose(blame.faultOfLoading(death));
    blame.blame(death, culprit);
    this.#after(STUCK_MS, () => {
      // An exit handler may be what holds it up.
      this.link.kill();
      this.#after(death === KILLED ? 0 : STUCK_MS, () => this.#stick());
    });
  }

  #stick(): void {
    this.state = 'stuck';
    for (const attempt of this.tickets.held.values()) attempt.abandon();
    this.#ended.resolve();
  }

  #wearOut(): void {
    this.state = 'retiring';
    // A shared worker may take long to empty, and its lane cannot wait for that.
    if (this.pool.settings.concurrency > 1) this.pool.dismiss(this);
  }

  #close(): void {
    if (this.#hung || this.loader.loading) return this.destroy();
    this.state = 'closing';
    this.#blame.dismissal = 'retired';
    this.pool.dismiss(this);
    this.post(ToWorker.Close);
    this.#after(TEARDOWN_MS, () =>
      this.destroy(new Error(`Its teardown took more than ${formatDuration(TEARDOWN_MS)}.`)),
    );
  }

  #watchIdleness(): void {
    const { idleTimeout } = this.pool.settings;
    const idleFor = this.load > 0 || this.loader.loading ? 0 : now() - this.utilization.since;
    if (idleFor > idleTimeout && this.pool.canSpare(this)) return this.retire();
    this.#after(Math.max(idleFor < idleTimeout ? idleTimeout - idleFor : idleTimeout, 50), () =>
      this.#watchIdleness(),
    );
  }

  /** The one timer of its present state. */
  #after(ms: number, callback: () => void): void {
    clearTimeout(this.#timer);
    const { state } = this;
    const timer = startTimer(ms, () =>
      afterPendingIo(() => this.#timer === timer && this.state === state && callback()),
    );
    // Only a worker that is on its way out keeps the host alive, so that its teardown can finish.
    this.#timer = state === 'closing' || state === 'dying' ? timer : timer?.unref();
  }
}
