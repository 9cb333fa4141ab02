import type { AsyncResource } from 'node:async_hooks';
import { Stint } from '../../../../supervisor/base/stint.js';
import { nextTick, soon } from '../../../../supervisor/base/timers.js';
import type { Attempt, Placement } from '../../../../workers/attempt/attempt.js';
import type { Outcome } from '../../../../workers/task/execution.js';
import { isLimiting, type Limit, type PerKey } from '../../../../workers/task/limits.js';
import { Line, Turns } from '../../../../workers/util/fair-queue.js';
import { LinkedList } from '../../../../workers/util/linked-list.js';
import { keyQueueFull, wouldWaitForEver } from '../errors.js';
import type { Applicant, Stage } from '../stage.js';
import { Claim, type ClaimKeeper, type Floor, type KeyState, type Limited } from './claim.js';
import { Expiries } from './expiries.js';
import { Keys } from './keys.js';
import { Lifter } from './lifter.js';
import { Quota } from './quota.js';
import type { WaitsFor } from './waits-for.js';

/**
 * Where a task calls itself, each call that is let through may be one more parent that needs a deeper lane and a worker.
 * After this many lifts, the deepest calls go before all others, so that the parents that have workers can end.
 */
const MOST_LIFTS = 4;
const BEFORE_ALL = 2 ** 900;

/**
 * The one queue under all of a task's limits. An attempt waits here until the task and its key both have room, and then
 * takes from both at once, so that no key holds one thing while it waits for another. Keys take turns.
 */
export class Limiter implements Stage, Placement, ClaimKeeper {
  readonly guardsWork = true;
  readonly #quota: Quota;
  readonly #keys: Keys;
  readonly #turns = new Turns<Claim>();
  /** Those that have one of the task's places. */
  readonly #holders = new LinkedList<Claim>();
  readonly #spentOfTask: Expiries<Quota> | undefined;
  readonly #spentOfKeys: Expiries<KeyState> | undefined;
  /** Without a limit on keys, their calls wait in the pool, and `maxQueue` counts them there. */
  readonly #limitsKeys: boolean;
  readonly #limitsTask: boolean;
  /** For those that are held back while their ancestors have workers. */
  readonly #lifter = new Lifter<Claim>((claim) => (needsOnlyTime(claim) ? [] : this.holders()));
  #admitted = 0;
  #held = 0;
  #awake = false;

  /** @param home Where timers start, so that they do not hold on to some caller's AsyncLocalStorage. */
  constructor(
    private readonly task: string,
    limit: Limit,
    private readonly perKey: PerKey,
    private readonly waitsFor: WaitsFor,
    private readonly home: AsyncResource,
  ) {
    this.#quota = new Quota(limit);
    this.#keys = new Keys(task, perKey);
    this.#limitsKeys = isLimiting(perKey);
    this.#limitsTask = isLimiting(limit);
    this.#spentOfTask =
      limit.rate && new Expiries(limit.rate.period, (quota) => (quota.returnPermit(true), this.#wake()));
    this.#spentOfKeys =
      perKey.rate &&
      new Expiries(perKey.rate.period, (key) => {
        key.returnPermit(true);
        this.#review(key);
        this.#keys.release(key);
      });
  }

  get health(): Record<'admitted' | 'queued' | 'keys', number> & { task: string } {
    return { task: this.task, admitted: this.#admitted, queued: this.#held, keys: this.#keys.size };
  }

  // As a stage.

  enter(applicant: Applicant): true | Error {
    const call = applicant as Limited;
    const key = this.#keys.use(call.key);
    const { maxQueue = Infinity } = this.perKey;
    const claim = new Claim(call, this, this.#quota, key);
    const full = key.queued >= maxQueue && (!this.#limitsKeys || this.holdsBack(claim));
    const answer = full ? keyQueueFull(this.task, call.key, maxQueue) : (key.breaker?.enter(call) ?? true);
    if (answer !== true) return (this.#keys.release(key), answer);
    call.claim = claim;
    this.#count(claim, !this.#limitsKeys);
    return true;
  }

  settled(call: Applicant, outcome: Outcome): void {
    const claim = (call as Limited).claim!;
    this.#count(claim, false);
    if (this.perKey.breaker) this.home.runInAsyncScope(() => this.#keys.record(claim.key, call, outcome));
  }

  released(call: Applicant): void {
    const claim = (call as Limited).claim!;
    const { key } = claim;
    this.rest(claim);
    if (claim.hasKeyPlace) key.returnPlace();
    claim.hasKeyPlace = false;
    this.#review(key);
    this.#keys.release(key);
  }

  // For the attempts of a call that has entered.

  /** Whether an attempt of it would have to wait here. */
  holdsBack({ key, hasKeyPlace }: Claim): boolean {
    return this.#turns.next !== undefined || !this.#quota.allows() || !key.allows(hasKeyPlace);
  }

  /** Gives `attempt` to its executor, now or when its turn has come. */
  submit(claim: Claim, attempt: Attempt): void {
    if (!this.holdsBack(claim)) return this.#admit(claim, attempt);
    const { call, key } = claim;
    claim.attempt = attempt;
    claim.priority = call.lifts < MOST_LIFTS ? attempt.priority : BEFORE_ALL * call.level;
    claim.order = attempt.order;
    attempt.place(this);
    if (call.executor.queuedBytes) attempt.countIn(call.executor.queuedBytes);
    call.executor.holdBack?.(1);
    this.#held++;
    if (!claim.hasKeyPlace) this.#count(claim, true);
    (claim.hasKeyPlace ? (key.retries ??= new Line()) : (key.calls ??= new Line())).push(claim);
    this.#review(key);
    if (this.reconsider(claim)) return;
    this.#withdraw(claim);
    attempt.fail('rejected', wouldWaitForEver(call.execution));
  }

  reconsider(claim: Claim): boolean {
    if (!claim.attempt) return true;
    const { call } = claim;
    const waiters = call.waiters();
    if (waiters.length === 0 && !claim.hasKeyPlace) return (this.#forget(claim), true);
    const claims = waiters.map((waiter) => waiter.claim);
    const floor = floorOf(call, waiters);
    if (floor.level > 0) this.home.runInAsyncScope(() => this.#lifter.add(claim, floor));
    else this.#lifter.remove(claim);
    return this.waitsFor.add(claim, claims);
  }

  *holders(): Generator<Limited> {
    const hasPlaces = Math.min(this.#quota.concurrency, this.perKey.concurrency ?? Infinity) !== Infinity;
    for (const { call, hasPermits } of this.#holders) if (hasPlaces || hasPermits) yield call;
  }

  started(claim: Claim): void {
    this.#count(claim, false);
    this.ended(claim, true);
  }

  /** Its attempt has ended. One that had `reached` a worker may have started, whatever has been heard of it. */
  ended(claim: Claim, reached: boolean): void {
    if (!claim.hasPermits) return;
    const { key } = claim;
    claim.hasPermits = false;
    if (key.awaitingWorker === claim) {
      key.awaitingWorker = undefined;
      this.#review(key);
    }
    if (!reached) return (this.#quota.returnPermit(), key.returnPermit(), this.#review(key));
    if (!this.#spentOfTask && !this.#spentOfKeys) return;
    if (this.#spentOfTask) this.#quota.spendPermit();
    if (this.#spentOfKeys) {
      key.spendPermit();
      key.users++;
    }
    this.home.runInAsyncScope(() => (this.#spentOfTask?.add(this.#quota), this.#spentOfKeys?.add(key)));
  }

  /** None of its code is running, and it may not run again for a while. */
  rest(claim: Claim): void {
    if (!claim.hasTaskPlace) return;
    claim.hasTaskPlace = false;
    this.#holders.remove(claim);
    this.#admitted--;
    this.#quota.returnPlace();
    this.#wake();
  }

  // As a placement.

  abort(attempt: Attempt): void {
    this.#withdraw((attempt.job as unknown as Limited).claim!);
    attempt.gone();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  #admit(claim: Claim, attempt: Attempt): void {
    this.#quota.take();
    claim.key.take(claim.hasKeyPlace);
    claim.hasTaskPlace = claim.hasKeyPlace = claim.hasPermits = true;
    if (this.#limitsTask && claim.call.sticky) claim.key.awaitingWorker = claim;
    this.#holders.append(claim);
    this.#admitted++;
    if (this.#limitsKeys) this.#count(claim, false);
    this.#review(claim.key);
    if (this.#lifter.busy) this.home.runInAsyncScope(() => this.#lifter.lookSoon());
    claim.call.executor.submit(attempt);
  }

  #withdraw(claim: Claim): void {
    const { key } = claim;
    if (!key.calls?.remove(claim) && !key.retries?.remove(claim)) return;
    this.#letGo(claim);
    this.#review(key);
  }

  /** It has left its line. */
  #letGo(claim: Claim): Attempt {
    const attempt = claim.attempt!;
    claim.attempt = undefined;
    claim.call.executor.holdBack?.(-1);
    this.#held--;
    this.#forget(claim);
    return attempt;
  }

  /** Nothing waits for it here any more. */
  #forget(claim: Claim): void {
    this.waitsFor.remove(claim);
    this.#lifter.remove(claim);
  }

  #count(claim: Claim, queued: boolean): void {
    claim.key.queued += Number(queued) - Number(claim.queued);
    claim.queued = queued;
  }

  /** Only a line whose key has room takes turns. */
  #review(key: KeyState): void {
    if (key.calls) this.#turns.update(key.calls, key.allows());
    if (key.retries) this.#turns.update(key.retries, key.allows(true));
    this.#wake();
  }

  /** Not at once, as an attempt that its executor fails would let the next one through, to any depth. */
  #wake(): void {
    if (this.#awake || !this.#turns.next || !this.#quota.allows()) return;
    this.#awake = true;
    nextTick(this.#serve);
  }

  readonly #serve = (): void => {
    const stint = new Stint();
    for (let line; (line = this.#turns.next) && this.#quota.allows();) {
      if (stint.spent()) return soon(this.#serve);
      const claim = this.#turns.serve(line);
      this.#admit(claim, this.#letGo(claim));
    }
    this.#awake = false;
  };
}

/** The lane below those of all its `waiters`. Its own is deeper still if it is a stream. */
function floorOf({ level, lifts }: Limited, waiters: readonly Limited[]): Floor {
  const below = waiters.reduce((deepest, waiter) => Math.max(deepest, waiter.level + 1), 0);
  return { level: Math.min(level, below), lifts };
}

/** Whether it goes before all others, and the permits that it lacks are on their way back. */
function needsOnlyTime({ priority, task, key, hasKeyPlace }: Claim): boolean {
  return priority >= BEFORE_ALL && task.willAllow() && key.willAllow(hasKeyPlace);
}
