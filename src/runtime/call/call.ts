import { now } from '../../../supervisor/base/clock.js';
import { Attempt, type AttemptListener, type WorkerChild } from '../../../workers/attempt/attempt.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import type { Job } from '../../../workers/attempt/job.js';
import type { Control, Observer } from '../../../workers/context/dispatch.js';
import { openInput } from '../../../workers/context/streamed.js';
import type { Definition } from '../../../workers/task/definition.js';
import { cancelled, timedOut, tooLateToStart } from '../../../workers/task/errors.js';
import type { Execution, FailureStatus, Outcome, Seat, Status } from '../../../workers/task/execution.js';
import type { CallPolicy } from '../../../workers/task/policy.js';
import type { Whereabouts } from '../../../workers/task/whereabouts.js';
import { cancelAll } from '../../../workers/util/cancel-all.js';
import { LinkedList } from '../../../workers/util/linked-list.js';
import { follow, unfollow } from '../../../workers/util/signals.js';
import { isTracing } from '../../../workers/util/spans.js';
import type { Source } from '../../../workers/values/streams.js';
import { NOTHING, Sealed } from '../../../workers/values/values.js';
import type { Claim, Floor, Limited } from '../admission/limiter/claim.js';
import type { Mishap } from '../observe/failures.js';
import type { Tally } from '../observe/stats.js';
import { amend, type Route, type Terms } from '../routing/route.js';
import type { Deadline, TimedCall } from './deadline.js';
import { CallEvidence } from './evidence.js';
import { familyOf, waitersOf } from './family.js';
import type { CallHost } from './host.js';
import { snapshotOf } from './input.js';
import { levelOfDescendant, liftOf, liftOfStream, type Lift } from './levels.js';
import { describerOf, executorOf, isTopLevel, mayWait, parentOf, type Origin } from './origin.js';
import { Position } from './position.js';
import { Retrier, type RetriedCall } from './retrier.js';
import { CallUplink, type UplinkedCall } from './uplink.js';

const SHED_MS = 250;

/**
 * One submitted task, wherever it was submitted and wherever it runs. It settles exactly once, and owns the
 * deadline, the retries and the children. It stays in its parent's list until all its code has stopped.
 */
export class Call implements Control, Limited, Job, AttemptListener, UplinkedCall, RetriedCall, TimedCall {
  state: 'queued' | 'running' | 'settled' = 'queued';
  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  input: unknown = undefined;
  packed = NOTHING;
  /** Those that have not settled, or whose code is still running. */
  children: LinkedList<Call> | undefined = undefined;
  /** How much of its code, and of its descendants', could not be stopped and is still running. */
  abandoned = 0;
  /** Where its latest attempt ran. */
  seat: Seat | undefined = undefined;
  claim: Claim | undefined = undefined;
  ownLift: Lift | undefined = undefined;
  readonly yields: boolean;
  readonly submittedAt = now();
  readonly brief: Position;
  readonly policy: Terms;
  readonly executor: Executor;
  readonly parent: Call | undefined;
  readonly #root: Call;
  readonly #tally: Tally;
  /** On a root: its descendants that have not settled. */
  #descendants = 0;
  /** How many stages have let it in or parked it. */
  #entered = 0;
  /** How many attempts have been made. */
  #made = 0;
  /** The latest attempt, until it is gone or abandoned. */
  #current: Attempt | undefined;
  /** Set while it is being stopped from outside, which no retry follows. It has a `reason` if its cancel is yet to come. */
  #doomed: boolean | { readonly reason: unknown } = false;
  #siblings: LinkedList<Call> | undefined;
  #signal: AbortSignal | undefined;
  #deadline: Deadline | undefined;
  #retrier: Retrier | undefined;
  #uplink: CallUplink | undefined;
  #keptEvidence: CallEvidence | undefined;
  /** Null once it has been released. */
  #onReleased: (() => void) | undefined | null;

  constructor(
    private readonly host: CallHost<Call>,
    readonly task: Definition,
    options: CallPolicy,
    private readonly observer: Observer,
    readonly route: Route,
    readonly origin: Origin<Call>,
    readonly key: string | undefined = undefined,
  ) {
    const parent = (this.parent = parentOf(origin));
    const { reported } = route.role;
    const number = origin.kind === 'shared' ? origin.number : host.nextNumber();
    if (origin.kind === 'broadcast') this.submittedAt = origin.madeAt;
    this.yields = options.yields === true;
    this.brief = new Position(host.audience, number, task, options, observer, origin, reported);
    this.policy = amend(route.terms, options);
    this.executor = executorOf(origin, route);
    this.#signal = options.signal;
    this.#root = parent ? parent.#root : this;
    this.#tally = reported ? host.stats.of(task.address.name) : host.stats.unseen;
    this.#tally.submitted(this.submittedAt);
    if (parent && reported) this.#root.#descendants++;
  }

  get id(): string {
    return this.brief.id;
  }

  get execution(): Execution {
    return this.brief.execution;
  }

  get name(): string {
    return this.origin.kind === 'method' ? this.origin.name : this.task.address.name;
  }

  get descendants(): number {
    return this.#root.#descendants;
  }

  /** Whether none of its code, or its children's, is running. */
  get quiet(): boolean {
    return !this.#current && !this.children?.first && !this.#uplink?.busy && !this.brief.record?.busy;
  }

  // Admission.

  begin(input: unknown): void {
    const verdict = this.brief.record?.begin(this);
    if (verdict) return this.settle(...verdict);
    const admitted = this.#passStages();
    if (this.state === 'settled') return;
    const usualMs = admitted && this.policy.deadline !== Infinity ? this.executor.foresee?.(this) : undefined;
    if (usualMs !== undefined) return this.#shedSoon(usualMs);
    if (this.#prepare(input, this.dueAt, this) && admitted) this.#try();
  }

  proceed(): void {
    if (this.state !== 'settled' && this.#passStages()) this.#try();
  }

  // Control.

  get width(): number {
    return this.executor.width(this.task, this.packed.size);
  }

  get output(): Source {
    return this.uplink.streams;
  }

  cancel(reason?: unknown): void {
    if (this.state !== 'settled') this.stop('cancelled', cancelled(this.name, reason));
  }

  condemn(reason: unknown): void {
    if (this.#doomed) return;
    this.#doomed = { reason };
    for (let child = this.children?.first; child; child = child.next) child.condemn(reason);
  }

  send(message: unknown, signal?: string): void {
    if (this.state !== 'settled') this.uplink.put(message, signal);
  }

  stop(status: FailureStatus, error: Error, grace?: number): void {
    // The timeout came first.
    this.#keptEvidence?.cutShort();
    this.#doomed ||= true;
    if (this.#current?.live) this.#current.stop(status, error, grace);
    else this.settle(status, error);
  }

  /** Like `stop`, for a call that has run out of time. `error` comes to say where it was. */
  timeOut(error: Error): void {
    this.#doomed ||= true;
    if (this.#current?.live) this.#current.timeOut(error);
    else if (!this.#keptEvidence?.awaited) this.settle('timeout', error);
  }

  /** Cuts short the grace of whatever is stopping, here and below. */
  hasten(): void {
    for (const child of this.children ?? []) child.hasten();
    this.#uplink?.hasten();
    this.#current?.hasten(0);
  }

  /** Its level has changed, so if it is waiting it has to change lanes. */
  relocate(): void {
    if (this.#current?.state === 'waiting') this.executor.relocate?.(this.#current);
  }

  lift({ level, lifts }: Floor): void {
    const by = level - this.level;
    if (by <= 0) return;
    this.ownLift = { by: by + (this.ownLift?.by ?? 0), count: Math.max(lifts + 1, this.ownLift?.count ?? 0) };
    for (const member of familyOf<Call>(this)) member.relocate();
  }

  waiters(): Call[] {
    return waitersOf<Call>(this);
  }

  /** The work that it shares has gone back to waiting, or has started again. */
  mirror(state: 'queued' | 'running'): void {
    if (this.state === 'settled' || this.state === state) return;
    if (state === 'running') this.#tally.started(undefined);
    else this.#tally.move(this.state, state);
    this.state = state;
  }

  /** Ends it as the work that it has shared has ended. */
  inherit({ status, value, error, attempts, worker, pool }: Outcome): void {
    if (this.state === 'settled') return;
    if (this.state === 'running') this.#tally.ran(now() - this.#current!.startedAt);
    this.#made = attempts;
    if (worker !== undefined) this.seat = { worker, pool: pool! };
    if (error) {
      this.brief.restoreClasses(error);
      this.#evidence.inherit(error);
    }
    this.brief.trace?.end(status, error);
    this.settle(status, error ?? value);
  }

  /** Calls back, perhaps at once, when it has settled and all its code has stopped or been abandoned. */
  whenReleased(callback: () => void): void {
    if (this.#onReleased === null) callback();
    else this.#onReleased = callback;
  }

  /** `value` is the error, unless the status is `'ok'`. */
  settle(status: Status, value: unknown): void {
    if (this.state === 'settled') return;
    if (typeof this.#doomed === 'object' && status !== 'cancelled')
      return this.settle('cancelled', cancelled(this.name, this.#doomed.reason));
    const { brief, host } = this;
    const { role, stages } = this.route;
    this.#tally.move(this.state, status);
    this.state = 'settled';
    if (this.parent && role.reported) this.#root.#descendants--;
    if (this.#signal) unfollow(this.#signal, this);
    if (this.#deadline) host.deadlines.remove(this.#deadline);
    this.#retrier?.cancel();
    this.#uplink?.closeOutput();

    const mishap = status === 'ok' ? undefined : this.#evidence.record(status, value as Error);
    const place = mishap ? mishap.place : this.seat;
    const durationMs = now() - this.submittedAt;
    // Otherwise the longest waits of all would be missing.
    if (status === 'timeout' && this.#made === 0) this.#tally.waitMs.add(durationMs);
    const outcome = brief.outcome(status, value, this.#made, durationMs, this.executor.isolation, place);
    for (let index = 0; index < this.#entered; index++) stages[index]!.settled?.(this, outcome);
    if (mishap && status !== 'cancelled' && role.reported) host.stats.callFailed(mishap);
    if (!brief.record) this.#tell(outcome);
    else brief.record.keep(outcome, status === 'cancelled' && this.#orphaned, this.#tell.bind(this));
  }

  // What executors see.

  get number(): number {
    return this.brief.number;
  }

  get level(): number {
    return (this.parent ? levelOfDescendant(this, this.host.reach) : this.route.level) + liftOf(this, 'by');
  }

  get lifts(): number {
    return liftOf(this, 'count');
  }

  get sticky(): boolean {
    return this.key !== undefined && this.task.policy.sticky === true;
  }

  get topLevel(): boolean {
    return isTopLevel(this.origin);
  }

  get resultFor(): Job['resultFor'] {
    return this.brief.resultFor;
  }

  get uplink(): CallUplink {
    return (this.#uplink ??= new CallUplink(this.brief, this.executor, this.host.reach, this));
  }

  get mayBeRetried(): boolean {
    const { retry } = this.policy;
    // An adopted call's retries are its owner's to know of.
    if (this.origin.kind === 'adopted' || (retry && this.brief.attempt < retry.attempts)) return true;
    return this.parent?.mayBeRetried ?? false;
  }

  get dueAt(): number {
    const { deadline } = this.policy;
    return deadline === Infinity ? Infinity : this.submittedAt + deadline - (this.brief.record?.spentMs ?? 0);
  }

  describe(): unknown {
    return this.#keptEvidence?.about;
  }

  stopIfDue(): void {
    if (typeof this.#doomed === 'object') this.cancel(this.#doomed.reason);
    else this.#deadline?.check();
  }

  shed(usualMs: number): void {
    this.brief.asCaller(() => this.stop('timeout', tooLateToStart(this.name, this.policy.deadline, usualMs)));
  }

  // What its deadline sees.

  get arriving(): boolean {
    return this.#current?.arriving ?? false;
  }

  expire(): void {
    const stop = (): void => this.timeOut(timedOut(this.name, 'deadline', this.policy.deadline));
    if (this.state !== 'settled') this.brief.asCaller(stop);
  }

  // What its attempts tell it.

  attemptStarted({ startedAt, seat }: Attempt): void {
    const { brief } = this;
    const waitMs = startedAt - this.submittedAt;
    this.state = 'running';
    this.seat = seat;
    if (this.claim) this.route.limiter!.started(this.claim);
    this.#tally.started(this.#made++ === 0 ? waitMs : undefined);
    brief.trace?.started(waitMs, seat);
    this.#siblings!.moveToFront(this);
    this.observer.started?.();
    if (brief.wants('task.start'))
      brief.announce({ type: 'task.start', attempt: brief.attempt, isolation: this.executor.isolation });
  }

  attemptSlow(attempt: Attempt, found: Whereabouts | undefined): void {
    this.#evidence.announceSlow(attempt, found);
  }

  attemptEnded(attempt: Attempt, status: Status, value: unknown, final: boolean): void {
    const { startedAt, runMs, inquiry } = attempt;
    const { deadline } = this.policy;
    if (this.claim) this.route.limiter!.ended(this.claim, attempt.seat !== undefined);
    if (startedAt + runMs >= this.dueAt)
      [status, value, final] = ['timeout', timedOut(this.name, 'deadline', deadline), true];
    if (this.state === 'running') this.#tally.ran(Number.isNaN(runMs) ? now() - startedAt : runMs);
    // A task that would not load has been tried. One whose input was refused has not.
    if (this.state === 'running' ? status === 'rejected' : status === 'crashed')
      this.#made += status === 'crashed' ? 1 : -1;
    const error = status === 'ok' ? undefined : (value as Error);
    if (error) this.brief.restoreClasses(error);
    if (status === 'crashed' || inquiry) this.seat = attempt.seat;
    const child = status === 'timeout' ? this.#evidence.unfinishedChild : undefined;
    this.#uplink?.attemptEnded(error);
    if (this.children?.first) this.#cancelChildren(error);
    if (status !== 'timeout') this.#conclude(status, value, final);
    else this.#evidence.explain(error!, attempt, child, this.#conclude.bind(this, status, error, final));
  }

  attemptGone(attempt: Attempt): void {
    if (this.#current === attempt) this.#current = undefined;
    this.stopped(attempt);
  }

  attemptAbandoned(attempt: Attempt): void {
    this.#current = undefined;
    this.abandon(attempt, true);
  }

  attemptSpawned(child: WorkerChild, task: Definition, input: unknown, options: CallPolicy): Control {
    const origin = { kind: 'worker-child', parent: this, child } as const;
    return this.brief.asCaller(() => this.host.open(task, input, options, child, origin));
  }

  willRetry(mishap: Mishap): void {
    if (this.#reportsRetries) this.host.stats.failures.attemptRetried(mishap);
  }

  retry(): void {
    this.seat = undefined;
    if (this.#reportsRetries) this.host.stats.of(this.task.address.name).retried();
    this.brief.nextAttempt();
    this.#uplink?.reset();
    this.#try();
  }

  // What its running code can reach.

  get attempt(): Attempt | undefined {
    return this.#current;
  }

  get mayWait(): boolean {
    return mayWait(this.#root.origin);
  }

  get actor(): string | undefined {
    const { origin } = this.#root;
    return origin.kind === 'resident' ? origin.actor : undefined;
  }

  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control {
    return this.host.open(task, input, options, observer, { kind: 'child', parent: this });
  }

  /** A body on this thread keeps the timers from their turn, so they are checked by hand, and its ancestors' too. */
  checkTimers(): void {
    if (this.executor.isolation !== 'inline') return;
    this.parent?.checkTimers();
    this.stopIfDue();
    this.#current?.checkTimeout();
  }

  /** `work` has outlived its grace and cannot be killed. If it is the task's `own` body, no retry follows. */
  abandon(work: object, own = false): void {
    this.host.live.abandon(work, this.name, this.brief);
    this.countAbandoned(1);
    if (own) this.#retrier?.giveUp();
    this.#review();
  }

  stopped(work: object): void {
    if (this.host.live.recover(work)) this.countAbandoned(-1);
    else this.#review();
  }

  /** Code that it waits for has been abandoned, or has stopped since. */
  countAbandoned(change: 1 | -1): void {
    this.abandoned += change;
    if (this.abandoned === 0 && this.#onReleased === null) this.#leaveStages();
    else if (change < 0 && this.state !== 'settled') this.#review();
    this.parent?.countAbandoned(change);
  }

  /** Whether it has passed them all. If not, it has been refused or parked. */
  #passStages(): boolean {
    const { stages } = this.route;
    while (this.#entered < stages.length) {
      const answer = stages[this.#entered]!.enter(this);
      if (typeof answer === 'object') this.settle('rejected', answer);
      else this.#entered++;
      if (answer !== true) return false;
    }
    return true;
  }

  /** Takes a snapshot of the input, and comes under its signal, its deadline and its parent. False if that settles it. */
  #prepare(input: unknown, dueAt: number, timed: TimedCall): boolean {
    const { host, parent, origin } = this;
    try {
      if (this.#signal?.aborted) this.cancel(this.#signal.reason);
      else if (this.#orphaned) this.cancel(`Its parent, "${parent!.name}", has ended.`);
      else if (this.route.executor) this.#takeInput(input);
    } catch (error) {
      this.settle('error', error);
    }
    if (this.state === 'settled') return false;
    this.#siblings = parent ? (parent.children ??= new LinkedList()) : host.live.listFor(origin);
    this.#siblings.append(this);
    if (this.#signal) follow(this.#signal, this);
    if (dueAt !== Infinity) this.#deadline = host.deadlines.add(dueAt, timed);
    if (isTracing()) this.brief.startTracing(this.executor.isolation, this.route.verdict.pool);
    return true;
  }

  /** It keeps no input. It is not answered at once, or a caller that tries again at once would never let the host rest. */
  #shedSoon(usualMs: number): void {
    const dueAt = Math.min(this.dueAt, this.submittedAt + SHED_MS);
    this.#prepare(undefined, dueAt, { arriving: false, expire: () => this.shed(usualMs) });
  }

  #takeInput(input: unknown): void {
    const packed = snapshotOf(input, this);
    if (packed) this.packed = packed;
    else input = this.input = input instanceof Sealed ? openInput(input.packed, this) : input;
    if (this.yields) this.ownLift = liftOfStream(this.packed);
    const describe = describerOf(this.task, this.origin);
    if (describe) this.#evidence.keepInput(describe, input, packed);
  }

  #try(): void {
    const { brief, executor, claim } = this;
    if (brief.record?.holdsBack()) return;
    const { limiter } = this.route;
    const attempt = (this.#current = new Attempt(this, this));
    brief.beginSpan();
    // A retry was given its place in the queue with the first attempt.
    const refusal =
      brief.attempt === 1 ? executor.refusal?.(attempt, claim && limiter!.holdsBack(claim)) : undefined;
    if (refusal) attempt.fail('rejected', refusal);
    else if (claim) limiter!.submit(claim, attempt);
    else executor.submit(attempt);
  }

  /** Settles it, or has it tried again. */
  #conclude(status: Status, value: unknown, final: boolean): void {
    const { brief } = this;
    const { retry } = this.policy;
    const error = status === 'ok' ? undefined : (value as Error);
    brief.trace?.end(status, error);
    const last = !error || final || this.#doomed !== false || !retry || brief.attempt >= retry.attempts;
    if (last || this.state === 'settled' || this.#uplink?.committed) return this.settle(status, value);

    this.#uplink?.closeOutput();
    this.#tally.move(this.state, 'queued');
    this.state = 'queued';
    const mishap = this.#evidence.record(status as FailureStatus, error);
    const retrier = (this.#retrier = new Retrier(this, brief, retry, mishap));
    brief.asCaller(() => retrier.consider());
  }

  #tell(outcome: Outcome): void {
    const { brief } = this;
    if (brief.record && outcome.error) brief.restoreClasses(outcome.error);
    if (outcome.error || brief.wants('task.end')) brief.announce({ type: 'task.end', outcome });
    this.observer.settled(outcome);
    this.#review();
  }

  /** Whether its parent's attempt is over, or about to be. */
  get #orphaned(): boolean {
    const { parent } = this;
    return parent !== undefined && (parent.#doomed !== false || !parent.#current?.live);
  }

  /** Shared work is counted as its callers, but they make no retries of their own. */
  get #reportsRetries(): boolean {
    return this.route.role.reported || this.origin.kind === 'shared';
  }

  get #evidence(): CallEvidence {
    return (this.#keptEvidence ??= new CallEvidence(this));
  }

  #cancelChildren(error: Error | undefined): void {
    const reason = error ?? new Error(`Its parent, "${this.name}", has returned.`);
    void cancelAll([...this.children!].reverse(), reason);
  }

  /** Something of it has stopped or settled. If that was the last, it may be retried, or let go of. */
  #review(): void {
    if (!this.quiet || this.#onReleased === null) return;
    if (this.state !== 'settled') {
      if (this.claim && this.abandoned === 0) this.route.limiter!.rest(this.claim);
      return this.#retrier?.proceed();
    }
    const siblings = this.#siblings;
    const onReleased = this.#onReleased;
    this.#onReleased = null;
    this.#siblings = this.input = this.#keptEvidence = undefined;
    this.packed.release();
    this.packed = NOTHING;
    siblings?.remove(this);
    if (this.abandoned === 0) this.#leaveStages();
    onReleased?.();
    if (!siblings) return;
    if (this.parent) this.parent.#review();
    else this.host.live.left(siblings);
  }

  #leaveStages(): void {
    for (let index = 0; index < this.#entered; index++) this.route.stages[index]!.released?.(this);
    this.#entered = 0;
  }
}
