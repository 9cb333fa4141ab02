import { now } from '../../../supervisor/base/clock.js';
import { textOf } from '../../../supervisor/base/errors.js';
import { misuse } from '../../../supervisor/base/options.js';
import type { Attempt, Placement } from '../../../workers/attempt/attempt.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import type { Brief, News } from '../../../workers/attempt/job.js';
import type { Observer } from '../../../workers/context/dispatch.js';
import { cancelled } from '../../../workers/task/errors.js';
import type { Outcome, TaskEvent } from '../../../workers/task/execution.js';
import { wouldWaitForEver } from '../admission/errors.js';
import { DEFAULT_TERMS, type Route } from '../routing/route.js';
import type { Call } from './call.js';
import { familyOf } from './family.js';

/** Makes the call that does the work. It has not begun. */
type MakeWork = (shared: SharedWork) => Call;

/** The work that deduplicated calls have in progress. */
export class SharedWorks {
  readonly #open = new Map<string, SharedWork>();

  /**
   * The route of a caller whose work takes `work`, where it would itself have taken `usual`. A caller runs nothing: it has
   * its own signal, deadline and parent, and waits for the work with this `id`.
   */
  routeFor(id: string, usual: Route, work: Route, input: unknown, make: MakeWork): Route {
    const real = work.executor!;
    const executor: Executor = {
      name: real.name,
      isolation: real.isolation,
      crossing: undefined,
      width: (task, bytes) => real.width(task, bytes),
      submit: (attempt) => {
        const open = this.#open.get(id);
        if (open) return open.join(attempt);
        const shared = new SharedWork(
          attempt,
          make,
          () => this.#open.get(id) === shared && this.#open.delete(id),
        );
        this.#open.set(id, shared);
        shared.begin(input);
      },
      checkSend(task) {
        throw misuse(
          `Task "${task}" shares its work with other calls, so send() cannot reach it. Put the data in its input.`,
        );
      },
    };
    const stages = usual.stages.filter(({ guardsWork }) => !guardsWork);
    const terms = { ...DEFAULT_TERMS, deadline: usual.terms.deadline, grace: Infinity };
    return { ...usual, executor, stages, terms, limiter: undefined };
  }
}

const callerOf = ({ job }: Attempt): Call => job as Call;

/** One piece of work, and the calls that wait for it. It is the origin and the observer of the call that does it. */
export class SharedWork implements Observer, Placement {
  readonly kind = 'shared';
  readonly brief: Brief;
  readonly number: number;
  readonly topLevel: boolean;
  readonly #attempts = new Set<Attempt>();
  readonly #work: Call;

  /** @param close Keeps further calls from joining it. */
  constructor(
    first: Attempt,
    make: MakeWork,
    private readonly close: () => void,
  ) {
    ({ brief: this.brief, number: this.number, topLevel: this.topLevel } = first.job);
    this.#work = make(this);
    this.#add(first);
  }

  begin(input: unknown): void {
    this.#work.begin(input);
    // The callers are not quiet until it is, so that a parent's retry does not overlap it.
    this.#work.whenReleased(() => this.#attempts.forEach((attempt) => attempt.gone()));
  }

  join(attempt: Attempt): void {
    const caller = callerOf(attempt);
    const circular = caller.waiters().includes(this.#work);
    if (!circular) this.#add(attempt);
    if (circular || (caller.parent && !this.#canGoOn())) {
      this.#attempts.delete(attempt);
      this.#canGoOn();
      attempt.fail('rejected', wouldWaitForEver(caller.execution));
    } else if (this.#work.state === 'running') attempt.started(now());
  }

  *callers(): Generator<Call> {
    for (const attempt of this.#attempts) yield callerOf(attempt);
  }

  // What the work says. The supervisor's listeners hear it once, as the news of the oldest caller.

  started(): void {
    for (const attempt of [...this.#attempts]) attempt.started(now());
  }

  announce(news: News): void {
    if (news.type === 'task.start' || news.type === 'task.end') return;
    const [oldest, ...others] = [...this.callers()].filter(({ state }) => state !== 'settled');
    for (const { brief } of others) brief.tellHandles(brief.eventOf(news));
    oldest?.brief.announce(news);
  }

  event(event: TaskEvent): void {
    for (const { brief } of this.callers()) brief.tellHandles(event);
  }

  annotate(fields: object): void {
    for (const { brief } of this.callers()) brief.annotate(fields);
  }

  settled(outcome: Outcome): void {
    this.close();
    for (const caller of [...this.callers()]) caller.inherit(outcome);
  }

  // A caller that leaves.

  abort(attempt: Attempt, reason: Error): void {
    if (this.#attempts.size > 1) {
      this.#attempts.delete(attempt);
      if (callerOf(attempt).parent) this.#canGoOn();
      return attempt.gone();
    }
    this.close();
    // Work that has outrun its last caller's deadline counts against its breaker.
    const status = textOf(reason, 'code') === 'ERR_TASK_TIMEOUT' ? 'timeout' : 'cancelled';
    if (this.#work.state !== 'settled') this.#work.stop(status, cancelled(attempt.name, reason));
  }

  kill(): void {
    this.#work.hasten();
  }

  #add(attempt: Attempt): void {
    this.#attempts.add(attempt);
    attempt.place(this);
    this.#work.lift(callerOf(attempt));
  }

  /** Its callers have changed. Whether all of it that a limit holds back can still expect its turn. */
  #canGoOn(): boolean {
    const verdicts = familyOf(this.#work).map(
      ({ route, claim }) => !claim || route.limiter!.reconsider(claim),
    );
    return !verdicts.includes(false);
  }
}
