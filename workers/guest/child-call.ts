import { AsyncResource } from 'node:async_hooks';
import { now } from '../../supervisor/base/clock.js';
import { toError } from '../../supervisor/base/errors.js';
import type { Control, Observer } from '../context/dispatch.js';
import { childId, type FailureStatus, type Outcome, type TaskEvent } from '../task/execution.js';
import { cancelled, wouldNotLoad } from '../task/errors.js';
import { checkPlacement, hintsFor, placementOf, type CallPolicy, type Retry } from '../task/policy.js';
import type { Prepared } from '../task/resources.js';
import { Ending, findInvalidInput } from '../attempt/runner.js';
import { follow, unfollow } from '../util/signals.js';
import { activeSpan } from '../util/spans.js';
import type { Definition } from '../task/definition.js';
import { ToHost, type Brief, type ChildRequest } from '../wire/protocol.js';
import { NO_CLASSES, restoreClasses } from '../values/error-classes.js';
import { LENIENTLY, cannotCross, NOTHING, pack, packAs, type Packed } from '../values/values.js';
import { GuestAttempt } from './attempt.js';

const LARGE_INPUT = 64 * 1024;

/**
 * A child call, as its parent's worker sees it. The host owns the call, and this follows it. Functions stay
 * here, and so do the input and the result in case the host decides that the child should run here too.
 */
export class ChildCall implements Control {
  readonly id: string;
  width = 0;
  readonly #request: number;
  readonly #caller = new AsyncResource('overtree.call');
  readonly #submittedAt = now();
  #attempts = 0;
  #settled = false;
  #kept: { ending: Ending; value: unknown } | undefined;

  constructor(
    readonly parent: GuestAttempt,
    private readonly task: Definition,
    private readonly input: unknown,
    private readonly options: CallPolicy,
    private readonly observer: Observer,
  ) {
    checkPlacement(task, options);
    this.id = childId(parent.execution.id, parent.attempt, ++parent.childCount);
    this.#request = parent.server.requests.open(this);
    (parent.children ??= new Set()).add(this);
    const { signal } = options;
    try {
      if (signal?.aborted) this.orphan(signal.reason);
      else this.#submit();
    } catch (error) {
      const invalid = findInvalidInput(task, input);
      this.#fail(invalid ? 'rejected' : 'error', invalid ?? toError(error));
    }
  }

  cancel(reason?: unknown): void {
    if (this.#settled) return;
    this.parent.server.post(ToHost.Cancel, 0, this.#request, 0, pack(reason, LENIENTLY));
  }

  send(message: unknown): void {
    if (this.#settled) return;
    const { server } = this.parent;
    server.post(
      ToHost.Send,
      0,
      this.#request,
      0,
      packAs(this.task.address.name, 'message', message, server.crossings.value),
    );
  }

  /** Settles it as cancelled without waiting for the host, which has come or will come to the same verdict. */
  orphan(reason: unknown): void {
    if (!this.#settled) this.#fail('cancelled', cancelled(this.task.address.name, reason));
  }

  started(width: number): void {
    this.width = width;
    this.#attempts++;
    this.observer.started?.();
  }

  heard(event: TaskEvent, dropped: number): void {
    this.observer.dropped?.(dropped);
    this.observer.event?.(event);
  }

  ended(outcome: Outcome, dropped: number): void {
    this.observer.dropped?.(dropped);
    if (outcome.error) this.#restoreClasses(outcome.error);
    const kept = this.#kept;
    if (kept?.ending === Ending.Returned && outcome.status === 'ok')
      return this.#settle({ ...outcome, value: kept.value });
    if (kept?.ending !== Ending.Threw || outcome.status !== 'error') return this.#settle(outcome);
    // The host's copy has the annotations.
    const error = kept.value as Error;
    for (const [key, value] of Object.entries(outcome.error))
      if (!(key in error)) Reflect.set(error, key, value);
    this.#settle({ ...outcome, error });
  }

  async mayRetry(copy: Error): Promise<boolean> {
    const on = (this.options.retry ?? this.task.policy.retry)!.on as Extract<
      Retry['on'],
      (error: Error) => unknown
    >;
    this.#restoreClasses(copy);
    try {
      return await this.#caller.runInAsyncScope(
        on,
        undefined,
        this.#kept?.ending === Ending.Threw ? (this.#kept.value as Error) : copy,
      );
    } catch {
      return false;
    }
  }

  /** The host has placed an attempt of it in this worker. */
  runHere(ticket: number, brief: Brief): void {
    const { task } = this;
    const { server } = this.parent;
    const scope = new GuestAttempt(server, ticket, task.address.name, 0, brief, this);
    server.scopes.add(ticket, scope);
    this.#kept = undefined;
    const start = (prepared: Prepared): void => {
      if (!scope.context.live || this.#settled) return scope.finish(Ending.Threw, undefined);
      const at = now();
      server.post(ToHost.Started, ticket, at);
      this.#caller.runInAsyncScope(() => scope.start(prepared, this.input, at));
    };
    const prepared = server.resources.ready(task);
    if (prepared) return start(prepared);
    server.resources
      .prepareWithin(task, server.settings.startTimeout)
      .then(start, (error: unknown) =>
        scope.finish(Ending.Unloadable, wouldNotLoad(scope.name, toError(error))),
      );
  }

  keep(ending: Ending, value: unknown): void {
    this.#kept = { ending, value };
  }

  #submit(): void {
    const { parent, task, input, options } = this;
    const { signal, ...callPolicy } = options;
    const { hints, retry, errors: _, ...taskPolicy } = task.policy;
    const resolvedHints = hintsFor(options.hints ?? hints, input);
    const chosen = options.retry ?? retry;
    const asksRetry = typeof chosen?.on === 'function';
    const [packed, unpackable] = this.#packInput();
    // Only the host knows how many such inputs its queue has room for.
    if (packed.size > LARGE_INPUT) this.width = 1;
    const request: ChildRequest = {
      id: this.id,
      address: task.address,
      traits: task.traits,
      taskPolicy,
      callPolicy: { ...callPolicy, ...(chosen && { retry: asksRetry ? { ...chosen, on: [] } : chosen }) },
      asksRetry,
      watched: this.observer.event !== undefined,
      span: activeSpan(),
      ...(unpackable && { unpackable }),
    };
    if (resolvedHints) request.callPolicy.hints = resolvedHints;
    else delete request.callPolicy.hints;

    const body = pack(request, LENIENTLY);
    parent.server.writer.write(ToHost.Attach, 0, 0, 0, packed);
    packed.release();
    parent.server.post(ToHost.Spawn, parent.ticket, this.#request, 0, body);
    if (signal) follow(signal, this);
  }

  #packInput(): [Packed, Error?] {
    const { task, options } = this;
    if (task.address.module === undefined) return [NOTHING];
    const crossing = this.parent.server.crossings.value;
    const { isolation = 'auto', pool } = placementOf(options) ?? task.policy;
    // Unless it is sure to leave, it may run here, and its input has to be whole for that.
    const mayStay = isolation === 'auto' && pool === undefined;
    try {
      return [pack(this.input, mayStay ? { ...crossing, move: false } : crossing)];
    } catch (thrown) {
      return [NOTHING, cannotCross(task.address.name, 'input', thrown)];
    }
  }

  #restoreClasses(error: Error): void {
    restoreClasses(error, [...(this.task.policy.errors ?? NO_CLASSES), ...this.parent.errors]);
  }

  #fail(status: FailureStatus, error: Error): void {
    const isolation = this.parent.server.platform.crossing.threads ? 'thread' : 'process';
    this.#settle({
      id: this.id,
      status,
      error,
      attempts: this.#attempts,
      durationMs: now() - this.#submittedAt,
      isolation,
    });
  }

  #settle(outcome: Outcome): void {
    this.#settled = true;
    this.parent.children?.delete(this);
    this.parent.server.requests.close(this.#request);
    if (this.options.signal) unfollow(this.options.signal, this);
    this.observer.settled(outcome);
  }
}
