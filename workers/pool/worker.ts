import { now, startTimer } from '../../supervisor/clock.js';
import { deferred } from '../../supervisor/deferred.js';
import { formatDuration } from '../../supervisor/duration.js';
import type { Attempt } from '../attempt.js';
import { crashed, describeDeath, noWorker, type Death, type Scene } from '../failures.js';
import type { Frame } from '../wire/frames.js';
import { LAST_TICKET } from '../wire/gate.js';
import { ToWorker, type Settings } from '../wire/protocol.js';
import { isMoved, pack, type Packed } from '../wire/values.js';
import type { Lane } from './lane.js';
import type { Link, LinkListener } from './link.js';
import { Modules } from './modules.js';
import type { Pool } from './pool.js';
import { ProcessLink } from './process-link.js';
import { Reports } from './reports.js';
import type { Script } from './script.js';
import { ThreadLink } from './thread-link.js';
import { Utilization } from './utilization.js';
import { Workload } from './workload.js';

const TEARDOWN_MS = 5000;
/** A worker that lives this long after its kill is in a native call. */
const STUCK_MS = 1000;
/** An attempt that has seen this many workers fail before they ran anything would only make more. */
const MOST_STRIKES = 5;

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
  readonly modules = new Modules(this);
  readonly workload = new Workload(this);
  readonly utilization = new Utilization();
  readonly #reports = new Reports(this);
  readonly #ended = deferred();
  readonly #pings: (() => void)[] = [];
  #timer: NodeJS.Timeout | undefined;
  #taken = 0;
  #wasReady = false;
  #hung = false;
  /** Why it is going, if that was known before it went. */
  #death: Death | undefined;
  #fault: Error | undefined;
  #dismissal: 'retired' | 'killed' | undefined;

  constructor(
    readonly id: string,
    readonly pool: Pool,
  ) {
    const { isolation, concurrency, startTimeout, workerData, name } = pool.settings;
    this.link = new (isolation === 'thread' ? ThreadLink : ProcessLink)(pool.settings, this);
    const { idPrefix, serial } = pool.host;
    const settings: Settings = {
      idPrefix,
      serial,
      concurrency,
      startTimeout,
      ...(isolation === 'process' && { workerData }),
    };
    this.post(ToWorker.Configure, 0, 0, 0, pack(settings));
    this.#after(startTimeout, () =>
      this.destroy(
        new Error(
          `It was not ready within ${formatDuration(startTimeout)}. Raise pools.${name}.startTimeout.`,
        ),
      ),
    );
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
    return this.workload.held.size + this.modules.waiting;
  }

  accepts(attempt: Attempt, script: Script): boolean {
    if (this.state !== 'ready') return false;
    const { concurrency } = this.pool.settings;
    const canLoad = () => !script.resting && (concurrency > 1 || this.load === 0);
    return (
      this.workload.hasRoom(attempt, script, this.modules.waiting, concurrency) &&
      (this.modules.has(script) || canLoad())
    );
  }

  take(attempt: Attempt, script: Script): void {
    if (!this.modules.has(script)) return this.modules.load(script, attempt);
    this.workload.send(attempt, script);
    if (++this.#taken >= this.pool.settings.maxTasks || this.workload.lastSent >= LAST_TICKET)
      this.#wearOut();
  }

  /** The task that `attempt` was waiting for has loaded. */
  proceed(attempt: Attempt, script: Script): void {
    if (!attempt.live) return;
    if (this.state !== 'ready' || this.workload.recalling || this.lane?.hasMoreUrgent(attempt))
      return this.giveBack(attempt);
    this.take(attempt, script);
    this.link.writer.flush();
  }

  /** Returns an attempt that never started here to its queue. `sent`: its input has left the host. */
  giveBack(attempt: Attempt, sent = false): void {
    if (sent) this.#taken--;
    if (!attempt.live) return attempt.gone();
    const fault = this.#fault;
    if (sent && isMoved(attempt.job.packed)) {
      const cause = new Error('Its input had been transferred there, so it cannot move to another worker.');
      attempt.fail(
        'crashed',
        crashed(attempt.name, this.#death ?? { reason: 'uncaught', cause }, this.#scene),
        true,
      );
    } else if (fault && this.workload.lastStarted === 0 && ++attempt.strikes >= MOST_STRIKES) {
      attempt.fail('crashed', noWorker(attempt.name, this.pool.name, fault));
    } else this.pool.requeue(attempt);
  }

  post(kind: ToWorker, ticket = 0, a = 0, b = 0, body: Packed = ''): void {
    if (!this.alive) return;
    this.link.writer.write(kind, ticket, a, b, body);
    this.link.writer.flush();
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
    if (this.workload.killer.active) this.workload.killer.review();
    if (this.state === 'retiring' && this.load === 0) this.#close();
    this.lane?.wake();
  }

  /** Gives it no more work, and ends it once it is free. One that is `hung` is not asked to tear down. */
  retire({ hung = false, fault }: { hung?: boolean; fault?: Error } = {}): void {
    this.#hung ||= hung;
    this.#fault ??= fault;
    if (this.state === 'starting') return this.destroy(fault);
    if (this.state !== 'ready' && this.state !== 'retiring') return;
    this.#wearOut();
    this.workload.recall(fault !== undefined);
    this.changed();
  }

  /** Kills it. `fault` says what was wrong with it, if that was not an attempt that would not stop. */
  destroy(fault?: Error): void {
    if (!this.alive) return;
    this.#fault ??= fault;
    this.#dismissal ??= this.state === 'starting' && !fault ? 'retired' : 'killed';
    this.#die({ reason: 'bystander' }, 0);
    this.link.kill();
  }

  /** It has said that it is exiting. `culprit` is the ticket to blame, or 0. */
  exiting(exitCode: number, culprit: number): void {
    if (!this.alive || this.state === 'closing') return;
    this.#die({ reason: 'exit', exitCode }, culprit);
  }

  /** Task code threw where nothing could catch it. `culprit` is the ticket to blame, or 0. */
  uncaught(cause: Error, culprit: number): void {
    this.#death ??= { reason: 'uncaught', cause };
    this.retire({ fault: cause });
    for (const attempt of this.#running()) {
      if (culprit === 0 || attempt.ticket === culprit) {
        attempt.stop('crashed', crashed(attempt.name, { reason: 'uncaught', cause }, this.#scene), 0);
      }
    }
  }

  frame(frame: Frame): void {
    this.#reports.handle(frame);
  }

  drained(): void {
    this.workload.drained();
    this.changed();
  }

  recalled(first: number): void {
    this.workload.recalled(first);
  }

  exited(observed: Death): void {
    const unexpected = this.alive && this.state !== 'closing';
    const death = unexpected ? observed : (this.#death ?? observed);
    if (unexpected) this.#die((this.#death = observed), 0);
    this.state = 'dead';
    clearTimeout(this.#timer);
    this.#blame(this.#dismissal ? { reason: 'bystander' } : death, 0);
    for (const attempt of this.workload.held.values()) {
      const started = this.workload.hasStarted(attempt);
      this.workload.release(attempt);
      if (started) attempt.gone();
      else this.giveBack(attempt, true);
    }
    this.#reports.close();

    const failedToStart = !this.#wasReady && this.#fault !== undefined;
    const dismissed = death.reason === 'uncaught' ? undefined : this.#dismissal;
    const reason = failedToStart
      ? 'start_failed'
      : (dismissed ?? (death.reason === 'bystander' ? 'killed' : death.reason));
    const { exitCode, signal } = dismissed ? ({} as Partial<Death>) : death;
    this.pool.exited(this, { reason, exitCode, signal, error: this.#fault });
    this.#ended.resolve();
  }

  get #scene(): Scene {
    const { name, isolation, memoryMb } = this.pool.settings;
    return {
      worker: `${isolation} ${isolation === 'thread' ? this.link.threadId : this.link.pid}`,
      pool: name,
      memoryMb,
    };
  }

  /** The attempts whose bodies have begun, children in their parents' worker aside: those go with their parents. */
  #running(): Attempt[] {
    return [...this.workload.held.values()].filter(
      (attempt) => attempt.ticket > 0 && this.workload.hasStarted(attempt),
    );
  }

  #blame(death: Death, culprit: number): void {
    for (const attempt of this.#running()) {
      const fate: Death = culprit === 0 || attempt.ticket === culprit ? death : { reason: 'bystander' };
      if (attempt.live) attempt.stop('crashed', crashed(attempt.name, fate, this.#scene), Infinity);
    }
  }

  /** Answers the callers and makes way for a replacement now. The attempts are gone only when it has exited. */
  #die(death: Death, culprit: number): void {
    const killed = death.reason === 'bystander';
    // It died of what it was loading, unless something else was going on.
    const ofLoading =
      !killed && death.signal !== 'SIGKILL' && death.signal !== 'SIGTERM' && this.#running().length === 0;
    const booting = this.state === 'starting';
    this.#death ??= death;
    if (!killed)
      this.#fault ??= new Error(
        describeDeath(death, this.#scene).replace(/^./, (c) => c.toUpperCase()),
        { cause: death.cause },
      );
    this.state = 'dying';
    this.pool.dismiss(this);
    if (booting && this.#fault) this.pool.bootFailed(this.#fault, death.reason === 'signal');
    this.workload.recall(true);
    this.modules.lose(
      ofLoading || (death.reason === 'memory' && this.#running().length === 0) ? this.#fault : undefined,
    );
    this.#blame(death, culprit);
    this.#after(STUCK_MS, () => {
      // An exit handler may be what holds it up.
      this.link.kill();
      this.#after(killed ? 0 : STUCK_MS, () => this.#stick());
    });
  }

  #stick(): void {
    this.state = 'stuck';
    for (const attempt of this.workload.held.values()) attempt.abandon();
    this.#ended.resolve();
  }

  #wearOut(): void {
    this.state = 'retiring';
    // A shared worker may take long to empty, and its lane cannot wait for that.
    if (this.pool.settings.concurrency > 1) this.pool.dismiss(this);
  }

  #close(): void {
    if (this.#hung || this.modules.busy) return this.destroy();
    this.state = 'closing';
    this.#dismissal = 'retired';
    this.pool.dismiss(this);
    this.post(ToWorker.Close);
    this.#after(TEARDOWN_MS, () =>
      this.destroy(new Error(`Its teardown took more than ${formatDuration(TEARDOWN_MS)}.`)),
    );
  }

  #watchIdleness(): void {
    const { idleTimeout } = this.pool.settings;
    const idleFor = this.load > 0 ? 0 : now() - this.utilization.since;
    if (idleFor > idleTimeout && this.pool.canSpare(this)) return this.retire();
    this.#after(Math.max(idleFor < idleTimeout ? idleTimeout - idleFor : idleTimeout, 50), () =>
      this.#watchIdleness(),
    );
  }

  /** The one timer of its present state. It lets I/O go first, in case it was the host that was held up. */
  #after(ms: number, callback: () => void): void {
    clearTimeout(this.#timer);
    const { state } = this;
    const timer = startTimer(ms, () =>
      setImmediate(() => this.#timer === timer && this.state === state && callback()),
    );
    this.#timer = timer?.unref();
  }
}
