import { deferred, type Deferred } from '../../../supervisor/base/deferred.js';

/** A run. It cannot end before those that have it in their lineage do. */
export interface Party {
  readonly lineage: readonly unknown[];
}

/** Lets runs have each conversation one at a time, in the order in which they asked. */
export class ConversationLock {
  /** The first in each line holds the key. */
  readonly #lines = new Map<string, Map<Party, Deferred<void>>>();
  /** For each run, the key that it and each of those below it is in line for. A run joins only one line. */
  readonly #below = new Map<unknown, Map<Party, string>>();

  holder(key: string): Party | undefined {
    return this.#lines.get(key)?.keys().next().value;
  }

  /** Resolves when it is the turn of `party`, which must `leave` whether or not that time comes. */
  join(key: string, party: Party): Promise<void> {
    const line = this.#lines.get(key) ?? new Map<Party, Deferred<void>>();
    const turn = deferred();
    this.#lines.set(key, line.set(party, turn));
    for (const above of party.lineage)
      this.#below.set(above, (this.#below.get(above) ?? new Map<Party, string>()).set(party, key));
    if (line.size === 1) turn.resolve();
    return turn.promise;
  }

  leave(key: string, party: Party): void {
    const line = this.#lines.get(key);
    line?.delete(party);
    for (const above of party.lineage) {
      const below = this.#below.get(above);
      if (below?.delete(party) && below.size === 0) this.#below.delete(above);
    }
    if (line?.size) line.values().next().value!.resolve();
    else this.#lines.delete(key);
  }

  /** Whether the holder of `key` is itself waiting for `party`, directly or through other keys. */
  wouldDeadlock(key: string, party: Party): boolean {
    // Nothing waits for a run at the top, until it holds a key.
    if (party.lineage.length === 1) return false;
    const wanted = new Set([key]);
    for (const each of wanted) {
      const holder = this.holder(each);
      if (!holder) continue;
      if (party.lineage.includes(holder)) return true;
      for (const [waiter, other] of this.#below.get(holder)!)
        if (this.holder(other) !== waiter) wanted.add(other);
    }
    return false;
  }
}
