import { AsyncResource } from 'node:async_hooks';
import { now } from '../../supervisor/base/clock.js';
import { Ending, failureBeforeStart } from '../attempt/runner.js';
import type { Control, Observer } from '../context/dispatch.js';
import { describeInput, setAbout } from '../task/about.js';
import { mayStay, staysWithParent } from '../task/classify.js';
import type { Definition } from '../task/definition.js';
import { cancelled, sharedWithoutModule, tooMany } from '../task/errors.js';
import { childId, success, type FailureStatus, type Identity, type Outcome } from '../task/execution.js';
import type { Place, Seat, TaskEvent } from '../task/execution.js';
import { keysOf } from '../task/keys.js';
import { hintsFor, NO_OPTIONS, type CallPolicy, type Hints, type Retry } from '../task/policy.js';
import type { Linked } from '../util/linked-list.js';
import { follow, unfollow } from '../util/signals.js';
import { activeSpan } from '../util/spans.js';
import { NO_CLASSES, restoreClasses, type ErrorClass } from '../values/error-classes.js';
import { OUTPUT, type Source } from '../values/streams.js';
import { cannotCross, NOTHING, packAs, packInput, unpack, type Packed } from '../values/values.js';
import type { ChildExtras } from '../wire/reports.js';
import type { Connection } from './connection.js';

const LARGE_INPUT = 64 * 1024;

/** The attempt that made a child call. */
export interface Parent extends Identity {
  readonly ticket: number;
  /** Whom the host should blame for what the child does to the worker. */
  readonly culprit: number;
  /** Its own ticket, and those of the attempts that it is a part of. */
  readonly tickets: readonly number[];
  /** The classes that its task lists. */
  readonly errors: readonly ErrorClass[];
  readonly mayBeRetried: boolean;
  abortPending(): boolean;
  childSettled(child: ChildCall): void;
}

/**
 * A child call, as its parent's worker sees it. The host owns the call, and this follows it. Functions stay
 * here, and so do the input and the result of a child that runs here too.
 */
export class ChildCall implements Control, Linked<ChildCall> {
  previous: ChildCall | undefined = undefined;
  next: ChildCall | undefined = undefined;
  width = 0;
  settled = false;
  /** Those in its input, if that has been sent. */
  streams: readonly Source[] | undefined = undefined;
  readonly #caller = new AsyncResource('overtree.call');
  readonly #submittedAt = now();
  #attempts = 0;
  #kept: { ending: Ending; value: unknown } | undefined;
  /** Its own `task.end`, which comes without the value and waits for it. */
  #end: (TaskEvent & { type: 'task.end' }) | undefined;

  /** @param index Its position among the parent's children, from 1. */
  constructor(
    private readonly connection: Connection,
    readonly parent: Parent,
    readonly request: number,
    private readonly index: number,
    readonly task: Definition,
    readonly input: unknown,
    private options: CallPolicy,
    private readonly observer: Observer,
  ) {}

  get id(): string {
    return childId(this.parent.execution.id, this.parent.attempt, this.index);
  }

  get output(): Source {
    return this.connection.streams.source('request', this.request, OUTPUT);
  }

  get mayBeRetried(): boolean {
    return this.#retry !== undefined || this.parent.mayBeRetried;
  }

  /** Asks the host for it, as one of so many `siblings` that have not settled. It may settle at once. */
  submit(siblings: number): void {
    const { signal } = this.options;
    if (signal?.aborted) return this.orphan(signal.reason);
    // The host would refuse it too, but a loop that never yields would leave its answers to pile up there.
    const { maxDescendants } = this.connection.settings;
    if (siblings > maxDescendants)
      return this.#fail('rejected', tooMany(this.task.address.name, this.parent.execution, maxDescendants));
    const { task, input } = this;
    try {
      if (task.policy.key ?? task.policy.dedupe)
        this.options = { ...this.options, ...keysOf(task, input, this.options) };
      if (this.options.dedupeId !== undefined && task.address.module === undefined)
        return this.#fail('rejected', sharedWithoutModule(task.address.name));
      this.#spawn();
    } catch (error) {
      return this.#fail(...failureBeforeStart(task, input, error));
    }
    if (signal) follow(signal, this);
  }

  cancel(reason?: unknown): void {
    if (!this.settled) this.connection.toHost.cancel(this.request, reason);
  }

  /** Only the host can keep it from starting, so it is told at once. */
  condemn(reason: unknown): void {
    this.cancel(reason);
  }

  send(message: unknown, signal?: string): void {
    const { toHost, values } = this.connection;
    if (!this.settled)
      toHost.send(this.request, packAs(this.task.address.name, 'message', message, values), signal);
  }

  /** Settles it as cancelled without waiting for the host, which has come or will come to the same verdict. */
  orphan(reason: unknown): void {
    if (!this.settled) this.#fail('cancelled', cancelled(this.task.address.name, reason));
  }

  // An attempt of it in this worker.

  /** Calls `work` in the caller's asynchronous context. */
  enter(work: () => void): void {
    this.#kept = undefined;
    this.#caller.runInAsyncScope(work);
  }

  keep(ending: Ending, value: unknown): void {
    this.#kept = { ending, value };
  }

  // What the host says of it.

  started(width: number): void {
    this.width = width;
    this.#attempts++;
    this.observer.started?.();
  }

  heard(event: TaskEvent): void {
    if (event.type === 'task.end' && event.execution.id === this.id) this.#end = event;
    else this.observer.event?.(event);
  }

  dropped(count: number): void {
    this.observer.dropped?.(count);
  }

  returned(attempts: number, isolation: Place, seat: Seat | undefined, packed: Packed): void {
    this.#attempts = attempts;
    let value: unknown;
    try {
      value = this.#kept ? this.#kept.value : unpack(packed);
    } catch (thrown) {
      return this.#fail('error', cannotCross(this.task.address.name, 'result', thrown), isolation);
    }
    this.#settle(success(this.id, value, attempts, now() - this.#submittedAt, isolation, seat));
  }

  failed(outcome: Outcome): void {
    const copy = outcome.error!;
    const error = this.#own(copy);
    if (error === copy || outcome.status !== 'error') return this.#settle(outcome);
    // The host's copy has the annotations.
    for (const [key, value] of Object.entries(copy)) if (!(key in error)) Reflect.set(error, key, value);
    this.#settle({ ...outcome, error });
  }

  async mayRetry(copy: Error): Promise<boolean> {
    const on = this.#retry!.on as Extract<Retry['on'], (error: Error) => unknown>;
    try {
      return await this.#caller.runInAsyncScope(on, undefined, this.#own(copy));
    } catch {
      return false;
    }
  }

  get #retry(): Retry | undefined {
    return this.options.retry ?? this.task.policy.retry;
  }

  #spawn(): void {
    const { connection, parent, task, options, observer } = this;
    const hints = hintsFor(options.hints ?? task.policy.hints, this.input);
    const depth = parent.execution.depth + 1;
    // Work that is shared may outlive this parent.
    const stays =
      options.dedupeId === undefined &&
      staysWithParent(task, options, hints, depth, connection.settings.childRules);

    let input = NOTHING;
    let unpackable: Error | undefined;
    try {
      // If it may yet run here, its input has to stay whole.
      const crossing = mayStay(task.policy, options)
        ? { ...connection.values, move: false }
        : connection.values;
      if (!stays && task.address.module !== undefined)
        input = packInput(task.address.name, 'input', this.input, crossing);
    } catch (thrown) {
      unpackable = thrown as Error;
    }
    this.streams = input.streams;
    // Only the host knows how many such inputs its queue has room for.
    if (input.size > LARGE_INPUT) this.width = 1;

    const child = {
      task,
      index: this.index,
      stays,
      wantsStart: observer.started !== undefined,
      wantsEvents: observer.event !== undefined,
      extras: this.#extras(hints, unpackable),
    };
    connection.toHost.spawn(parent.ticket, this.request, child, input);
  }

  #extras(hints: Hints | undefined, unpackable: Error | undefined): ChildExtras | undefined {
    const retry = this.#retry;
    const asksRetry = typeof retry?.on === 'function';
    const hasHints = typeof (this.options.hints ?? this.task.policy.hints) === 'function';
    const span = activeSpan();
    if (this.options === NO_OPTIONS && !asksRetry && !hasHints && !span && !unpackable) return undefined;
    const { signal: _, ...options } = this.options;
    if (hasHints) options.hints = hints;
    if (asksRetry) options.retry = { ...retry, on: [] };
    return {
      options,
      ...(asksRetry && { asksRetry }),
      ...(span && { span }),
      ...(unpackable && { unpackable }),
    };
  }

  /** The error that an attempt threw here, or else the host's `copy`, with its class. */
  #own(copy: Error): Error {
    restoreClasses(copy, [...(this.task.policy.errors ?? NO_CLASSES), ...this.parent.errors]);
    return this.#kept?.ending === Ending.Threw ? ((this.#kept.value as Error | undefined) ?? copy) : copy;
  }

  /** The host has no `describe` unless it has loaded the task's module, and no input if that stayed here. */
  #describe(error: Error): void {
    const { describe } = this.task.policy;
    const isWanted = describe && !('about' in error);
    setAbout(error, isWanted ? describeInput(describe, () => this.input) : undefined, this.id);
  }

  #fail(status: FailureStatus, error: Error, isolation?: Place): void {
    isolation ??= this.connection.values.threads ? 'thread' : 'process';
    const durationMs = now() - this.#submittedAt;
    this.#settle({ id: this.id, status, error, attempts: this.#attempts, durationMs, isolation });
  }

  #settle(outcome: Outcome): void {
    this.settled = true;
    if (outcome.error && outcome.status !== 'cancelled') this.#describe(outcome.error);
    this.parent.childSettled(this);
    if (this.options.signal) unfollow(this.options.signal, this);
    if (this.#end) this.observer.event?.({ ...this.#end, outcome });
    this.observer.settled(outcome);
  }
}
