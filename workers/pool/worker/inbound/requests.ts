import { toError } from '../../../../supervisor/base/errors.js';
import type { Attempt } from '../../../attempt/attempt.js';
import type { LogRecord } from '../../../context/log.js';
import type { Notice, Request } from '../../../context/uplink.js';
import { tooMuchUnread } from '../../../task/errors.js';
import type { TaskEvent } from '../../../task/execution.js';
import { NumberMap } from '../../../util/number-map.js';
import { packAs, type Crossing, type Packed } from '../../../values/values.js';
import type { ChildRequest, RequestHandler } from '../../../wire/reports.js';
import type { FindStream } from '../../../wire/stream-link.js';
import type { ToWorker } from '../../../wire/to-worker.js';
import { RequestedChild, type ParentWorker } from './requested-child.js';
import type { SpanReplay } from './span-replay.js';
import { Unread } from './unread.js';
import type { Tickets } from '../tickets.js';

/** Children's events that may be on their way to a worker that is not reading. More are dropped and counted. */
const MOST_UNREAD_EVENTS = 10_000;
/** A large event counts as several, so that they come to no more than 64 MB. */
const BYTES_PER_EVENT = 2 ** 26 / MOST_UNREAD_EVENTS;
/** A refusal would be about as large. */
const SMALL_ANSWER = 4096;

export interface AskingWorker {
  ping(answered: () => void): void;
  log(record: LogRecord): void;
}

/**
 * Passes what the tasks in one worker say to their calls, and sends the answers back. An attempt that is over is not
 * heard: the worker refuses its own open requests when the abort arrives.
 */
export class Requests implements RequestHandler, ParentWorker {
  readonly #children = new NumberMap<RequestedChild>();
  readonly #events: Unread;
  /** In bytes: its children's outcomes, and what it has asked for. */
  readonly #answers: Unread;

  constructor(
    private readonly tickets: Pick<Tickets, 'get' | 'sendLocal'>,
    readonly toWorker: ToWorker,
    private readonly crossing: Crossing,
    private readonly spans: SpanReplay,
    private readonly unreadMb: number,
    private readonly worker: AskingWorker,
  ) {
    const ping = (answered: () => void): void => worker.ping(answered);
    this.#events = new Unread(MOST_UNREAD_EVENTS, ping);
    this.#answers = new Unread(unreadMb * 2 ** 20, ping);
  }

  notify(ticket: number, notice: Notice): void {
    this.#live(ticket)?.job.uplink.notify(notice);
  }

  ask(ticket: number, request: number, question: Request): void {
    // An actor that has been told to stop may still save what it has.
    const attempt = question.type === 'saved' ? this.tickets.get(ticket) : this.#live(ticket);
    if (!attempt) return;
    if (question.type === 'actor' && question.span)
      question = { ...question, span: this.spans.realSpan(question.span) };
    const what = question.type === 'receive' ? 'message' : 'reply';
    attempt.job.uplink
      .request(question)
      .then((value) =>
        this.deliver(attempt.name, what, value, (packed) => this.toWorker.answer(request, packed)),
      )
      .catch((error: unknown) => this.toWorker.refuse(request, toError(error)));
  }

  spawn(ticket: number, request: number, asked: ChildRequest, input: Packed): void {
    const parent = this.#live(ticket);
    if (!parent) return;
    const span = asked.extras?.span;
    const child = new RequestedChild(this, request, asked, span ? this.spans.realSpan(span) : null);
    this.#children.add(request, child);
    child.open(parent, input);
  }

  cancel(request: number, reason: unknown): void {
    this.#children.get(request)?.cancel(reason);
  }

  send(request: number, message: Packed, signal?: string): void {
    try {
      this.#children.get(request)?.send(message.keep(), signal);
    } catch (err) {
      this.worker.log({ level: 'error', fields: { err }, message: 'A message to a child task was dropped.' });
    }
  }

  retryVerdict(request: number, retry: boolean): void {
    this.#children.get(request)?.decide(retry);
  }

  /** The output of a child, or one of the streams in an attempt's input. */
  readonly findStream: FindStream = (owner, number, index) => {
    if (owner === 'request') return this.#children.get(number)?.output;
    const job = this.#live(number)?.job;
    return job && { task: job.name, source: job.uplink.streams.input(index) };
  };

  /** The worker has died. */
  close(): void {
    for (const child of this.#children.values()) child.decide(false);
  }

  // What children need.

  runLocally(attempt: Attempt, request: number): void {
    this.tickets.sendLocal(attempt, request);
  }

  forwardEvent(request: number, event: TaskEvent): boolean {
    if (this.#events.full) return false;
    this.#events.add(Math.ceil(this.toWorker.childEvent(request, event) / BYTES_PER_EVENT));
    return true;
  }

  deliver(task: string, what: string, value: unknown, send: (packed: Packed) => void): void {
    const packed = packAs(task, what, value, this.crossing);
    const { size } = packed;
    if (size > SMALL_ANSWER && this.#answers.stalled) {
      packed.release();
      throw tooMuchUnread(task, what, this.unreadMb);
    }
    send(packed);
    this.#answers.add(size);
  }

  childSettled(request: number): void {
    this.#children.delete(request);
  }

  #live(ticket: number): Attempt | undefined {
    const attempt = this.tickets.get(ticket);
    return attempt?.live ? attempt : undefined;
  }
}
