import type { Claim } from './claim.js';
import type { Quota } from './quota.js';

/**
 * Which holders of a place cannot end before which held-back calls have run, across all of a supervisor's limits. A
 * deadlock can only come about as one more call is held back, so that is the call to refuse.
 */
export class WaitsFor {
  /** For each quota, those of its holders that wait for held-back calls, and which. */
  readonly #stuck = new Map<Quota, Map<Claim, Set<Claim>>>();
  /** For each held-back call, the places that wait for it. */
  readonly #behind = new Map<Claim, [Quota, Claim][]>();

  /** Notes that `claim` is held back, or that its waiters have changed. False if it could never go. */
  add(claim: Claim, waiters: readonly (Claim | undefined)[]): boolean {
    this.remove(claim);
    const places = [claim, ...waiters].flatMap((holder) => (holder ? placesOf(holder) : []));
    if (places.length === 0) return true;
    this.#behind.set(claim, places);
    for (const [quota, holder] of places) {
      const holders = this.#stuck.get(quota) ?? new Map<Claim, Set<Claim>>();
      this.#stuck.set(quota, holders.set(holder, (holders.get(holder) ?? new Set<Claim>()).add(claim)));
    }
    return !this.#isBlocked(claim, new Map());
  }

  remove(claim: Claim): void {
    const places = this.#behind.size > 0 ? this.#behind.get(claim) : undefined;
    if (!places) return;
    this.#behind.delete(claim);
    for (const [quota, holder] of places) {
      const holders = this.#stuck.get(quota)!;
      holders.get(holder)!.delete(claim);
      if (holders.get(holder)!.size === 0) holders.delete(holder);
      if (holders.size === 0) this.#stuck.delete(quota);
    }
  }

  /** `known` has what has been found of each quota. One that is being looked into counts as full, as a circle ends there. */
  #isBlocked(claim: Claim, known: Map<Quota, boolean>): boolean {
    return (
      this.#isFullForEver(claim.task, known) || (!claim.hasKeyPlace && this.#isFullForEver(claim.key, known))
    );
  }

  #isFullForEver(quota: Quota, known: Map<Quota, boolean>): boolean {
    const holders = this.#stuck.get(quota);
    if (!holders || holders.size < quota.concurrency) return false;
    if (known.has(quota)) return known.get(quota)!;
    known.set(quota, true);
    const full = [...holders.values()].every((claims) =>
      [...claims].some((one) => this.#isBlocked(one, known)),
    );
    // What was found full on the way may have rested on this one's being so.
    if (full) known.delete(quota);
    else known.set(quota, false);
    return full;
  }
}

function placesOf(holder: Claim): [Quota, Claim][] {
  const quotas = [holder.hasTaskPlace && holder.task, holder.hasKeyPlace && holder.key];
  return quotas.flatMap((quota) => (quota && quota.concurrency !== Infinity ? [[quota, holder]] : []));
}
