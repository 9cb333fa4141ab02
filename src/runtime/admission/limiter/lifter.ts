import { now, startRealTimer } from '../../../../supervisor/base/clock.js';
import type { Timer } from '../../../../supervisor/base/timers.js';
import { awaitedBy, type Floor, type Limited } from './claim.js';

const SOONEST_MS = 2;
const LATEST_MS = 100;
/** It rests for this many times as long as a look has taken. */
const REST = 20;

/**
 * A pool's lanes rest on a call's waiting only for deeper ones. One that waits for a limit or for shared work waits for
 * strangers, which may be queued for the very worker that its parent holds. While there are such waiters, this looks for
 * what they wait for in the pools' queues, and moves it to the deepest waiter's lane.
 *
 * It looks from time to time, so that only what is really kept waiting is moved. Moving all that might be would have two
 * parents push each other into ever deeper lanes, each with workers of its own.
 */
export class Lifter<Waiter> {
  /** By level. */
  readonly #waiters = new Map<number, Map<Waiter, Floor>>();
  readonly #levels = new Map<Waiter, number>();
  #timer: Timer | undefined;
  #delayMs = SOONEST_MS;
  #leastMs = SOONEST_MS;

  /** @param awaited The calls that a waiter waits for. */
  constructor(private readonly awaited: (waiter: Waiter) => Iterable<Limited>) {}

  get busy(): boolean {
    return this.#levels.size > 0;
  }

  add(waiter: Waiter, floor: Floor): void {
    const { level } = floor;
    this.remove(waiter);
    this.#levels.set(waiter, level);
    this.#waiters.set(level, (this.#waiters.get(level) ?? new Map<Waiter, Floor>()).set(waiter, floor));
    this.lookSoon();
  }

  remove(waiter: Waiter): void {
    const level = this.busy ? this.#levels.get(waiter) : undefined;
    if (level === undefined) return;
    this.#levels.delete(waiter);
    const peers = this.#waiters.get(level)!;
    peers.delete(waiter);
    if (peers.size === 0) this.#waiters.delete(level);
  }

  /** What the waiters wait for has changed. */
  lookSoon(): void {
    if (this.busy && (!this.#timer || this.#delayMs > this.#leastMs)) this.#lookIn(this.#leastMs);
  }

  #lookIn(ms: number): void {
    this.#timer?.close();
    this.#delayMs = ms;
    this.#timer = startRealTimer(ms, () => this.#look())?.unref();
  }

  #look(): void {
    this.#timer = undefined;
    if (!this.busy) return;
    const began = now();
    const [waiter, floor] = this.#waiters
      .get(Math.max(...this.#waiters.keys()))!
      .entries()
      .next().value!;
    for (const call of queuedUnder(this.awaited(waiter))) call.lift(floor);
    this.#leastMs = Math.max(SOONEST_MS, REST * (now() - began));
    this.#lookIn(Math.max(this.#leastMs, Math.min(LATEST_MS, 2 * this.#delayMs)));
  }
}

/** Of `calls` and all that they wait for, through any number of limits, those that wait for a worker. */
function* queuedUnder(calls: Iterable<Limited>): Generator<Limited> {
  const limiters = new Set<object>();
  const found = new Set(calls);
  for (const call of awaitedBy(found)) {
    const { claim } = call;
    if (!claim?.attempt) {
      if (call.attempt?.state === 'waiting' && call.executor.relocate) yield call;
    } else if (!limiters.has(claim.limiter)) {
      limiters.add(claim.limiter);
      for (const holder of claim.limiter.holders()) found.add(holder);
    }
  }
}
