import type { Memory } from '../redis/server-watch.js';

/** Jobs fill a server this far. The rest is for letters, locks and its other users. */
const FULL_SHARE = 0.8;
/** A caller may have this much of a server that others have filled further. */
const LEAST_SHARE = 0.01;
/** How the limit grows at each survey, on a server that does not say what it has. */
const GROWTH = { factor: 1.25, bytes: 2 ** 16 };

/**
 * How many bytes of jobs one caller may have in Redis. A server that is full gives no job to a node, so a backlog
 * that filled it would never drain.
 */
export class Room {
  #used = 0;
  #limit = Infinity;
  #memory: Memory | undefined;
  #shedding = false;

  /** The bytes to take out of Redis, so that nodes can have the rest. */
  get excess(): number {
    return this.#shedding ? Math.max(0, this.#used - this.#limit) : 0;
  }

  /** There is always room to try one. */
  fits(bytes: number): boolean {
    return this.#used === 0 || this.#used + bytes <= this.#limit;
  }

  /** Whether a job that has been refused is itself the trouble. */
  couldNeverFit(bytes: number): boolean {
    return this.#memory !== undefined && this.#memory.used < this.#memory.max && bytes > this.#memory.max / 2;
  }

  add(bytes: number): void {
    this.#used += bytes;
  }

  remove(bytes: number): void {
    this.#used -= bytes;
  }

  /** Takes only half of what is free, because other callers have seen the same figures. */
  surveyed(memory: Memory | undefined): void {
    this.#memory = memory;
    this.#shedding = false;
    if (!memory) this.#limit = this.#limit * GROWTH.factor + GROWTH.bytes;
    else if (memory.refuses && memory.used > memory.max) this.overflowed();
    else
      this.#limit = Math.max(
        LEAST_SHARE * memory.max,
        this.#used + (FULL_SHARE * memory.max - memory.used) / 2,
      );
  }

  /** The server is out of memory. */
  overflowed(): void {
    this.#limit = this.#used / 2;
    this.#shedding = true;
  }
}
