import { deferred, ignore } from '../../supervisor/base/deferred.js';
import { textOf } from '../../supervisor/base/errors.js';
import { label } from '../../supervisor/base/options.js';
import { submit, type Control, type Dispatcher, type Observer } from './dispatch.js';
import { EventLog } from './event-log.js';
import type { Outcome, Status, TaskEvent } from '../task/execution.js';
import { parseCallOptions } from '../task/policy.js';
import { definitionOf } from '../task/definition.js';
import { cancelAll, type Cancellable } from '../util/cancel-all.js';

/** A call in progress. Ignoring it causes no unhandled rejection. */
export interface Handle<Value = unknown> {
  readonly id: string;
  readonly status: 'queued' | 'running' | Status;
  /** The value, or a rejection. */
  readonly result: Promise<Value>;
  /** Never rejects. */
  readonly outcome: Promise<Outcome<Value>>;
  /** How many events `events()` has skipped because too many were waiting to be read, or a large one had been read before. */
  readonly droppedEvents: number;
  /** Does nothing once the call has settled. */
  cancel(reason?: unknown): void;
  /** Queues a message for `ctx.receive()`. Does nothing once the call has settled. */
  send(message: unknown): void;
  /** Gives `value` to one `ctx.waitFor(name)` in the call's task tree. It is kept until it is awaited. */
  signal(name: string, value?: unknown): void;
  /** The events of the call and its descendants, from the start. Ends after the call's own `task.end`. */
  events(): AsyncIterableIterator<TaskEvent>;
}

/** A handle's state, apart from the handle so that users see only its public face. */
class HandleState implements Observer {
  status: Handle['status'] = 'queued';
  readonly unheeded = true;
  readonly log = new EventLog();
  #resolve!: (outcome: Outcome) => void;
  readonly outcome = new Promise<Outcome>((resolve) => (this.#resolve = resolve));

  started(): void {
    this.status = 'running';
  }

  event(event: TaskEvent): void {
    this.log.push(event);
  }

  dropped(count: number): void {
    this.log.missed(count);
  }

  settled(outcome: Outcome): void {
    this.status = outcome.status;
    this.log.close();
    this.#resolve(outcome);
  }
}

class CallHandle implements Handle {
  readonly #state: HandleState;
  readonly #control: Control;
  #result: Promise<unknown> | undefined;

  constructor(state: HandleState, control: Control) {
    this.#state = state;
    this.#control = control;
  }

  /** A handle from another copy of the package can only be cancelled at once. */
  static cancellable(handle: Handle): Cancellable {
    if (#control in handle) return handle.#control;
    const cancel = (reason: unknown): void => handle.cancel(reason);
    return { cancel, condemn: cancel };
  }

  get id(): string {
    return this.#control.id;
  }

  get status(): Handle['status'] {
    return this.#state.status;
  }

  get outcome(): Promise<Outcome> {
    this.#control.heed?.();
    return this.#state.outcome;
  }

  get result(): Promise<unknown> {
    if (!this.#result) {
      this.#result = this.outcome.then(({ value, error }) => (error ? Promise.reject(error) : value));
      this.#result.catch(ignore);
    }
    return this.#result;
  }

  get droppedEvents(): number {
    return this.#state.log.dropped;
  }

  // Getters, so that a handle can be destructured without each one paying for three closures.
  get cancel(): Handle['cancel'] {
    return (reason) => this.#control.cancel(reason);
  }

  get send(): Handle['send'] {
    return (message) => this.#control.send(message);
  }

  get signal(): Handle['signal'] {
    return (name, value) => this.#control.send(value, label(name, 'name'));
  }

  get events(): Handle['events'] {
    return () => (this.#control.heed?.(), this.#state.log.read());
  }
}

export function cancelHandles(handles: readonly Handle[], reason: Error): void {
  void cancelAll(
    handles.map((handle) => CallHandle.cancellable(handle)),
    reason,
  );
}

export function spawn(dispatcher: Dispatcher, task: unknown, input: unknown, options: unknown): Handle {
  const state = new HandleState();
  return new CallHandle(
    state,
    submit(dispatcher, definitionOf(task), input, parseCallOptions(options), state),
  );
}

class Settler implements Observer {
  constructor(
    private readonly resolve: (value: unknown) => void,
    private readonly reject: (error: Error) => void,
  ) {}

  settled(outcome: Outcome): void {
    if (outcome.status === 'ok') this.resolve(outcome.value);
    else this.reject(outcome.error);
  }
}

export function run(
  dispatcher: Dispatcher,
  task: unknown,
  input: unknown,
  options: unknown,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    submit(dispatcher, definitionOf(task), input, parseCallOptions(options), new Settler(resolve, reject));
  });
}

/** Like `run`, for a call that its owner's end may cancel while nobody waits for it. That is no error. */
export function runOwned(
  dispatcher: Dispatcher,
  task: unknown,
  input: unknown,
  options: unknown,
): Promise<unknown> {
  const { promise, resolve, reject } = deferred<unknown>();
  const fail = (error: Error): void => {
    if (textOf(error, 'code') === 'ERR_TASK_CANCELLED') promise.catch(ignore);
    reject(error);
  };
  try {
    submit(dispatcher, definitionOf(task), input, parseCallOptions(options), new Settler(resolve, fail));
  } catch (error) {
    reject(error);
  }
  return promise;
}
