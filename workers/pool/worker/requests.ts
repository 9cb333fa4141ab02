import { toError } from '../../../supervisor/base/errors.js';
import type { Attempt } from '../../attempt/attempt.js';
import type { Control, Observer } from '../../context/dispatch.js';
import type { Outcome, TaskEvent } from '../../task/execution.js';
import type { Frame } from '../../wire/frames.js';
import { ToHost, ToWorker, type ChildRequest } from '../../wire/protocol.js';
import {
  LENIENTLY,
  cannotCross,
  NOTHING,
  pack,
  packAs,
  Sealed,
  unpack,
  type Packed,
} from '../../values/values.js';
import type { SpanReplay } from './span-replay.js';
import type { Worker } from './worker.js';

/** Children's events that may be on their way to a worker that is not reading. More are dropped and counted. */
const MOST_UNREAD_EVENTS = 10_000;
const EVENTS_PER_RECEIPT = 1000;

/** Serves what the tasks in one worker ask of the host: events, messages, actors and children. */
export class Requests {
  readonly #children = new Map<number, Control>();
  readonly #verdicts = new Map<number, (retry: boolean) => void>();
  #attached = NOTHING;
  #eventsSent = 0;
  #eventsRead = 0;

  constructor(
    private readonly worker: Worker,
    private readonly spans: SpanReplay,
  ) {}

  handle({ kind, ticket, a: request, b, body }: Frame): void {
    const attached = this.#attached;
    this.#attached = NOTHING;
    switch (kind as ToHost) {
      case ToHost.Attach:
        return void (this.#attached = body.keep());
      case ToHost.Cancel:
        return this.#children.get(request)?.cancel(unpack(body));
      case ToHost.Send:
        return this.#send(request, body);
      case ToHost.RetryVerdict:
        this.#verdicts.get(request)?.(b === 1);
        return void this.#verdicts.delete(request);
    }

    const attempt = this.worker.tickets.held.get(ticket);
    // The worker refuses its own open requests when the attempt's abort arrives.
    if (!attempt?.live) return;
    const { job } = attempt;
    switch (kind as ToHost) {
      case ToHost.Emit:
        return job.emit(unpack(body) as string, unpack(attached));
      case ToHost.Annotate:
        return job.annotate(unpack(body) as object);
      case ToHost.Reply:
        return job.reply(unpack(body));
      case ToHost.Receive:
        return this.#answer(attempt, request, 'message', job.receive());
      case ToHost.CallActor: {
        const [path, method] = unpack(body) as [string, string];
        return this.#answer(attempt, request, 'reply', job.callActor(path, method, unpack(attached)));
      }
      case ToHost.Spawn:
        return this.#spawn(attempt, request, unpack(body) as ChildRequest, attached);
    }
  }

  close(): void {
    for (const answer of this.#verdicts.values()) answer(false);
    this.#verdicts.clear();
  }

  #answer({ name }: Attempt, request: number, what: string, answer: Promise<unknown>): void {
    const { worker } = this;
    answer
      .then((value) =>
        worker.post(ToWorker.Answer, 0, request, 0, packAs(name, what, value, worker.pool.crossing)),
      )
      .catch((error: unknown) => worker.post(ToWorker.Answer, 0, request, 1, pack(toError(error))));
  }

  #send(request: number, message: Packed): void {
    try {
      this.#children.get(request)?.send(new Sealed(message.keep()));
    } catch (err) {
      this.worker.pool.host.log({
        level: 'error',
        fields: { err },
        message: 'A message to a child task was dropped.',
      });
    }
  }

  #spawn(parent: Attempt, request: number, child: ChildRequest, input: Packed): void {
    const { worker } = this;
    const local = worker.tickets.localExecutor(request);
    let settled = false;
    let dropped = 0;
    const observer: Observer = {
      started: () => worker.post(ToWorker.ChildStarted, 0, request, control.width),
      settled: (outcome) => {
        settled = true;
        this.#children.delete(request);
        this.#verdicts.delete(request);
        worker.post(ToWorker.ChildEnded, 0, request, dropped, this.#packOutcome(child.address.name, outcome));
      },
    };
    if (child.watched) {
      observer.event = (event) => void (dropped = this.#forward(request, event, dropped) ? 0 : dropped + 1);
    }

    const span = child.span && this.spans.realSpan(child.span);
    const control: Control = parent.job.submitFromWorker(
      { ...this.#withRetryQuestion(request, child), span },
      new Sealed(input),
      observer,
      local,
    );
    if (!(settled as boolean)) this.#children.set(request, control);
  }

  /** A `retry.on` function stays in the worker, so the host asks it there. */
  #withRetryQuestion(request: number, child: ChildRequest): ChildRequest {
    if (!child.asksRetry) return child;
    const on = (error: Error): Promise<boolean> =>
      new Promise((resolve) => {
        this.#verdicts.set(request, resolve);
        this.worker.post(ToWorker.MayRetry, 0, request, 0, pack(error));
      });
    return { ...child, callPolicy: { ...child.callPolicy, retry: { ...child.callPolicy.retry!, on } } };
  }

  #forward(request: number, event: TaskEvent, dropped: number): boolean {
    if (this.#eventsSent - this.#eventsRead >= MOST_UNREAD_EVENTS) return false;
    this.worker.post(ToWorker.ChildEvent, 0, request, dropped, pack(event, LENIENTLY));
    if (++this.#eventsSent % EVENTS_PER_RECEIPT === 0)
      this.worker.ping(() => (this.#eventsRead += EVENTS_PER_RECEIPT));
    return true;
  }

  #packOutcome(name: string, { value, ...outcome }: Outcome): Packed {
    try {
      return pack(value === undefined ? outcome : { ...outcome, value }, this.worker.pool.crossing);
    } catch (thrown) {
      return pack({ ...outcome, status: 'error', error: cannotCross(name, 'result', thrown, '.value') });
    }
  }
}
