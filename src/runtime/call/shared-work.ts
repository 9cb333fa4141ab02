import { now } from '../../../supervisor/base/clock.js';
import { textOf } from '../../../supervisor/base/errors.js';
import { misuse } from '../../../supervisor/base/options.js';
import { nextTick } from '../../../supervisor/base/timers.js';
import type { Attempt, Placement } from '../../../workers/attempt/attempt.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import type { Brief, News } from '../../../workers/attempt/job.js';
import type { Observer } from '../../../workers/context/dispatch.js';
import type { Address } from '../../../workers/task/definition.js';
import { cancelled } from '../../../workers/task/errors.js';
import type { Outcome, TaskEvent } from '../../../workers/task/execution.js';
import { unmark } from '../../../workers/values/values.js';
import { wouldWaitForEver } from '../admission/errors.js';
import { awaitedBy, type Limited } from '../admission/limiter/claim.js';
import { Lifter } from '../admission/limiter/lifter.js';
import type { Stage } from '../admission/stage.js';
import { DEFAULT_TERMS, type Route } from '../routing/route.js';
import type { Call } from './call.js';

/** Makes the call that does the work. It has not begun. */
type MakeWork = (shared: SharedWork, route: Route) => Call;

/** The work that deduplicated calls have in progress. */
export class SharedWorks {
  readonly #open = new Map<string, SharedWork>();
  /** Tasks that have no module may have one name and different code, so they go by a number. */
  readonly #numbers = new WeakMap<Address, number>();
  #lastNumber = 0;

  /** What calls have in common if they share work. */
  idOf(address: Address, key: string | undefined, dedupeId: string): string {
    if (address.module === undefined && !this.#numbers.has(address))
      this.#numbers.set(address, ++this.#lastNumber);
    return JSON.stringify([this.#numbers.get(address) ?? address.key, key, dedupeId]);
  }

  /** No more calls join the work that is in progress. */
  close(): void {
    this.#open.clear();
  }

  /**
   * The route of a caller whose work takes `work`, where it would itself have taken `usual`. A caller runs nothing: it has
   * its own signal, deadline and parent, and waits for the work with this `id`.
   */
  routeFor(id: string, usual: Route, work: Route, input: unknown, make: MakeWork): Route {
    const real = work.executor!;
    const executor: Executor & { work: Call | undefined } = {
      work: undefined,
      name: real.name,
      isolation: real.isolation,
      crossing: undefined,
      recordsChildren: false,
      width: (task, bytes) => real.width(task, bytes),
      submit: (attempt) => {
        const open = this.#open.get(id);
        executor.work = open?.work;
        if (open) return open.join(attempt);
        const shared = new SharedWork(
          attempt,
          work,
          make,
          () => this.#open.get(id) === shared && this.#open.delete(id),
        );
        this.#open.set(id, shared);
        executor.work = shared.work;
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
  readonly work: Call;
  readonly #attempts = new Set<Attempt>();
  /** How many callers each parent has. */
  readonly #parents = new Map<Call, number>();
  /** Callers that stand for its abandoned code, one for each parent. */
  readonly #abandoned = new Map<Call, Call>();
  /** For callers in a deeper lane than the work. */
  readonly #lifter = new Lifter<Attempt>(() => [this.work]);

  /** @param close Keeps further calls from joining it. */
  constructor(
    first: Attempt,
    route: Route,
    make: MakeWork,
    private readonly close: () => void,
  ) {
    ({ brief: this.brief, number: this.number, topLevel: this.topLevel } = first.job);
    const last: Stage = { enter: () => true, released: () => this.#recover() };
    this.work = make(this, { ...route, stages: [...route.stages, last] });
    this.work.lift(callerOf(first));
    this.#add(first);
  }

  begin(input: unknown): void {
    this.work.begin(input);
    // The callers are not quiet until it is, so that a parent's retry does not overlap it.
    this.work.whenReleased(() => {
      if (this.work.abandoned > 0) this.#abandon();
      for (const attempt of this.#attempts) attempt.gone();
    });
  }

  join(attempt: Attempt): void {
    const caller = callerOf(attempt);
    const circular = caller.waiters().includes(this.work);
    if (!circular && (!this.#add(attempt) || this.#canGoOn())) {
      // Not at once: whoever has made the call has yet to take hold of it.
      return nextTick(() => {
        if (this.work.state === 'running' && attempt.state === 'waiting') attempt.started(now());
      });
    }
    if (!circular) this.#remove(attempt);
    attempt.fail('rejected', wouldWaitForEver(caller.execution));
  }

  *callers(): Generator<Call> {
    for (const attempt of this.#attempts) yield callerOf(attempt);
  }

  // What the work says. The supervisor's listeners hear it once, as the news of the oldest caller.

  announce(news: News): void {
    if (news.type === 'task.end') return;
    const live = [...this.#attempts].filter((attempt) => callerOf(attempt).state !== 'settled');
    // A caller announces its own first start.
    const starting = new Set(
      news.type === 'task.start' ? live.filter(({ state }) => state === 'waiting') : [],
    );
    const [oldest, ...others] = live.filter((attempt) => !starting.has(attempt)).map(callerOf);
    for (const attempt of starting) attempt.started(now());
    if (news.type === 'task.start' || news.type === 'task.retry')
      for (const attempt of live) callerOf(attempt).mirror(news.type === 'task.start' ? 'running' : 'queued');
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
    for (const attempt of this.#attempts) this.#lifter.remove(attempt);
    // What was moved to one caller's thread would be missing for the others.
    if (this.#attempts.size > 1) unmark(outcome.value);
    for (const caller of [...this.callers()]) caller.inherit(outcome);
  }

  // A caller that leaves.

  abort(attempt: Attempt, reason: Error): void {
    if (this.#attempts.size > 1) {
      this.#remove(attempt);
      return attempt.gone();
    }
    this.close();
    // Work that has outrun its last caller's deadline counts against its breaker.
    const status = textOf(reason, 'code') === 'ERR_TASK_TIMEOUT' ? 'timeout' : 'cancelled';
    if (this.work.state !== 'settled') this.work.stop(status, cancelled(attempt.name, reason));
  }

  kill(): void {
    this.work.hasten();
  }

  #abandon(): void {
    for (const caller of this.callers()) if (caller.parent) this.#abandoned.set(caller.parent, caller);
    for (const caller of this.#abandoned.values()) caller.countAbandoned(1);
  }

  #recover(): void {
    for (const caller of this.#abandoned.values()) caller.countAbandoned(-1);
  }

  /** Returns whether the work may now be keeping a place of some limit that it was not before. */
  #add(attempt: Attempt): boolean {
    const caller = callerOf(attempt);
    const { level, lifts } = caller;
    this.#attempts.add(attempt);
    attempt.place(this);
    if (level > this.work.level) this.#lifter.add(attempt, { level, lifts });
    return this.#count(caller, 1) === 1 && holdsPlaces(caller);
  }

  #remove(attempt: Attempt): void {
    const caller = callerOf(attempt);
    this.#attempts.delete(attempt);
    this.#lifter.remove(attempt);
    if (this.#count(caller, -1) === 0 && holdsPlaces(caller)) this.#canGoOn();
  }

  /** Returns how many callers its parent has now. */
  #count({ parent }: Call, change: number): number | undefined {
    if (!parent) return undefined;
    const count = (this.#parents.get(parent) ?? 0) + change;
    if (count > 0) this.#parents.set(parent, count);
    else this.#parents.delete(parent);
    return count;
  }

  /** Its callers have changed. Whether all of it that a limit holds back can still expect its turn. */
  #canGoOn(): boolean {
    const verdicts = [...awaitedBy(new Set<Limited>([this.work]))].map(
      ({ claim }) => !claim || claim.limiter.reconsider(claim),
    );
    return !verdicts.includes(false);
  }
}

/** Whether any call that waits for `caller` comes under a limit. */
function holdsPlaces(caller: Call): boolean {
  return caller.waiters().some(({ claim }) => claim !== undefined);
}
