/** What a worker can tell the host, and ask of it. `to-host.ts` has the frames. */
import type { Ending } from '../attempt/runner.js';
import type { LogRecord } from '../context/log.js';
import type { Notice, Request } from '../context/uplink.js';
import type { Definition } from '../task/definition.js';
import type { CallPolicy } from '../task/policy.js';
import type { SpanChange, SpanRef } from '../util/spans.js';
import type { Packed } from '../values/values.js';
import type { LoadResult, Stray } from './protocol.js';

/** A `Packed` is good until the method returns. A `culprit` is the ticket to blame, or 0 for all that run. */
export interface ReportHandler {
  ready(): void;
  /** It is getting on with a load, or is `obstructed` by code that a finished task has left. */
  loading(obstructed: boolean): void;
  loaded(result: LoadResult, error: Error): void;
  /** Always reaches the host, as it is flushed before the body runs. */
  started(ticket: number, at: number): void;
  /** It was told to stop: at a check of its own, with a `stack`, or while it waited. With `more`, a check may follow. */
  stopping(ticket: number, stack: string | undefined, more: boolean): void;
  /** The body has ended, and its result is large enough to take a while. */
  finishing(ticket: number, runMs: number): void;
  finished(ticket: number, ending: Ending, runMs: number, value: Packed): void;
  /** The attempt is an actor that has been created. It stays, and the tickets after it are its method calls. */
  serving(ticket: number): void;
  uncaught(culprit: number, error: Error): void;
  stray(stray: Stray): void;
  exiting(culprit: number, exitCode: number): void;
  output(fd: 1 | 2, bytes: Uint8Array): void;
  memory(mb: number): void;
  /** It starts no more tasks, and should be replaced. */
  unfit(): void;
  /** A program has started or exited. A `pid` of 0 is one that is about to start. */
  program(pid: number, running: boolean): void;
  pong(): void;
  /** `ticket` is 0 for a line of no task's. */
  log(ticket: number, record: LogRecord): void;
  /** `ticket` is 0 unless the span is that attempt's own. */
  span(ticket: number, change: SpanChange): void;
}

/** `ticket` is the attempt that speaks. `request` is the number that the worker has given its question or child. */
export interface RequestHandler {
  notify(ticket: number, notice: Notice): void;
  /** Its value is `Sealed`. */
  ask(ticket: number, request: number, question: Request): void;
  /** `input` is for the handler to keep. */
  spawn(ticket: number, request: number, child: ChildRequest, input: Packed): void;
  cancel(request: number, reason: unknown): void;
  send(request: number, message: Packed, signal?: string): void;
  retryVerdict(request: number, retry: boolean): void;
}

/** A child call, without the functions that have to stay in the worker. */
export interface ChildRequest {
  /** The host gets the same object for each call of one task, so that it can remember the route. */
  readonly task: Definition;
  /** Its position among its parent's children, from 1. */
  readonly index: number;
  /** The worker has found it simple, and sends no input. */
  readonly stays: boolean;
  /** Whether anyone wants to hear of its start, and of its events. */
  readonly wantsStart: boolean;
  readonly wantsEvents: boolean;
  readonly extras: ChildExtras | undefined;
}

/** What most child calls do without. */
export interface ChildExtras {
  readonly options?: CallPolicy;
  /** Whether `retry.on` is a function. If so, `options` has the rest of `retry`. */
  readonly asksRetry?: boolean;
  readonly span?: SpanRef;
  /** Why there is no input. */
  readonly unpackable?: Error;
}
