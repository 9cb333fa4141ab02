/** The frames that a worker sends the host. Only this file knows what their ticket, `a`, `b` and body hold. */
import type { Ending } from '../attempt/runner.js';
import type { LogRecord } from '../context/log.js';
import type { Notice, Request } from '../context/uplink.js';
import type { Definition } from '../task/definition.js';
import type { SpanChange } from '../util/spans.js';
import { BY_BYTES, lend, LENIENTLY, NOTHING, pack, Sealed, unpack, type Packed } from '../values/values.js';
import type { FrameWriter } from './frame-writer.js';
import type { Frame } from './frames.js';
import { Hold, type Gate } from './gate.js';
import type { LoadResult, Stray } from './protocol.js';
import type { ChildExtras, ChildRequest, ReportHandler, RequestHandler } from './reports.js';
import type { SendStep, StreamLink } from './stream-link.js';

const enum Kind {
  Ready,
  Loading,
  Loaded,
  Started,
  Stopping,
  Finishing,
  Finished,
  Serving,
  Uncaught,
  Stray,
  Exiting,
  Output,
  Memory,
  Unfit,
  Program,
  Pong,
  Log,
  Span,
  /** The value of the `Notify`, `Ask` or `Signal` that follows. */
  Value,
  Notify,
  Ask,
  /** Gives a task a number, for the children to come. */
  Declare,
  /** Describes the `Spawn` that follows. */
  Child,
  Spawn,
  Cancel,
  Send,
  Signal,
  RetryVerdict,
  /** How many streams the input of the `Spawn` or `Ask` that follows holds. */
  Streams,
  StreamStep,
}

const enum Child {
  Stays = 1,
  WantsStart = 2,
  WantsEvents = 4,
}

/** A result this large takes long enough to cross that the host should know that the body has ended. */
const LARGE_BYTES = 16 * 1024;
/** A task may define tasks without end, so their numbers are used again. */
const MOST_DECLARED = 256;

/**
 * The worker's end. What a method sends is described in `reports.ts`. It releases any `Packed` that it is given, and
 * unless it says otherwise it flushes, so that the frame outlasts whatever happens next. What task code can send without
 * end waits at the gate while the host is behind.
 */
export class ToHost {
  readonly #declared: Definition[] = [];
  readonly #numbers = new WeakMap<Definition, number>();
  #declarations = 0;

  constructor(
    private readonly writer: FrameWriter,
    private readonly gate: Pick<Gate, 'waitFor'>,
  ) {}

  /** How much is waiting for a Blob to be read. */
  get heldBytes(): number {
    return this.writer.heldBytes;
  }

  flush(): void {
    this.writer.flush();
  }

  ready(): void {
    this.#send(Kind.Ready);
  }

  loading(obstructed: boolean): void {
    this.#overtake(Kind.Loading, 0, Number(obstructed), NOTHING);
  }

  loaded(result: LoadResult, error?: Error): void {
    this.#send(Kind.Loaded, 0, 0, result, pack(error));
  }

  started(ticket: number, at: number): void {
    this.#send(Kind.Started, ticket, at);
  }

  stopping(ticket: number, stack: string | undefined, more: boolean): void {
    this.#overtake(Kind.Stopping, ticket, Number(more), pack(stack));
  }

  finishing(ticket: number, runMs: number): void {
    this.#send(Kind.Finishing, ticket, 0, runMs);
  }

  /** Does not flush: a result and the next start go in one write. */
  finished(ticket: number, ending: Ending, runMs: number, value = NOTHING): void {
    if (value.size > LARGE_BYTES || value.attachments.length > 0)
      this.writer.write(Kind.Finishing, ticket, 0, runMs);
    this.#write(Kind.Finished, ticket, ending, runMs, value);
  }

  serving(ticket: number): void {
    this.#send(Kind.Serving, ticket);
  }

  uncaught(culprit: number, error: Error): void {
    this.#send(Kind.Uncaught, culprit, 0, 0, pack(error));
  }

  stray(stray: Stray): void {
    this.#send(Kind.Stray, 0, 0, 0, pack(stray, LENIENTLY));
  }

  exiting(culprit: number, exitCode: number): void {
    this.#overtake(Kind.Exiting, culprit, exitCode, NOTHING);
  }

  output(fd: 1 | 2, bytes: Uint8Array): void {
    this.#pace(fd);
    this.#overtake(Kind.Output, 0, fd, lend(bytes, BY_BYTES));
  }

  /** Does not flush. */
  memory(mb: number): void {
    this.writer.write(Kind.Memory, 0, mb);
  }

  unfit(): void {
    this.#send(Kind.Unfit);
  }

  program(pid: number, running: boolean): void {
    this.#overtake(Kind.Program, Number(running), pid, NOTHING);
  }

  pong(): void {
    this.#send(Kind.Pong);
  }

  /** `record` is a `LogRecord`, packed. */
  log(ticket: number, record: Packed): void {
    this.#pace();
    this.#overtake(Kind.Log, ticket, 0, record);
  }

  span(ticket: number, change: SpanChange): void {
    this.#pace();
    this.#send(Kind.Span, ticket, 0, 0, pack(change, LENIENTLY));
  }

  /** `value` is that of the notice, packed. */
  notify(ticket: number, notice: Notice, value: Packed): void {
    this.#withValue(Kind.Notify, ticket, 0, notice, value);
  }

  /** `value` is that of the question, packed. */
  ask(ticket: number, request: number, question: Request, value: Packed): void {
    this.#withValue(Kind.Ask, ticket, request, question, value);
  }

  spawn(ticket: number, request: number, child: ChildRequest, input: Packed): void {
    const flags =
      (child.stays ? Child.Stays : 0) |
      (child.wantsStart ? Child.WantsStart : 0) |
      (child.wantsEvents ? Child.WantsEvents : 0);
    this.#pace();
    const extras = pack(child.extras, LENIENTLY);
    this.#streamsOf(input);
    this.#write(Kind.Child, 0, this.#numberOf(child.task), flags, extras);
    this.#send(Kind.Spawn, ticket, request, child.index, input);
  }

  cancel(request: number, reason: unknown): void {
    this.#pace();
    this.#send(Kind.Cancel, 0, request, 0, pack(reason, LENIENTLY));
  }

  send(request: number, message: Packed, signal: string | undefined): void {
    this.#pace();
    if (signal === undefined) return this.#send(Kind.Send, 0, request, 0, message);
    this.#write(Kind.Value, 0, 0, 0, message);
    this.#send(Kind.Signal, 0, request, 0, pack(signal));
  }

  retryVerdict(request: number, retry: boolean): void {
    this.#send(Kind.RetryVerdict, 0, request, Number(retry));
  }

  /** Each item is flushed, so that it outlasts whatever the code that follows it does. The host is woken once for many. */
  readonly streamStep: SendStep = (step, channel, count, body) => {
    this.#pace();
    this.writer.write(Kind.StreamStep, step, channel, count, body);
    this.writer.flush();
  };

  #streamsOf({ streams }: Packed): void {
    if (streams) this.writer.write(Kind.Streams, 0, streams.length);
  }

  #pace(stream = 0): void {
    this.writer.flush();
    this.gate.waitFor(Hold.Everything | stream);
  }

  #numberOf(task: Definition): number {
    let number = this.#numbers.get(task);
    if (number !== undefined && this.#declared[number] === task) return number;
    number = this.#declarations++ % MOST_DECLARED;
    this.#numbers.set((this.#declared[number] = task), number);
    // Classes and functions cannot cross. Each call brings what its task's functions stand for.
    const { errors: _, retry, ...rest } = task.policy;
    const policy = Object.fromEntries(
      Object.entries(rest).filter(([, value]) => typeof value !== 'function'),
    );
    if (typeof retry?.on === 'object') Object.assign(policy, { retry });
    this.#write(Kind.Declare, 0, number, 0, pack({ ...task, policy, body: undefined }, LENIENTLY));
    return number;
  }

  #withValue(kind: Kind, ticket: number, request: number, whole: Notice | Request, value: Packed): void {
    this.#pace();
    const rest = pack({ ...whole, value: undefined });
    this.#streamsOf(value);
    this.#write(Kind.Value, 0, 0, 0, value);
    this.#send(kind, ticket, request, 0, rest);
  }

  #write(kind: Kind, ticket: number, a: number, b: number, body: Packed): void {
    this.writer.write(kind, ticket, a, b, body);
    body.release();
  }

  #send(kind: Kind, ticket = 0, a = 0, b = 0, body = NOTHING): void {
    this.#write(kind, ticket, a, b, body);
    this.writer.flush();
  }

  /** Does not wait even for a Blob that is being read. For what explains a death. */
  #overtake(kind: Kind, ticket: number, a: number, body: Packed): void {
    this.writer.overtake(kind, ticket, a, body);
    this.writer.flush();
    body.release();
  }
}

/** What the host must know of a frame before its turn: that it is `'urgent'` and needs none, or that a body has ended. */
export function glanceAt({ kind, b }: Frame): 'urgent' | { readonly runMs: number } | undefined {
  if ((kind as Kind) === Kind.Finished) return { runMs: b };
  return [Kind.Pong, Kind.Stopping, Kind.Finishing, Kind.Loading, Kind.Program].includes(kind)
    ? 'urgent'
    : undefined;
}

/** The ticket of the attempt that a frame's value comes from, or 0. A stream's frames do not tell. */
export function ticketOf({ kind, ticket }: Frame): number {
  return (kind as Kind) === Kind.StreamStep ? 0 : ticket;
}

/** The host's end. */
export class FromWorker {
  readonly #declared: Definition[] = [];
  #value = NOTHING;
  #streamCount = 0;
  #child = { task: 0, flags: 0, extras: undefined as ChildExtras | undefined };

  constructor(
    private readonly reports: ReportHandler,
    private readonly requests: RequestHandler,
    private readonly streams: Pick<StreamLink, 'receive' | 'source'>,
  ) {}

  read({ kind, ticket, a, b, body }: Frame): void {
    const { reports, requests } = this;
    switch (kind as Kind) {
      case Kind.Started:
        return reports.started(ticket, a);
      case Kind.Finished:
        return reports.finished(ticket, a, b, body);
      case Kind.Child:
        return void (this.#child = { task: a, flags: b, extras: unpack(body) as ChildExtras | undefined });
      case Kind.Spawn:
        return requests.spawn(ticket, a, this.#takeChild(b), this.#withStreams(body.keep(), a));
      case Kind.StreamStep:
        return this.streams.receive(ticket, a, b, body);
      case Kind.Streams:
        return void (this.#streamCount = a);
      case Kind.Finishing:
        return reports.finishing(ticket, b);
      case Kind.Stopping:
        return reports.stopping(ticket, unpack(body) as string | undefined, a === 1);
      case Kind.Ready:
        return reports.ready();
      case Kind.Loading:
        return reports.loading(a === 1);
      case Kind.Loaded:
        return reports.loaded(b, unpack(body) as Error);
      case Kind.Serving:
        return reports.serving(ticket);
      case Kind.Uncaught:
        return reports.uncaught(ticket, unpack(body) as Error);
      case Kind.Stray:
        return reports.stray(unpack(body) as Stray);
      case Kind.Exiting:
        return reports.exiting(ticket, a);
      case Kind.Output:
        return reports.output(a as 1 | 2, unpack(body) as Uint8Array);
      case Kind.Memory:
        return reports.memory(a);
      case Kind.Unfit:
        return reports.unfit();
      case Kind.Program:
        return reports.program(a, ticket === 1);
      case Kind.Pong:
        return reports.pong();
      case Kind.Log:
        return reports.log(ticket, unpack(body) as LogRecord);
      case Kind.Span:
        return reports.span(ticket, unpack(body) as SpanChange);
      case Kind.Value:
        return void (this.#value = body.keep());
      case Kind.Notify:
        return requests.notify(ticket, {
          ...(unpack(body) as object),
          value: unpack(this.#takeValue()),
        } as Notice);
      case Kind.Ask:
        return requests.ask(ticket, a, {
          ...(unpack(body) as object),
          value: new Sealed(this.#withStreams(this.#takeValue(), a)),
        } as Request);
      case Kind.Declare:
        return void (this.#declared[a] = unpack(body) as Definition);
      case Kind.Cancel:
        return requests.cancel(a, unpack(body));
      case Kind.Send:
        return requests.send(a, body);
      case Kind.Signal:
        return requests.send(a, this.#takeValue(), unpack(body) as string);
      case Kind.RetryVerdict:
        return requests.retryVerdict(a, b === 1);
    }
  }

  #withStreams(input: Packed, request: number): Packed {
    const length = this.#streamCount;
    this.#streamCount = 0;
    if (length > 0)
      input.streams = Array.from({ length }, (_, i) => this.streams.source('request', request, i));
    return input;
  }

  #takeValue(): Packed {
    const value = this.#value;
    this.#value = NOTHING;
    return value;
  }

  #takeChild(index: number): ChildRequest {
    const { task, flags, extras } = this.#child;
    return {
      task: this.#declared[task]!,
      index,
      stays: (flags & Child.Stays) !== 0,
      wantsStart: (flags & Child.WantsStart) !== 0,
      wantsEvents: (flags & Child.WantsEvents) !== 0,
      extras,
    };
  }
}
