import { afterPendingIo, now, startTimer } from '../../supervisor/base/clock.js';
import type { Timer } from '../../supervisor/base/timers.js';
import type { Control, Observer } from '../context/dispatch.js';
import type { WaitNotice } from '../streams/waits.js';
import type { Definition } from '../task/definition.js';
import { stalled, timedOut } from '../task/errors.js';
import type { FailureStatus, Seat, Status } from '../task/execution.js';
import type { CallPolicy } from '../task/policy.js';
import type { Whereabouts } from '../task/whereabouts.js';
import type { Keyed } from '../util/fair-queue.js';
import type { SpanRef } from '../util/spans.js';
import { ANSWER_MS, Inquiry } from './inquiry.js';
import type { Job } from './job.js';
import { Pauses, type Ping } from './pauses.js';
import type { QueuedBytes } from './queued-bytes.js';
import { Ending } from './runner.js';
import { SlowAlarm } from './slow-alarm.js';

/** The call that an attempt is for. Only the attempt holds this side of it. */
export interface AttemptListener {
  attemptStarted(attempt: Attempt): void;
  /** It has run for its `slowAfter`. Called at most once, before `attemptEnded`. */
  attemptSlow(attempt: Attempt, found: Whereabouts | undefined): void;
  /** Called once. `final` marks a failure that no retry could mend. A timeout's `inquiry` may still be open. */
  attemptEnded(attempt: Attempt, status: Status, value: unknown, final: boolean): void;
  /** Called once, after `attemptEnded`, unless the attempt is abandoned and never stops. */
  attemptGone(attempt: Attempt): void;
  /** It has outlived its grace and cannot be killed. */
  attemptAbandoned(attempt: Attempt): void;
  attemptSpawned(child: WorkerChild, task: Definition, input: unknown, options: CallPolicy): Control;
}

/** A child that an attempt in a worker has asked for, as that worker's host side knows it. */
export interface WorkerChild extends Observer {
  /** Its position among the attempt's children, from 1. */
  readonly index: number;
  /** The worker has found it simple, and has sent no input. */
  readonly stays: boolean;
  /** Why its input did not come. That matters only if it is placed elsewhere. */
  readonly unpackable: Error | undefined;
  /** The span that it was called under. */
  readonly span: SpanRef | null;
  /** Runs an attempt of it in its parent's worker. */
  runLocally(attempt: Attempt): void;
}

/** Whatever holds an attempt now: a queue, a worker, this thread. */
export interface Placement {
  /** Set if it is a worker. */
  readonly seat?: Seat | undefined;
  /** Set if the attempt has a worker to itself, whose silence is then its own. */
  readonly ping?: Ping | undefined;
  /** Whether the host has yet to read some of what the worker has said, or is making it wait. */
  readonly behind?: boolean;
  /** Has the worker interrupted, to see where the attempt is. Undefined if there is nothing of it to see. */
  look?(attempt: Attempt): Promise<Whereabouts> | undefined;
  /** Withdraws it, or signals it if it has started. Call `attempt.gone()` once it has stopped. */
  abort(attempt: Attempt, reason: Error): void;
  /** Its grace has passed. Call `attempt.gone()` once it is dead, or `attempt.abandon()`. */
  kill(attempt: Attempt): void;
}

/** Where an attempt waits for a worker, and where it returns if that worker does not start it. */
export interface AttemptQueue extends Placement {
  push(attempt: Attempt): void;
  /** Takes it out, and says whether it was there. */
  withdraw?(attempt: Attempt): boolean;
}

const LONGEST_CROSSING_MS = 30_000;
/** A stream that has just been heard from has this long to say that it was kept waiting. */
const WORD_MS = 50;
/** With less grace than this, a worker would be dead before it had answered. It is asked this long before its kill. */
const LEAD_MS = 30;

const STATUS = {
  [Ending.Returned]: 'ok',
  [Ending.Threw]: 'error',
  [Ending.BadInput]: 'rejected',
  [Ending.BadOutput]: 'error',
  [Ending.Unloadable]: 'crashed',
  [Ending.Left]: 'cancelled',
} as const;

/**
 * One try at running a job, in any place. Only this class knows of timeouts, grace and killing.
 *
 *     waiting → running → gone
 *        └─────────┴→ stopping → (abandoned) → gone
 *
 * The listener hears the verdict when the attempt leaves `waiting` or `running`: the first reason wins.
 */
export class Attempt implements Keyed {
  state: 'waiting' | 'running' | 'stopping' | 'abandoned' | 'gone' = 'waiting';
  /** NaN until the body starts. */
  startedAt = NaN;
  /** NaN unless the body ended by itself. */
  runMs = NaN;
  /** Its number with the worker that holds it. */
  ticket = 0;
  heapIndex = -1;
  /** The worker that holds it, or last did. */
  seat: Seat | undefined = undefined;
  /** Where it was when it ran out of time. */
  inquiry: Inquiry | undefined = undefined;
  /** Why it was stopped. */
  reason: Error | undefined = undefined;
  readonly priority: number;
  readonly order: number;
  readonly key: string | undefined;
  /** Of its input. */
  readonly bytes: number;
  readonly #listener: AttemptListener;
  #placement: Placement | undefined;
  #queue: AttemptQueue | undefined;
  #strikes = 0;
  #countedIn: QueuedBytes | undefined;
  #timer: Timer | undefined;
  #leadTimer: Timer | undefined;
  #slowAlarm: SlowAlarm | undefined;
  #pauses: Pauses | undefined;

  constructor(
    readonly job: Job,
    listener: AttemptListener,
  ) {
    this.#listener = listener;
    this.priority = job.policy.priority;
    this.order = job.number;
    this.key = job.key;
    this.bytes = job.packed.size;
  }

  /** Whether its verdict is still open. */
  get live(): boolean {
    return this.state === 'waiting' || this.state === 'running';
  }

  /** Whether its result is crossing. That is not the body's time, unless the worker has frozen halfway. */
  get arriving(): boolean {
    return this.state === 'running' && now() < this.startedAt + this.runMs + LONGEST_CROSSING_MS;
  }

  get name(): string {
    return this.job.name;
  }

  /** Whether it is a child in its parent's worker. Those have negative tickets. */
  get local(): boolean {
    return this.ticket < 0;
  }

  /** `placement` holds it from now on. */
  place(placement: Placement, ticket = 0): void {
    this.#placement = placement;
    this.ticket = ticket;
    this.seat = placement.seat;
  }

  /** Puts it in `queue`, which is also where `requeue` returns it. */
  enqueue(queue: AttemptQueue): void {
    this.place((this.#queue = queue));
    queue.push(this);
  }

  requeue(): void {
    this.enqueue(this.#queue!);
  }

  /** It belongs in `queue` from now on, and goes there at once unless a worker has it. */
  moveTo(queue: AttemptQueue): void {
    if (this.#queue?.withdraw?.(this)) this.enqueue(queue);
    else this.#queue = queue;
  }

  /** A worker that it waited on has failed. Returns how many have. */
  strike(): number {
    return ++this.#strikes;
  }

  /** Makes a call of a child that its body has asked for from a worker. */
  spawn(child: WorkerChild, task: Definition, input: unknown, options: CallPolicy): Control {
    return this.#listener.attemptSpawned(child, task, input, options);
  }

  /** Its input counts towards `queue` until it starts or ends. */
  countIn(queue: QueuedBytes): void {
    if (!this.#countedIn) queue.add(this.bytes);
    this.#countedIn = queue;
  }

  /** The body began at time `at`. Call `watch` unless it has finished by the time you hand back control. */
  started(at: number): void {
    if (this.state !== 'waiting') return;
    this.#uncount();
    this.state = 'running';
    this.startedAt = at;
    // A look while it waited says nothing of its own code.
    this.inquiry = undefined;
    this.#listener.attemptStarted(this);
  }

  /** On this thread, listeners of its start run before its body does, and their time is not the body's. */
  restartClock(): number {
    return (this.startedAt = now());
  }

  /** Sets its timers. A short task has ended before anyone asks, and never needs any. */
  watch(): void {
    if (this.state !== 'running') return;
    const { grace, slowAfter } = this.job.policy;
    if (!this.#slowAlarm && slowAfter !== Infinity) this.#alarm().set(() => this.#look());
    if (this.#pauses?.paused) return;
    const timeout = this.#allowedMs;
    if (!this.#timer && timeout !== Infinity) this.#timeOutIn(this.startedAt + timeout - now());
    if (this.#leadTimer || grace >= LEAD_MS || !this.#placement?.look) return;
    const allowed = Math.min(timeout, this.job.dueAt - this.startedAt);
    const lookAt = this.startedAt + allowed - Math.min(LEAD_MS - grace, allowed / 2);
    this.#leadTimer = startTimer(lookAt - now(), () => this.lookAhead());
  }

  /** Its body has begun or ended a wait for one of its streams. Its timeout does not run meanwhile. */
  waited({ on, at, briefMs }: WaitNotice): void {
    if (this.state !== 'running') return;
    const { stallTimeout } = this.job.policy;
    const pauses = (this.#pauses ??= new Pauses());
    pauses.end(at, briefMs);
    const leftMs = this.startedAt + this.#allowedMs - at;
    if (leftMs < 0) return this.timeOut();
    this.#timer?.close();
    this.#leadTimer?.close();
    this.#timer = this.#leadTimer = this.inquiry = undefined;
    if (!on && leftMs !== Infinity) this.#timeOutIn(Math.max(at + leftMs - now(), WORD_MS));
    if (!on) return this.watch();
    pauses.begin(at, stallTimeout, () => this.timeOut(stalled(this.name, on, stallTimeout)));
    const ping = this.#placement?.ping;
    if (ping && leftMs !== Infinity) pauses.watch(ping, leftMs, () => this.timeOut());
  }

  /** One of its items has come. */
  yielded(): void {
    (this.#pauses ??= new Pauses()).heardItem();
  }

  /** It is about to run out of time, and its worker will be killed too soon after that to be asked then. */
  lookAhead(): void {
    if (this.live) this.inquiry ??= this.#look();
  }

  /** It has failed in another way, which its caller will be told in a moment, so it can no longer time out. */
  unwatch(): void {
    this.#pauses?.end(now());
    this.#timer?.close();
  }

  /** The body ended after `runMs`, and its result is on its way. */
  finishing(runMs: number): void {
    this.runMs = runMs;
  }

  /** The body ended by itself after `runMs`. */
  finished(ending: Ending, value: unknown, runMs: number): void {
    if (!this.live) return this.gone(true);
    const { timeout } = this.job.policy;
    this.runMs = runMs;
    // A body that blocked the timer, or outran it, is late all the same.
    if (runMs > this.#allowedMs) this.#end('timeout', timedOut(this.name, 'timeout', timeout), false);
    else this.#end(STATUS[ending], value, ending > Ending.Threw);
    this.gone(true);
  }

  /** It could not run, or its worker has died. */
  fail(status: FailureStatus, error: Error, final = status === 'rejected'): void {
    if (this.live) this.#end(status, error, final);
    this.gone();
  }

  /**
   * Gives its verdict at once, then signals the work, waits out the grace and kills it. Users' listeners run in the
   * first step, while it is still where it was placed.
   */
  stop(status: FailureStatus, error: Error, grace = this.job.policy.grace): void {
    if (!this.live) return;
    this.reason = error;
    this.#end(status, error, false);
    this.#placement?.abort(this, error);
    this.hasten(grace);
  }

  /** Gives an attempt that is stopping only `grace` more before it is killed. */
  hasten(grace: number): void {
    if (this.state !== 'stopping') return;
    this.#timer?.close();
    this.#timer = startTimer(grace, () => this.#placement?.kill(this));
  }

  abandon(): void {
    if (this.state !== 'stopping') return;
    this.state = 'abandoned';
    this.#timer?.close();
    this.inquiry?.close();
    this.#listener.attemptAbandoned(this);
  }

  /** None of its code is running any more. It has `returned` if its body came to an end. */
  gone(returned = false): void {
    if (this.state === 'gone') return;
    this.state = 'gone';
    this.#placement = undefined;
    this.#timer?.close();
    this.inquiry?.ended(returned);
    this.#listener.attemptGone(this);
  }

  /** Stops it for `error`, by default its timeout, and asks where it is. The abort and the kill wait for no answer. */
  timeOut(error?: Error): void {
    if (!this.live) return;
    const { timeout, grace } = this.job.policy;
    // In this order, so that the question reaches the worker before the abort does.
    this.inquiry ??= this.#look() ?? (this.seat && this.state === 'running' ? new Inquiry() : undefined);
    this.inquiry?.listen();
    this.stop('timeout', error ?? timedOut(this.name, 'timeout', timeout));
    // Only now, as listeners may have held this thread up. A node counts the grace by itself.
    this.inquiry?.closeIn(this.#placement?.look ? Math.min(grace, ANSWER_MS) : ANSWER_MS);
  }

  /** Stops it if it is past its timeout. For a body on this thread, which may be keeping the timer from its turn. */
  checkTimeout(): void {
    if (!this.#pauses?.paused && now() - this.startedAt > this.#allowedMs) this.timeOut();
  }

  /** How long after its start it times out, unless it pauses again. */
  get #allowedMs(): number {
    return this.job.policy.timeout + (this.#pauses?.ms ?? 0);
  }

  #timeOutIn(ms: number): void {
    const expire = (): void => {
      if (this.#timer !== timer) return;
      if (this.arriving) this.#timeOutIn(100);
      else if (this.#pauses?.mayBeUntold(this.#placement?.behind === true)) this.#timeOutIn(WORD_MS);
      else this.timeOut();
    };
    const timer = (this.#timer = startTimer(ms, () => afterPendingIo(expire)));
  }

  #look(): Inquiry | undefined {
    const look = this.#placement?.look?.(this);
    return look && new Inquiry(look);
  }

  #alarm(): SlowAlarm {
    const at = this.startedAt + this.job.policy.slowAfter;
    return (this.#slowAlarm ??= new SlowAlarm(at, (found) => this.#listener.attemptSlow(this, found)));
  }

  #uncount(): void {
    this.#countedIn?.remove(this.bytes);
    this.#countedIn = undefined;
  }

  #end(status: Status, value: unknown, final: boolean): void {
    this.#uncount();
    this.state = 'stopping';
    this.#leadTimer?.close();
    this.#pauses?.end(now());
    if (this.job.policy.slowAfter !== Infinity) this.#alarm().end(this.startedAt + this.runMs || now());
    this.#listener.attemptEnded(this, status, value, final);
  }
}
