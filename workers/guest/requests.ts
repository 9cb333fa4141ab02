import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import type { Outcome, Place, TaskEvent } from '../task/execution.js';
import { NumberMap } from '../util/number-map.js';
import { cannotCross, unpack, type Packed } from '../values/values.js';
import type { ToHost } from '../wire/to-host.js';
import type { AnswerHandler } from '../wire/to-worker.js';
import type { ChildCall } from './child-call.js';

interface Question {
  readonly request: number;
  /** The attempt that waits for the answer. */
  readonly asker: { readonly name: string };
  readonly answer: Deferred<unknown>;
}

/** The requests that this worker's tasks have open with the host, by number. */
export class OpenRequests implements AnswerHandler {
  readonly #questions = new NumberMap<Question>();
  readonly #children = new NumberMap<ChildCall>();
  #last = 0;

  constructor(private readonly toHost: ToHost) {}

  nextNumber(): number {
    return ++this.#last;
  }

  /** The answer to the question that `asker` has sent as `request`. */
  expect(request: number, asker: Question['asker']): Promise<unknown> {
    const answer = deferred<unknown>();
    this.#questions.add(request, { request, asker, answer });
    return answer.promise;
  }

  /** An attempt has ended, so nobody is waiting for its answers. */
  forget(ended: Question['asker']): void {
    if (this.#questions.size === 0) return;
    for (const { request, asker } of this.#questions.values())
      if (asker === ended) this.#questions.delete(request);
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

  answered(request: number, failed: boolean, value: Packed): void {
    const question = this.#questions.get(request);
    if (!question) return;
    this.#questions.delete(request);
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

  childReturned(request: number, attempts: number, isolation: Place, value: Packed): void {
    this.child(request)?.returned(attempts, isolation, value);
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
