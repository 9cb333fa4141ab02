import type { Outcome, TaskEvent } from '../task/execution.js';
import type { LogRecord } from './log.js';
import type { CallPolicy } from '../task/policy.js';
import type { Definition } from '../task/definition.js';
import type { Cancellable } from '../util/cancel-all.js';
import type { Source } from '../values/streams.js';

/** Follows one call. `settled` is called exactly once, last, and possibly before `submit` returns. */
export interface Observer {
  settled(outcome: Outcome): void;
  /** Set if nobody waits for the call until its `Control` is told so. */
  readonly unheeded?: boolean;
  started?(): void;
  /** The events of the call and of its descendants. */
  event?(event: TaskEvent): void;
  /** Some events were not delivered, because too many were waiting. */
  dropped?(count: number): void;
  /** The log lines of the call and of its descendants. */
  logged?(record: LogRecord): void;
  /** What the task passed to `annotate`. */
  annotated?(fields: object): void;
}

/** Steers one call. */
export interface Control extends Cancellable {
  readonly id: string;
  /** How many calls like this one would keep its pool busy. In a worker it may be 0, for not known, until it starts. */
  readonly width: number;
  /** The items of a call that `yields`. It is never ended: the outcome says how the call has. */
  readonly output: Source;
  /** With the name of a `signal` it is for `waitFor`, and otherwise for `receive`. */
  send(message: unknown, signal?: string): void;
  /** Its outcome has been asked for. */
  heed?(): void;
}

/** Whatever calls can be made on: the supervisor, or a running task. `run`, `spawn` and `map` stand on it. */
export interface Dispatcher {
  /** Whether serial debug mode is on. */
  readonly serial: boolean;
  /** Throws only for a mistake in the options. Anything else is an outcome. */
  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control;
  /** Set for a task in a run. */
  readonly replay?: Pacing | undefined;
}

/** What code that awaits something other than a child has to tell a run. */
export interface Pacing {
  /** Wraps `work`. While a call of it has not settled, the task is only waiting if a wait that `work` has begun is. */
  awaiting<Result>(work: () => Result): () => Result;
  /** The task has not finished with its last outcome, and gets no other until `pause` is over. */
  holdFor(pause: Promise<void>): void;
}

/** For a user's own input. */
export function submit(
  on: Dispatcher,
  task: Definition,
  input: unknown,
  options: CallPolicy,
  observer: Observer,
): Control {
  return on.submit(task, task.prepare ? task.prepare(input) : input, options, observer);
}

/** `handle.send()` refuses when this many messages wait for `ctx.receive()`. */
export const MOST_UNREAD_MESSAGES = 10_000;
