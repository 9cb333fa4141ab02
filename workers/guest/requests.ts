import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import type { Outcome, TaskEvent } from '../task/execution.js';
import type { Frame } from '../wire/frames.js';
import { ToHost, ToWorker, type Brief } from '../wire/protocol.js';
import { Ending } from '../attempt/runner.js';
import { cannotCross, NOTHING, unpack, type Packed } from '../values/values.js';
import type { ChildCall } from './child-call.js';
import type { GuestAttempt } from './attempt.js';
import type { Server } from './server.js';

/** The requests that this worker's tasks have open with the host, by number. */
export class OpenRequests {
  readonly #questions = new Map<number, { scope: GuestAttempt; answer: Deferred<unknown> }>();
  readonly #children = new Map<number, ChildCall>();
  #last = 0;

  constructor(private readonly server: Server) {}

  ask(scope: GuestAttempt, kind: ToHost, body = NOTHING): Promise<unknown> {
    const answer = deferred<unknown>();
    this.#questions.set(++this.#last, { scope, answer });
    this.server.post(kind, scope.ticket, this.#last, 0, body);
    return answer.promise;
  }

  open(child: ChildCall): number {
    this.#children.set(++this.#last, child);
    return this.#last;
  }

  close(request: number): void {
    this.#children.delete(request);
  }

  /** An attempt has ended, so nobody is waiting for its answers or its children. */
  forget(ended: GuestAttempt): void {
    if (this.#questions.size > 0)
      for (const [request, { scope }] of this.#questions)
        if (scope === ended) this.#questions.delete(request);
    if (ended.children) for (const child of ended.children) child.orphan(new Error('Its parent has ended.'));
  }

  receive({ kind, ticket, a: request, b, body }: Frame): void {
    const child = this.#children.get(request);
    switch (kind as ToWorker) {
      case ToWorker.Answer:
        return this.#answer(request, b === 1, body);
      case ToWorker.RunLocal:
        return child
          ? child.runHere(ticket, unpack(body) as Brief)
          : this.server.post(ToHost.Finished, ticket, Ending.Threw);
      case ToWorker.ChildStarted:
        return child?.started(b);
      case ToWorker.ChildEvent:
        return child?.heard(unpack(body) as TaskEvent, b);
      case ToWorker.ChildEnded:
        return child?.ended(unpack(body) as Outcome, b);
      case ToWorker.MayRetry:
        return void child
          ?.mayRetry(unpack(body) as Error)
          .then((yes) => this.server.post(ToHost.RetryVerdict, 0, request, Number(yes)));
    }
  }

  #answer(request: number, failed: boolean, body: Packed): void {
    const question = this.#questions.get(request);
    if (!question) return;
    this.#questions.delete(request);
    try {
      question.answer[failed ? 'reject' : 'resolve'](unpack(body));
    } catch (thrown) {
      question.answer.reject(cannotCross(question.scope.name, 'message', thrown));
    }
  }
}
