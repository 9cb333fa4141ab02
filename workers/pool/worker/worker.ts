import { now } from '../../../supervisor/base/clock.js';
import { deferred } from '../../../supervisor/base/deferred.js';
import { formatDuration } from '../../../supervisor/base/duration.js';
import { inStints } from '../../../supervisor/base/stint.js';
import type { Attempt } from '../../attempt/attempt.js';
import { Programs } from '../../programs/programs.js';
import { notReady, type Death } from '../../task/errors.js';
import { LAST_TICKET } from '../../wire/gate.js';
import { ToWorker } from '../../wire/to-worker.js';
import type { Link } from '../link/link.js';
import { ProcessLink } from '../link/process.js';
import { ThreadLink } from '../link/thread.js';
import { Blame, KILLED } from './blame.js';
import { Inbound } from './inbound/inbound.js';
import { Inspector } from './inspector.js';
import { KillPolicy } from './kill-policy.js';
import type { WorkerOwner } from './owner.js';
import type { WorkerPlan } from './plan.js';
import { ProgressWatch } from './progress-watch.js';
import { locate } from './sightings.js';
import { StateTimer } from './state-timer.js';
import { TaskLoader } from './task-loader.js';
import type { TaskStats } from './measures/task-stats.js';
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
export class Worker {
  state: 'starting' | 'ready' | 'retiring' | 'closing' | 'dying' | 'stuck' | 'dead' = 'starting';
  /** As it last reported. */
  memoryMb = 0;
  /** How many attempts are waiting for it and no other. Until they have had it, its lane gives it nothing. */
  reservations = 0;
  readonly link: Link;
  readonly tickets: Tickets;
  readonly loader: TaskLoader;
  readonly inspector: Inspector;
  readonly #toWorker: ToWorker;
  readonly #inbound: Inbound;
  readonly #killPolicy: KillPolicy;
  readonly #blame: Blame;
  readonly #watch: ProgressWatch;
  readonly #programs = new Programs();
  readonly #started = deferred();
  readonly #ended = deferred();
  readonly #timer = new StateTimer(() => this.state);
  #taken = 0;
  #wasReady = false;
  #hung = false;

  constructor(
    readonly id: string,
    private readonly plan: WorkerPlan,
    private readonly owner: WorkerOwner<Worker>,
  ) {
    const { settings, sharing } = plan;
    const { name, isolation, startTimeout, memoryMb } = settings;
    const link: Link = (this.link = new (isolation === 'thread' ? ThreadLink : ProcessLink)(settings, {
      frame: (frame) => intake.frame(frame),
      drained: () => intake.drained(),
      recalled: (first) => tickets.recalled(first),
      seen: (sighting) => this.#blame.seen(sighting),
      exited: (death) => (this.#timer.stop(), intake.whenCaughtUp(() => void this.#exited(death))),
    }));
    if (isolation === 'process') this.#programs.add(link.pid!);
    const seat = { worker: id, pool: name };
    const toWorker = (this.#toWorker = new ToWorker(link.writer));
    const controls = {
      isAlive: () => this.alive,
      poll: () => link.poll(),
      ping: (answered: () => void) => this.#inbound.ping(answered),
      retire: (how?: { hung?: boolean }) => this.retire(how),
      destroy: (fault?: Error) => this.destroy(fault),
      hasResultOf: ({ ticket }: Attempt) => intake.hasResultOf(ticket),
      holds: () => intake.holds,
      abandoning: ({ ticket }: Attempt) => toWorker.abandon(ticket),
      watch: () => this.#watch.begin(),
      changed: () => this.#changed(),
    };

    const inspector = (this.inspector = new Inspector(id, link, controls.ping));
    const tickets: Tickets = (this.tickets = new Tickets(seat, link, toWorker, sharing, memoryMb, {
      sent: controls.watch,
      recalled: (attempt) => (this.#taken--, this.#blame.release(attempt, true)),
      overdue: (attempt) => this.#killPolicy.kill(attempt),
      locate: (attempt) =>
        locate(attempt, inspector, plan.looks, sharing.places > 1 || attempt.local || !!tickets.resident),
      changed: controls.changed,
      ping: controls.ping,
      holds: controls.holds,
    }));
    this.#killPolicy = new KillPolicy(tickets, controls);
    const pid = isolation === 'process' ? link.pid : undefined;
    this.#blame = new Blame(tickets, controls, { ...seat, pid, owner: settings.owner, memoryMb });
    this.loader = new TaskLoader(seat, toWorker, settings, {
      proceed: (attempt, stats) => this.#proceed(attempt, stats),
      giveBack: (attempt) => this.#blame.release(attempt, false),
      loaded: () => owner.loaded(),
      loadedElsewhere: (stats) => owner.loadedElsewhere(this, stats),
      ...controls,
    });
    this.#watch = new ProgressWatch(tickets, this.loader, sharing, controls);
    const parts = { link, toWorker, tickets, programs: this.#programs, plan };
    this.#inbound = new Inbound(id, parts, {
      drained: () => this.#drained(),
      ready: () => this.#booted(),
      loading: (obstructed) => this.loader.report(obstructed),
      loaded: (result, error) => this.loader.settle(result, error),
      serving: () => owner.serving(this),
      uncaught: (culprit, fault) => (
        this.retire({ fault }),
        this.#blame.uncaught(fault, culprit, sharing.crashGrace)
      ),
      strayed: (fault) => this.retire({ fault }),
      exiting: (culprit, exitCode) => (link.ending?.(), this.#dieOnce({ reason: 'exit', exitCode }, culprit)),
      memory: (mb) => (this.memoryMb = mb),
      unfit: () => this.retire(),
    });
    const { intake } = this.#inbound;

    toWorker.configure(plan.guestSettings(this.#programs.mark));
    this.#timer.set(startTimeout, () => this.destroy(notReady(name, startTimeout)));
  }

  /** Resolves when it is dead or stuck. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Resolves when it is ready, or never will be. */
  get started(): Promise<void> {
    return this.#started.promise;
  }

  /** Throws what is wrong with it, unless it is ready. */
  throwIfUnfit(): void {
    if (this.state !== 'ready')
      throw this.#blame.fault ?? new Error(`Worker ${this.id} has had to be replaced.`);
  }

  /** Whether it may still run code for us. */
  get alive(): boolean {
    return this.state !== 'dying' && this.state !== 'stuck' && this.state !== 'dead';
  }

  get load(): number {
    return this.tickets.size + this.loader.waiting;
  }

  get silent(): boolean {
    return this.#watch.silent;
  }

  /** Whether it is of no use to other tasks, and may stay so for long. */
  get heldUp(): boolean {
    const { loadsWhileBusy, replacedEarly } = this.plan.sharing;
    const { loader } = this;
    if (this.state !== 'ready') return this.state === 'retiring' && replacedEarly;
    return this.silent || loader.deserted || (loader.slow && (loadsWhileBusy || loader.waiting === 0));
  }

  accepts(attempt: Attempt, stats: TaskStats): boolean {
    const { loader } = this;
    const { loadsWhileBusy, sendsAhead } = this.plan.sharing;
    if (this.state !== 'ready' || !this.tickets.hasRoom(attempt, stats, loader.waiting)) return false;
    if (this.#watch.silent || (!sendsAhead && this.#killPolicy.active)) return false;
    // Another task's `setup` may still be running, though its callers have left, and must not be taken for this one's work.
    if (loader.loading) return loader.loading === stats || (loadsWhileBusy && loader.has(stats));
    return loader.has(stats) || (!stats.resting && (loadsWhileBusy || this.load === 0));
  }

  reserve(change: 1 | -1): void {
    this.reservations += change;
    if (change > 0) this.tickets.yieldTo(Infinity);
    else if (this.reservations === 0) this.owner.changed(this);
  }

  /** Call `flush` after a batch. */
  take(attempt: Attempt, stats: TaskStats): void {
    attempt.job.stopIfDue();
    if (!attempt.live) return;
    if (!this.loader.has(stats)) return this.loader.load(stats, attempt);
    this.tickets.send(attempt, stats);
    if (++this.#taken >= this.plan.settings.maxTasks || this.tickets.lastSent >= LAST_TICKET)
      this.state = 'retiring';
  }

  /** With `stayAwake` there is a CPU to spare, so neither side need sleep while a short task goes there and back. */
  flush(stayAwake: boolean): void {
    if (stayAwake && this.alive && this.tickets.hasUnclaimed && this.link.lookout.begin())
      this.#toWorker.stayAwake();
    this.#toWorker.flush();
  }

  /** Its actor has ended with `error`. So does any call of it that has started; the others are given back. */
  evict(error: Error): void {
    this.tickets.recall(true);
    this.#blame.actorEnded(error);
  }

  /** Gives it no more tasks, and ends it once it is free. One that is `hung` is not asked to tear down. */
  retire({ hung = false, fault }: { hung?: boolean; fault?: Error } = {}): void {
    this.#hung ||= hung;
    this.#blame.suspect(fault);
    if (this.state === 'starting') return this.destroy(fault);
    if (this.state !== 'ready' && this.state !== 'retiring') return;
    this.state = 'retiring';
    this.tickets.recall(fault !== undefined);
    this.#changed();
  }

  /** Kills it. `fault` says what was wrong with it, if that was not an attempt that would not stop. */
  destroy(fault?: Error): void {
    if (!this.alive) return;
    this.#blame.suspect(fault);
    this.#blame.dismissed(this.state === 'starting' ? 'retired' : 'killed', this.#killPolicy.culprit);
    this.#die(KILLED);
    this.link.kill();
  }

  #booted(): void {
    if (this.state !== 'starting') return;
    this.state = 'ready';
    this.#wasReady = true;
    this.#started.resolve();
    this.tickets.utilization.set(false);
    this.#timer.set(Math.max(this.plan.settings.idleTimeout, 50), () => this.#watchIdleness());
    this.owner.booted(this);
  }

  /** The task that `attempt` was waiting for has loaded. */
  #proceed(attempt: Attempt, stats: TaskStats): void {
    if (!attempt.live) return;
    if (this.state !== 'ready' || this.tickets.recalling || this.owner.hasMoreUrgent(this, attempt))
      return this.#blame.release(attempt, false);
    this.take(attempt, stats);
    this.flush(false);
  }

  #drained(): void {
    this.tickets.drained();
    if (this.tickets.busy === 0) this.link.lookout.found();
    this.#changed();
  }

  /** Its load has changed, or may have. */
  #changed(): void {
    if (this.#killPolicy.active) this.#killPolicy.review();
    if (this.state === 'retiring' && this.load === 0) this.#close();
    this.owner.changed(this);
  }

  async #exited(death: Death): Promise<void> {
    const { tickets } = this;
    this.#dieOnce(death, 0);
    this.state = 'dead';
    this.inspector.end();
    this.#toWorker.hangUp();
    // A process's last frames may have told of one more start.
    const answered = this.#blame.answerCallers(KILLED);
    tickets.returnUnstarted();
    // What had started is not gone before its programs are.
    await Promise.all([answered, this.#programs.end()]);
    await inStints(tickets.all(), (attempt) => {
      // The cancel of a child may not have reached it yet.
      if (attempt.live) attempt.job.stopIfDue();
      tickets.release(attempt);
      attempt.gone();
    });
    this.#inbound.close();
    this.owner.exited(this, this.#blame.report(this.#wasReady));
    this.#ended.resolve();
  }

  /** It is ending by itself. That is a death, unless it was told to, or is dying already. */
  #dieOnce(death: Death, culprit: number): void {
    if (this.alive && this.state !== 'closing') this.#die(death, culprit);
  }

  /** Answers the callers and makes way for a replacement now, without waiting for the exit. */
  #die(death: Death, culprit = 0): void {
    const blame = this.#blame;
    const booting = this.state === 'starting';
    if (death !== KILLED) blame.died(death, culprit);
    this.state = 'dying';
    this.#started.resolve();
    this.#toWorker.hangUp();
    this.owner.dismissed(this);
    if (booting && blame.fault) this.owner.bootFailed(blame.fault, death.reason === 'signal');
    this.tickets.recall(true);
    this.loader.lose(blame.faultOfLoading(death));
    void blame.answerCallers(death, culprit);
    this.#timer.set(STUCK_MS, () => {
      // An exit handler may be what holds it up.
      this.link.kill();
      this.#timer.set(death === KILLED ? 0 : STUCK_MS, () => void this.#stick());
    });
  }

  async #stick(): Promise<void> {
    this.state = 'stuck';
    this.inspector.end();
    await this.#blame.answerCallers(KILLED);
    await inStints(this.tickets.all(), (attempt) => attempt.abandon());
    this.#ended.resolve();
  }

  #close(): void {
    if (this.#hung || this.loader.loading) return this.destroy();
    this.state = 'closing';
    this.#blame.dismissed('retired');
    this.owner.dismissed(this);
    this.link.ending?.();
    this.#toWorker.close();
    this.#timer.set(TEARDOWN_MS, () =>
      this.destroy(new Error(`Its teardown took more than ${formatDuration(TEARDOWN_MS)}.`)),
    );
  }

  #watchIdleness(): void {
    const { idleTimeout } = this.plan.settings;
    const idleFor = this.load > 0 || this.loader.loading ? 0 : now() - this.tickets.utilization.since;
    if (idleFor > idleTimeout && this.owner.canSpare(this)) return this.retire();
    this.#timer.set(Math.max(idleFor < idleTimeout ? idleTimeout - idleFor : idleTimeout, 50), () =>
      this.#watchIdleness(),
    );
  }
}
