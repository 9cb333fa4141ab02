/** The frames that the host sends a worker. Only this file knows what their ticket, `a`, `b` and body hold. */
import { nextTick } from '../../supervisor/base/timers.js';
import type { Job } from '../attempt/job.js';
import type { Address } from '../task/definition.js';
import type { Outcome, Place, Seat, TaskEvent } from '../task/execution.js';
import type { SpanRef } from '../util/spans.js';
import { LENIENTLY, NOTHING, pack, unpack, type Packed } from '../values/values.js';
import { packBrief, PLAIN_BRIEF, ReceivedBrief } from './brief.js';
import type { FrameWriter } from './frame-writer.js';
import type { Frame } from './frames.js';
import type { GuestSettings } from './protocol.js';
import type { SendStep, StreamLink } from './stream-link.js';

const enum Kind {
  Configure,
  Load,
  // These four describe the `Run` or `RunLocal` that follows them.
  Span,
  Brief,
  Method,
  Key,
  Run,
  RunLocal,
  Recall,
  Abort,
  Abandon,
  Answer,
  ChildStarted,
  ChildEvent,
  ChildEventsDropped,
  /** Where the children of the `ChildReturned`s that follow have run. */
  Seat,
  ChildReturned,
  ChildFailed,
  MayRetry,
  StayAwake,
  Ping,
  Close,
  StreamStep,
}

const enum Flag {
  Retried = 1,
  SendsResult = 2,
  Yields = 4,
  /** In a `Run`, the task's number is above the flags. */
  Task = 8,
}

const PLACES: readonly Place[] = ['inline', 'thread', 'process', 'remote'];

/** A ticket for the worker to claim and run. */
export interface Order {
  readonly ticket: number;
  /** The number under which its task was loaded. */
  readonly task: number;
  /** Whether it, or an ancestor, may be tried again if it fails. */
  readonly retried: boolean;
  /** Whether its items are wanted, as a stream. */
  readonly yields: boolean;
  /** Set if it is a call of the worker's actor, and not a task. */
  readonly method: { readonly name: string; readonly timeout: number; readonly key?: string } | undefined;
  /** The call's number. */
  readonly number: number;
  readonly brief: ReceivedBrief;
  /** To be released. */
  readonly input: Packed;
}

/** What a worker does on the host's word. */
export interface OrderHandler {
  /** Comes first. */
  configure(settings: GuestSettings): void;
  /** `tracing` is the version of the OpenTelemetry API, if the host traces. */
  load(task: number, address: Address, tracing: string | undefined): void;
  run(order: Order): void;
  /** Runs the child of `request` beside its parent. Its ticket is negative, and needs no claim. */
  runLocal(
    ticket: number,
    request: number,
    brief: ReceivedBrief,
    sendsResult: boolean,
    yields: boolean,
  ): void;
  /** The tickets that it has not claimed are being taken back. */
  recall(): void;
  abort(ticket: number, reason: Error): void;
  /** Its grace has passed, and it will be left running. */
  abandon(ticket: number): void;
  /** There is a CPU to spare: once it is free, it may look for more work for a moment before it sleeps. */
  stayAwake(): void;
  ping(): void;
  /** Tear down and exit. */
  close(): void;
}

/** What a worker does with the answers to its tasks' requests. A `Packed` is good until the method returns. */
export interface AnswerHandler {
  answered(request: number, failed: boolean, value: Packed): void;
  /** `width` is how many such calls would keep its pool busy. */
  childStarted(request: number, width: number): void;
  childEvent(request: number, event: TaskEvent): void;
  childEventsDropped(request: number, count: number): void;
  childReturned(
    request: number,
    attempts: number,
    isolation: Place,
    seat: Seat | undefined,
    value: Packed,
  ): void;
  childFailed(request: number, outcome: Outcome): void;
  /** Asks the `retry.on` function of a child. */
  mayRetry(request: number, error: Error): void;
}

/** The host's end. What a method sends is described in the handlers above. */
export class ToWorker {
  /** False once the worker is dying. */
  open = true;
  #flushing = false;
  #seat: Partial<Seat> = {};

  constructor(private readonly writer: FrameWriter) {}

  configure(settings: GuestSettings): void {
    this.#now(Kind.Configure, 0, 0, 0, pack(settings));
  }

  load(task: number, address: Address, tracing: string | undefined): void {
    this.#now(Kind.Load, 0, task, 0, pack([address, tracing]));
  }

  /** Call `flush` after a batch. */
  run(ticket: number, task: number, job: Job): void {
    this.#brief(job);
    const flags = (job.mayBeRetried ? Flag.Retried : 0) | (job.yields ? Flag.Yields : 0);
    this.writer.write(Kind.Run, ticket, task * Flag.Task + flags, job.number, job.packed);
  }

  /** Like `run`, for a method of the worker's actor. `name` is its name, packed. */
  invoke(ticket: number, name: Packed, job: Job): void {
    this.#span(job.brief.span);
    this.writer.write(Kind.Method, 0, job.policy.timeout, 0, name);
    if (job.key !== undefined) this.#write(Kind.Key, 0, 0, 0, pack(job.key));
    this.writer.write(Kind.Run, ticket, 0, job.number, job.packed);
  }

  runLocal(ticket: number, request: number, job: Job): void {
    if (!this.open) return;
    this.#brief(job);
    const flags = (job.resultFor === 'worker' ? 0 : Flag.SendsResult) | (job.yields ? Flag.Yields : 0);
    this.#soon(Kind.RunLocal, ticket, request, flags);
  }

  /**
   * The gate decides a recall, but a process's gate is reached by another pipe. This keeps a later frame, such as the
   * abort of the running task, from overtaking the recall and letting the tickets behind that task start.
   */
  recall(): void {
    this.#now(Kind.Recall);
  }

  abort(ticket: number, reason: Error): void {
    this.#now(Kind.Abort, ticket, 0, 0, pack(reason, LENIENTLY));
  }

  abandon(ticket: number): void {
    this.#soon(Kind.Abandon, ticket, 0, 0);
  }

  /** Call `flush` afterwards. */
  stayAwake(): void {
    this.writer.write(Kind.StayAwake);
  }

  ping(): void {
    this.#now(Kind.Ping);
  }

  close(): void {
    this.#now(Kind.Close);
  }

  /** Releases `value`. */
  answer(request: number, value: Packed): void {
    this.#soon(Kind.Answer, 0, request, 0, value);
  }

  refuse(request: number, error: Error): void {
    this.#soon(Kind.Answer, 0, request, 1, pack(error));
  }

  childStarted(request: number, width: number): void {
    this.#soon(Kind.ChildStarted, 0, request, width);
  }

  /** Returns its size. */
  childEvent(request: number, event: TaskEvent): number {
    const packed = this.open ? pack(event, LENIENTLY) : NOTHING;
    this.#soon(Kind.ChildEvent, 0, request, 0, packed);
    return packed.size;
  }

  childEventsDropped(request: number, count: number): void {
    this.#soon(Kind.ChildEventsDropped, 0, request, count);
  }

  /** Releases `value`. */
  childReturned(request: number, { attempts, isolation, worker, pool }: Outcome, value: Packed): void {
    if (worker !== this.#seat.worker || pool !== this.#seat.pool)
      this.#write(Kind.Seat, 0, 0, 0, pack((this.#seat = { worker, pool })));
    this.#soon(Kind.ChildReturned, PLACES.indexOf(isolation), request, attempts, value);
  }

  /** `outcome` is an `Outcome`, packed. Releases it. */
  childFailed(request: number, outcome: Packed): void {
    this.#soon(Kind.ChildFailed, 0, request, 0, outcome);
  }

  mayRetry(request: number, error: Error): void {
    this.#soon(Kind.MayRetry, 0, request, 0, pack(error));
  }

  readonly streamStep: SendStep = (step, channel, count, body) => {
    if (this.open) this.writer.write(Kind.StreamStep, step, channel, count, body);
    this.#flushSoon();
  };

  readonly flush = (): void => {
    this.#flushing = false;
    this.writer.flush();
  };

  /** The worker is dying, and is sent no more. */
  hangUp(): void {
    this.open = false;
  }

  #brief({ brief, topLevel }: Job): void {
    const body = packBrief(brief, topLevel);
    this.#span(brief.span);
    if (body !== NOTHING || brief.attempt > 1)
      this.#write(Kind.Brief, 0, brief.attempt, Number(brief.idempotencyKey !== undefined), body);
  }

  #span(span: SpanRef | null): void {
    if (span)
      this.#write(Kind.Span, 0, span.traceFlags, span.traceId.length, pack(span.traceId + span.spanId));
  }

  #write(kind: Kind, ticket: number, a: number, b: number, body: Packed): void {
    if (this.open) this.writer.write(kind, ticket, a, b, body);
    body.release();
  }

  #now(kind: Kind, ticket = 0, a = 0, b = 0, body = NOTHING): void {
    this.#write(kind, ticket, a, b, body);
    this.writer.flush();
  }

  /** Once the running code has finished, so that the answers to a batch of frames go in one write. */
  #soon(kind: Kind, ticket: number, a: number, b: number, body = NOTHING): void {
    this.#write(kind, ticket, a, b, body);
    this.#flushSoon();
  }

  #flushSoon(): void {
    if (this.#flushing) return;
    this.#flushing = true;
    nextTick(this.flush);
  }
}

/** The worker's end. */
export class FromHost {
  #span: SpanRef | null = null;
  #brief: ReceivedBrief | undefined;
  #method: Order['method'];
  #seat: Seat | undefined;

  constructor(
    private readonly orders: OrderHandler,
    private readonly answers: AnswerHandler,
    private readonly streams: Pick<StreamLink, 'receive'>,
  ) {}

  read({ kind, ticket, a, b, body }: Frame): void {
    const { orders, answers } = this;
    switch (kind as Kind) {
      case Kind.Run: {
        const method = this.#method;
        this.#method = undefined;
        return orders.run({
          ticket,
          task: Math.floor(a / Flag.Task),
          retried: (a & Flag.Retried) !== 0,
          yields: (a & Flag.Yields) !== 0,
          method,
          number: b,
          brief: this.#takeBrief(),
          input: body.keep(),
        });
      }
      case Kind.Span: {
        const ids = unpack(body) as string;
        return void (this.#span = { traceId: ids.slice(0, b), spanId: ids.slice(b), traceFlags: a });
      }
      case Kind.Brief:
        return void (this.#brief = new ReceivedBrief(a, this.#span, body.keep(), b === 1));
      case Kind.Method:
        return void (this.#method = { name: unpack(body) as string, timeout: a });
      case Kind.Key:
        return void (this.#method = { ...this.#method!, key: unpack(body) as string });
      case Kind.StreamStep:
        return this.streams.receive(ticket, a, b, body);
      case Kind.RunLocal:
        return orders.runLocal(
          ticket,
          a,
          this.#takeBrief(),
          (b & Flag.SendsResult) !== 0,
          (b & Flag.Yields) !== 0,
        );
      case Kind.StayAwake:
        return orders.stayAwake();
      case Kind.Configure:
        return orders.configure(unpack(body) as GuestSettings);
      case Kind.Load:
        return orders.load(a, ...(unpack(body) as [Address, string | undefined]));
      case Kind.Recall:
        return orders.recall();
      case Kind.Abort:
        return orders.abort(ticket, unpack(body) as Error);
      case Kind.Abandon:
        return orders.abandon(ticket);
      case Kind.Ping:
        return orders.ping();
      case Kind.Close:
        return orders.close();
      case Kind.Answer:
        return answers.answered(a, b === 1, body);
      case Kind.ChildStarted:
        return answers.childStarted(a, b);
      case Kind.ChildEvent:
        return answers.childEvent(a, unpack(body) as TaskEvent);
      case Kind.ChildEventsDropped:
        return answers.childEventsDropped(a, b);
      case Kind.Seat: {
        const seat = unpack(body) as Partial<Seat>;
        return void (this.#seat = seat.worker === undefined ? undefined : (seat as Seat));
      }
      case Kind.ChildReturned:
        return answers.childReturned(a, b, PLACES[ticket]!, this.#seat, body);
      case Kind.ChildFailed:
        return answers.childFailed(a, unpack(body) as Outcome);
      case Kind.MayRetry:
        return answers.mayRetry(a, unpack(body) as Error);
    }
  }

  #takeBrief(): ReceivedBrief {
    const brief = this.#brief ?? (this.#span ? new ReceivedBrief(1, this.#span, NOTHING) : PLAIN_BRIEF);
    this.#span = null;
    this.#brief = undefined;
    return brief;
  }
}
