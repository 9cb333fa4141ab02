/** What the host and a worker say to each other. The comments give a frame's ticket, `a`, `b` and body. */
import type { Execution, Metadata } from '../task/execution.js';
import type { CallPolicy, TaskPolicy } from '../task/policy.js';
import type { SpanRef } from '../util/spans.js';
import type { Address, Traits } from '../task/definition.js';
import type { ChannelEnd } from './channel.js';

export const enum ToWorker {
  /** body: `Settings`. The first frame. */
  Configure,
  /** a: script id; b: 1 if traces are on; body: `Address`. */
  Load,
  /** body: `Brief`, for the `Run` that follows. Left out for a plain top-level call. */
  Brief,
  /** ticket; a: script id; b: the call's number; body: the input. */
  Run,
  /** ticket (negative); a: the `Spawn` request; body: `Brief`. Runs a child in its parent's worker. */
  RunLocal,
  /** ticket; body: the reason. */
  Abort,
  /** a: request; b: 1 if it failed; body: the value or error. */
  Answer,
  /** a: request; b: how many such calls would keep the pool busy. */
  ChildStarted,
  /** a: request; b: how many events before it were dropped; body: the event. */
  ChildEvent,
  /** a: request; b: how many of its last events were dropped; body: the outcome. */
  ChildEnded,
  /** a: request; body: the error. Asks the `retry.on` function of a child. */
  MayRetry,
  /** There is a CPU to spare: once it is free, it may look for more work for a moment before it sleeps. */
  StayAwake,
  Ping,
  /** Tear down and exit. */
  Close,
}

export const enum ToHost {
  Ready,
  /** b: a `LoadResult`; body: the error. */
  Loaded,
  /** ticket; a: when. Always flushed before the body runs. */
  Started,
  /** ticket; b: how long it ran. The body has ended, and its result is large enough to take a while. */
  Finishing,
  /** ticket; a: an `Ending`; b: how long it ran; body: the value or error. */
  Finished,
  /** ticket, 0 if unknown; body: the error. */
  Uncaught,
  /** body: `Stray`. */
  Stray,
  /** ticket of the task that called `process.exit`, 0 if unknown; a: the exit code. */
  Exiting,
  /** a: 1 or 2; body: a Buffer. */
  Output,
  /** a: megabytes; b: 1 if that is over the limit, so that the worker starts no more tasks. */
  Memory,
  Pong,
  /** ticket; body: `LogRecord`. */
  Log,
  /** ticket, if the span is that attempt's own; body: `SpanChange`. */
  Span,

  // What a running task asks of the host. All carry its ticket, and `a` numbers those that get an answer.
  /** body: the value that the next request carries. */
  Attach,
  /** body: the event's name; attached: its data. */
  Emit,
  /** body: fields. */
  Annotate,
  /** body: the message. */
  Reply,
  Receive,
  /** body: [path, method]; attached: the arguments. */
  CallActor,
  /** body: `ChildRequest`; attached: the input. */
  Spawn,
  /** body: the reason. */
  Cancel,
  /** body: the message. */
  Send,
  /** b: 1 for yes. */
  RetryVerdict,
}

export const enum LoadResult {
  Ok,
  Failed,
  /** The import itself failed. Node remembers that, so only a new worker can try again. */
  Spoiled,
}

export interface Settings {
  /** A top-level execution's id is this followed by the call's number. */
  readonly idPrefix: string;
  readonly concurrency: number;
  readonly serial: boolean;
  readonly startTimeout: number;
  readonly maxResultMb: number;
  /** For other values that the host may have to open: children's inputs, and messages to tasks and actors. */
  readonly maxValueMb: number;
  readonly workerData?: unknown;
}

/** What an attempt needs to know about itself. */
export interface Brief {
  readonly execution: Execution;
  readonly attempt: number;
  readonly metadata: Metadata;
  readonly span: SpanRef | null;
}

export interface Stray {
  readonly error: Error;
  readonly execution?: Execution;
  readonly metadata?: Metadata;
}

/** A child call, without the functions that have to stay in the worker. */
export interface ChildRequest {
  readonly id: string;
  readonly address: Address;
  readonly traits: Traits;
  readonly taskPolicy: TaskPolicy;
  readonly callPolicy: CallPolicy;
  /** Whether `retry.on` is a function. If so, `callPolicy` has the rest of `retry`. */
  readonly asksRetry: boolean;
  /** Whether there is a handle that wants its events. */
  readonly watched: boolean;
  readonly span: SpanRef | null;
  /** Why the input is not attached. It matters only if the child is placed in another worker. */
  readonly unpackable?: Error;
}

/** What a thread gets from its one piscina task. */
export interface Handover {
  readonly channel: ChannelEnd;
  readonly gate: SharedArrayBuffer;
}

/** A process worker's file descriptors. */
export const enum Pipe {
  Down = 3,
  /** Written with blocking calls, so that a frame is with the kernel before the next line of code runs. */
  Up,
  /** Down: `recall N` and `abort N`. Up: the first ticket recalled, or `memory` before a kill. */
  Watchdog,
}
