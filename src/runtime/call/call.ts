import { now } from '../../../supervisor/base/clock.js';
import { Attempt, type Job } from '../../../workers/attempt/attempt.js';
import type { Control, Observer } from '../../../workers/context/dispatch.js';
import {
  NO_METADATA,
  type FailureStatus,
  type Outcome,
  type Status,
} from '../../../workers/task/execution.js';
import { cancelled } from '../../../workers/task/errors.js';
import type { CallPolicy } from '../../../workers/task/policy.js';
import { follow, unfollow } from '../../../workers/util/signals.js';
import { isTracing } from '../../../workers/util/spans.js';
import type { Definition } from '../../../workers/task/definition.js';
import { BY_THREAD_COPY, NOTHING, packAs, unseal } from '../../../workers/values/values.js';
import type { Breaker } from '../admission/breaker.js';
import { Deadline } from './deadline.js';
import { Inbox } from './inbox.js';
import { LinkedList } from '../../../workers/util/linked-list.js';
import { levelOf, type Origin } from './origin.js';
import { Retrier } from './retrier.js';
import type { Route } from '../routing/router.js';
import type { Runtime } from '../runtime.js';
import type { Tally } from '../observe/stats.js';
import { TaskNode } from './position.js';
import { Trace } from '../observe/tracing.js';

/**
 * One submitted task, wherever it was submitted and wherever it runs. It settles exactly once, and owns the
 * deadline, the retries and the children. It stays in its parent's list until all its code has stopped.
 */
export class Call extends TaskNode implements Job, Control {
  state: 'queued' | 'running' | 'settled' = 'queued';
  previous: Call | undefined;
  next: Call | undefined;
  input: unknown;
  packed = NOTHING;
  readonly level: number;
  readonly root: Call;
  readonly submittedAt = now();
  /** On a root: its descendants that have not settled. */
  descendants = 0;
  /** The attempts of it and of its descendants that could not be stopped and are still running. */
  abandoned = 0;
  /** The latest attempt, until it is gone or abandoned. */
  current: Attempt | undefined;
  breaker: Breaker | undefined;
  /** Called once it has settled and none of its code or its descendants' is running. */
  onReleased: (() => void) | undefined;
  readonly #tally: Tally;
  #siblings: LinkedList<Call> | undefined;
  #signal: AbortSignal | undefined;
  #deadline: Deadline | undefined;
  #retrier: Retrier | undefined;
  #inbox: Inbox | undefined;
  /** Set while it is being stopped from outside, which no retry follows. */
  #doomed = false;
  /** How many attempts have been made. */
  #made = 0;

  constructor(
    runtime: Runtime,
    task: Definition,
    options: CallPolicy,
    observer: Observer,
    readonly route: Route,
    readonly origin: Origin | undefined,
  ) {
    super(runtime, task, options.metadata, observer, origin);
    const { parent } = this;
    this.level = levelOf(origin, task);
    this.root = parent?.root ?? this;
    this.#signal = options.signal;
    this.#tally = task.traits.hidden ? runtime.stats.unseen : runtime.stats.of(this.name);
    this.#tally.counts.queued++;
    if (parent && !task.traits.hidden) this.root.descendants++;
  }

  /** Takes a snapshot of the input and makes the first attempt. */
  begin(input: unknown): void {
    const { route, origin, parent } = this;
    if (this.#signal?.aborted) return this.cancel(this.#signal.reason);
    if (parent && !parent.current?.live) return this.cancel(`Its parent, "${parent.name}", has ended.`);
    const { crossing } = route.executor;
    try {
      if (route.executor === origin?.local) this.input = undefined;
      else if (origin?.unpackable) throw origin.unpackable;
      else if (!crossing) this.input = unseal(input);
      else
        this.packed = packAs(
          this.name,
          'input',
          input,
          crossing.move && route.retry ? BY_THREAD_COPY : crossing,
        );
    } catch (error) {
      return this.settle('error', error);
    }

    this.#siblings = parent ? (parent.children ??= new LinkedList()) : this.runtime.live.listFor(this);
    this.#siblings.append(this);
    if (this.#signal) follow(this.#signal, this);
    if (route.deadline !== Infinity) this.#deadline = new Deadline(this);
    if (isTracing()) this.trace = new Trace(origin?.span, parent?.trace);
    this.tryOnce();
  }

  tryOnce(): void {
    this.births = 0;
    this.trace?.begin(this);
    this.route.executor.submit((this.current = new Attempt(this)));
  }

  cancel(reason?: unknown): void {
    if (this.state !== 'settled') this.stop('cancelled', cancelled(this.name, reason));
  }

  stop(status: FailureStatus, error: Error, grace?: number): void {
    this.#doomed = true;
    if (this.current?.live) this.current.stop(status, error, grace);
    else this.settle(status, error);
  }

  /** Cuts short the grace of whatever is stopping, here and below. */
  hasten(): void {
    for (const child of this.children ?? []) child.hasten();
    this.current?.hasten(0);
  }

  send(message: unknown): void {
    if (this.state !== 'settled') (this.#inbox ??= new Inbox(this.name, this.route.executor)).put(message);
  }

  receive(): Promise<unknown> {
    return (this.#inbox ??= new Inbox(this.name, this.route.executor)).take();
  }

  /** `value` is the error, unless the status is `'ok'`. */
  settle(status: Status, value: unknown): void {
    if (this.state === 'settled') return;
    const { counts } = this.#tally;
    counts[this.state]--;
    counts[status]++;
    this.state = 'settled';
    if (this.parent && !this.task.traits.hidden) this.root.descendants--;
    if (this.#signal) unfollow(this.#signal, this);
    this.#deadline?.cancel();
    this.#retrier?.cancel();

    const outcome = this.#outcome(status, value);
    this.breaker?.record(this, outcome);
    if (status !== 'ok' && !this.task.traits.hidden) this.runtime.stats.failed(this.execution, outcome);
    if (status !== 'ok' || this.wants('task.end')) this.announce({ type: 'task.end', outcome });
    this.observer.settled(outcome);
    this.#review();
  }

  // What attempts and executors see.

  get policy(): Route {
    return this.route;
  }

  get width(): number {
    return this.route.executor.width(this.task, this.packed.size);
  }

  get plain(): boolean {
    return !this.origin && this.attempt === 1 && this.metadata === NO_METADATA && !this.trace;
  }

  /** Whether the classifier could send it to a thread. */
  get movable(): boolean {
    return this.task.address.module !== undefined && !this.route.pinned;
  }

  /** Whether none of its code, or its children's, is running. */
  get quiet(): boolean {
    return !this.current && !this.children?.first;
  }

  checkDeadline(): void {
    this.#deadline?.check();
  }

  /** A body on this thread keeps the timers from their turn, so they are checked by hand, and its ancestors' too. */
  abortPending(): boolean {
    if (this.route.executor.isolation !== 'inline') return false;
    this.parent?.abortPending();
    this.checkDeadline();
    this.current?.checkTimeout();
    return false;
  }

  attemptStarted({ startedAt }: Attempt): void {
    const waitMs = startedAt - this.submittedAt;
    const { counts } = this.#tally;
    this.state = 'running';
    counts.queued--;
    counts.running++;
    if (this.#made++ === 0) this.#tally.waitMs.add(waitMs);
    this.trace?.started(waitMs);
    this.#siblings!.moveToFront(this);
    this.observer.started?.();
    if (this.wants('task.start'))
      this.announce({ type: 'task.start', attempt: this.attempt, isolation: this.route.executor.isolation });
  }

  attemptEnded({ startedAt, runMs }: Attempt, status: Status, value: unknown, final: boolean): void {
    if (this.#deadline?.isPassedAt(startedAt + runMs))
      [status, value, final] = ['timeout', this.#deadline.error, true];
    if (this.state === 'running') this.#tally.runMs.add(Number.isNaN(runMs) ? now() - startedAt : runMs);
    // A task that would not load has been tried. One whose input was refused has not.
    if (this.state === 'running' ? status === 'rejected' : status === 'crashed')
      this.#made += status === 'crashed' ? 1 : -1;
    const error = status === 'ok' ? undefined : (value as Error);
    if (error) this.restoreClasses(error);
    const { retry } = this.route;
    const last = !error || final || this.#doomed || !retry || this.attempt >= retry.attempts;
    this.#inbox?.dropReaders();
    if (this.children?.first) this.#cancelChildren(error);
    this.trace?.end(status, error);
    if (last || this.state === 'settled') return this.settle(status, value);

    const { counts } = this.#tally;
    counts[this.state]--;
    counts[(this.state = 'queued')]++;
    this.#retrier = new Retrier(this, retry, status as FailureStatus, error, () => counts.retried++);
    this.caller.runInAsyncScope(() => this.#retrier!.consider());
  }

  attemptGone(attempt: Attempt): void {
    if (this.runtime.live.recover(attempt)) return this.#countAbandoned(-1);
    this.current = undefined;
    this.#review();
  }

  attemptAbandoned(attempt: Attempt): void {
    this.runtime.live.abandon(attempt);
    this.current = undefined;
    this.#countAbandoned(1);
    this.#retrier?.giveUp();
    this.#review();
  }

  #cancelChildren(error: Error | undefined): void {
    const reason = error ?? new Error(`Its parent, "${this.name}", has returned.`);
    for (const child of [...this.children!].reverse()) child.cancel(reason);
  }

  #outcome(status: Status, value: unknown): Outcome {
    const { id } = this;
    const { isolation } = this.route.executor;
    const durationMs = now() - this.submittedAt;
    if (status === 'ok') return { id, status, value, attempts: this.#made, durationMs, isolation };
    const error = value as Error;
    for (const [key, field] of Object.entries(this.annotations ?? {})) Reflect.set(error, key, field);
    return { id, status, error, attempts: this.#made, durationMs, isolation };
  }

  #countAbandoned(change: number): void {
    this.abandoned += change;
    if (change < 0) this.#retrier?.proceed();
    if (this.parent) this.parent.#countAbandoned(change);
  }

  /** Something of it has stopped or settled. If that was the last, it may be retried, or let go of. */
  #review(): void {
    if (!this.quiet) return;
    if (this.state !== 'settled') return this.#retrier?.proceed();
    const siblings = this.#siblings;
    this.#siblings = this.input = undefined;
    this.packed.release();
    this.packed = NOTHING;
    siblings?.remove(this);
    this.onReleased?.();
    if (!siblings) return;
    if (this.parent) this.parent.#review();
    else this.runtime.live.left();
  }
}
