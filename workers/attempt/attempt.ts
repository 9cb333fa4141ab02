import type { Span } from '@opentelemetry/api';
import { afterPendingIo, now, startTimer } from '../../supervisor/base/clock.js';
import type { Uplink } from '../context/context.js';
import type { FailureStatus, Place, Status } from '../task/execution.js';
import { timedOut } from '../task/errors.js';
import type { Ranked } from '../util/priority-queue.js';
import type { QueuedBytes } from './queued-bytes.js';
import { Ending } from './runner.js';
import type { SpanRef } from '../util/spans.js';
import type { Definition } from '../task/definition.js';
import type { ChildRequest } from '../wire/protocol.js';
import type { Control, Observer } from '../context/dispatch.js';
import type { Crossing, Packed } from '../values/values.js';

/** A call, as its attempts and their executors see it. */
export interface Job extends Uplink {
  readonly task: Definition;
  /** Its position in the order of submission. */
  readonly number: number;
  /** How many of its ancestors hold a worker. */
  readonly level: number;
  readonly policy: { readonly timeout: number; readonly grace: number; readonly priority: number };
  /** As the caller gave it, for an executor that shares references. */
  readonly input: unknown;
  /** A snapshot, for an executor that has a `crossing`. */
  readonly packed: Packed;
  /** Whether a worker can work out everything about it from its number. */
  readonly plain: boolean;
  /** What the attempt's own spans go under. */
  readonly span: SpanRef | null;
  /** The attempt's span, until it ends. */
  readonly openSpan: Span | undefined;

  /** Calls `work` in the caller's asynchronous context, under the attempt's span. */
  enter(work: () => void): void;
  /** Takes on a child that this job's worker asks for. `local` runs it in that worker. */
  submitFromWorker(request: ChildRequest, input: unknown, observer: Observer, local: Executor): Control;

  /** Stops the job if its deadline has passed. Call it before handing an attempt to a worker. */
  checkDeadline(): void;
  attemptStarted(attempt: Attempt): void;
  /** Called once. `final` marks a failure that no retry could mend. */
  attemptEnded(attempt: Attempt, status: Status, value: unknown, final: boolean): void;
  /** Called once, after `attemptEnded`, unless the attempt is abandoned and never stops. */
  attemptGone(attempt: Attempt): void;
  /** It has outlived its grace and cannot be killed. */
  attemptAbandoned(attempt: Attempt): void;
}

/** Somewhere that attempts can run. */
export interface Executor {
  readonly isolation: Place;
  /** How values get there; undefined if they are shared. */
  readonly crossing: Crossing | undefined;
  /** The heap that a result from there may take. */
  readonly maxResultMb?: number;
  /** Sets `attempt.placement`, and reports to the attempt from then on. May fail it at once. */
  submit(attempt: Attempt): void;
  /** How many calls of `task` would keep it busy, and not overfill it with inputs of this many `bytes`. */
  width(task: Definition, bytes: number): number;
  /** Throws if `handle.send()` cannot reach it. */
  checkSend?(task: string): void;
}

/** Whatever holds an attempt now: a queue, a worker, this thread. */
export interface Placement {
  /** Withdraws it, or signals it if it has started. Call `attempt.gone()` once it has stopped. */
  abort(attempt: Attempt, reason: Error): void;
  /** Its grace has passed. Call `attempt.gone()` once it is dead, or `attempt.abandon()`. */
  kill(attempt: Attempt): void;
}

const LONGEST_CROSSING_MS = 30_000;

const STATUS = {
  [Ending.Returned]: 'ok',
  [Ending.Threw]: 'error',
  [Ending.BadInput]: 'rejected',
  [Ending.BadOutput]: 'error',
  [Ending.Unloadable]: 'crashed',
} as const;

/**
 * One try at running a job, in any place. Only this class knows of timeouts, grace and killing.
 *
 *     waiting → running → gone
 *        └─────────┴→ stopping → (abandoned) → gone
 *
 * The job hears the verdict when the attempt leaves `waiting` or `running`: the first reason wins.
 */
export class Attempt implements Ranked {
  state: 'waiting' | 'running' | 'stopping' | 'abandoned' | 'gone' = 'waiting';
  placement: Placement | undefined;
  /** NaN until the body starts. */
  startedAt = NaN;
  /** NaN unless the body ended by itself. */
  runMs = NaN;
  /** Its number with the worker that holds it. */
  ticket = 0;
  /** How many workers it has waited on in vain. */
  strikes = 0;
  failed = false;
  heapIndex = -1;
  readonly priority: number;
  readonly order: number;
  /** Of its input. */
  readonly bytes: number;
  #countedIn: QueuedBytes | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(readonly job: Job) {
    this.priority = job.policy.priority;
    this.order = job.number;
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
    return this.job.task.address.name;
  }

  /** Its input counts towards `queue` until it starts or ends. */
  countIn(queue: QueuedBytes): void {
    queue.add(this.bytes);
    this.#countedIn = queue;
  }

  /** The body began at time `at`. Call `watch` unless it has finished by the time you hand back control. */
  started(at: number): void {
    if (this.state !== 'waiting') return;
    this.#uncount();
    this.state = 'running';
    this.startedAt = at;
    this.job.attemptStarted(this);
  }

  /** Sets the timer for the timeout. A short task has ended before anyone asks, and never needs one. */
  watch(): void {
    const { timeout } = this.job.policy;
    if (this.state === 'running' && !this.#timer && timeout !== Infinity)
      this.#timeOutIn(this.startedAt + timeout - now());
  }

  /** The body ended after `runMs`, and its result is on its way. */
  finishing(runMs: number): void {
    this.runMs = runMs;
  }

  /** The body ended by itself after `runMs`. */
  finished(ending: Ending, value: unknown, runMs: number): void {
    if (!this.live) return this.gone();
    const { timeout } = this.job.policy;
    this.runMs = runMs;
    // A body that blocked the timer, or outran it, is late all the same.
    if (runMs > timeout) this.#end('timeout', timedOut(this.name, 'timeout', timeout), false);
    else this.#end(STATUS[ending], value, ending > Ending.Threw);
    this.gone();
  }

  /** It could not run, or its worker has died. */
  fail(status: FailureStatus, error: Error, final = status === 'rejected'): void {
    if (this.live) this.#end(status, error, final);
    this.gone();
  }

  /** Answers the job at once, then signals the work, waits out the grace and kills it. */
  stop(status: FailureStatus, error: Error, grace = this.job.policy.grace): void {
    if (!this.live) return;
    this.#end(status, error, false);
    this.placement?.abort(this, error);
    this.hasten(grace);
  }

  /** Gives an attempt that is stopping only `grace` more before it is killed. */
  hasten(grace: number): void {
    if (this.state !== 'stopping') return;
    clearTimeout(this.#timer);
    this.#timer = startTimer(grace, () => this.placement?.kill(this));
  }

  abandon(): void {
    if (this.state !== 'stopping') return;
    this.state = 'abandoned';
    clearTimeout(this.#timer);
    this.job.attemptAbandoned(this);
  }

  /** None of its code is running any more. */
  gone(): void {
    if (this.state === 'gone') return;
    this.state = 'gone';
    this.placement = undefined;
    if (this.#timer) clearTimeout(this.#timer);
    this.job.attemptGone(this);
  }

  #timeOutIn(ms: number): void {
    const expire = (): void => {
      if (this.arriving) this.#timeOutIn(100);
      else if (this.live) this.stop('timeout', timedOut(this.name, 'timeout', this.job.policy.timeout));
    };
    this.#timer = startTimer(ms, () => afterPendingIo(expire));
  }

  /** Stops it if it is past its timeout. For a body on this thread, which may be keeping the timer from its turn. */
  checkTimeout(): void {
    const { timeout } = this.job.policy;
    if (this.live && now() - this.startedAt > timeout)
      this.stop('timeout', timedOut(this.name, 'timeout', timeout));
  }

  #uncount(): void {
    this.#countedIn?.remove(this.bytes);
    this.#countedIn = undefined;
  }

  #end(status: Status, value: unknown, final: boolean): void {
    this.#uncount();
    this.state = 'stopping';
    this.failed = status !== 'ok';
    this.job.attemptEnded(this, status, value, final);
  }
}
