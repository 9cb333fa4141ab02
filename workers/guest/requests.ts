import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import { tooManyQuestions } from '../task/errors.js';
import type { Outcome, Place, Seat, TaskEvent } from '../task/execution.js';
import { NumberMap } from '../util/number-map.js';
import type { Source } from '../values/streams.js';
import { cannotCross, unpack, type Packed } from '../values/values.js';
import type { FindStream } from '../wire/stream-link.js';
import type { ToHost } from '../wire/to-host.js';
import type { AnswerHandler } from '../wire/to-worker.js';
import type { ChildCall } from './child-call.js';

/** The answers of a task that asks and never yields would pile up on the host. */
const MOST_QUESTIONS = 100_000;

/** The attempt that waits for an answer. */
interface Asker {
  readonly name: string;
}

interface Question {
  readonly asker: Asker;
  readonly answer: Deferred<unknown>;
  /** Those in the arguments of an actor's method. */
  readonly streams: readonly Source[] | undefined;
}

/** The requests that this worker's tasks have open with the host, by number. */
export class OpenRequests implements AnswerHandler {
  readonly #questions = new NumberMap<Question>();
  readonly #askedBy = new WeakMap<Asker, Set<number>>();
  readonly #children = new NumberMap<ChildCall>();
  #last = 0;

  constructor(private readonly toHost: ToHost) {}

  nextNumber(): number {
    return ++this.#last;
  }

  /** The number for a question. Throws if `asker` has too many open. */
  nextQuestion(asker: Asker): number {
    if (this.#askedBy.get(asker)?.size === MOST_QUESTIONS) throw tooManyQuestions(asker.name, MOST_QUESTIONS);
    return this.nextNumber();
  }

  /** The answer to the question that `asker` has sent as `request`. */
  expect(request: number, asker: Asker, streams?: readonly Source[]): Promise<unknown> {
    const answer = deferred<unknown>();
    this.#questions.add(request, { asker, answer, streams });
    this.#askedBy.set(asker, (this.#askedBy.get(asker) ?? new Set<number>()).add(request));
    return answer.promise;
  }

  /** An attempt has ended, so nobody is waiting for its answers. */
  forget(ended: Asker): void {
    if (this.#questions.size === 0) return;
    for (const request of this.#askedBy.get(ended) ?? []) this.#questions.delete(request);
  }

  addChild(child: ChildCall): void {
    this.#children.add(child.request, child);
  }

  removeChild(child: ChildCall): void {
    this.#children.delete(child.request);
  }

  child(request: number): ChildCall | undefined {
    return this.#children.get(request);
  }

  /** The stream with this `index` in what was sent with `request`. */
  streamOf(request: number, index: number): ReturnType<FindStream> {
    const child = this.#children.get(request);
    if (child) return { task: child.task.address.name, source: child.streams?.[index] };
    const question = this.#questions.get(request);
    return question && { task: question.asker.name, source: question.streams?.[index] };
  }

  answered(request: number, failed: boolean, value: Packed): void {
    const question = this.#questions.get(request);
    if (!question) return;
    this.#questions.delete(request);
    this.#askedBy.get(question.asker)!.delete(request);
    try {
      question.answer[failed ? 'reject' : 'resolve'](unpack(value));
    } catch (thrown) {
      question.answer.reject(cannotCross(question.asker.name, 'message', thrown));
    }
  }

  childStarted(request: number, width: number): void {
    this.child(request)?.started(width);
  }

  childEvent(request: number, event: TaskEvent): void {
    this.child(request)?.heard(event);
  }

  childEventsDropped(request: number, count: number): void {
    this.child(request)?.dropped(count);
  }

  childReturned(
    request: number,
    attempts: number,
    isolation: Place,
    seat: Seat | undefined,
    value: Packed,
  ): void {
    this.child(request)?.returned(attempts, isolation, seat, value);
  }

  childFailed(request: number, outcome: Outcome): void {
    this.child(request)?.failed(outcome);
  }

  mayRetry(request: number, error: Error): void {
    void this.child(request)
      ?.mayRetry(error)
      .then((retry) => this.toHost.retryVerdict(request, retry));
  }
}
