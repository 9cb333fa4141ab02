import { AsyncResource } from 'node:async_hooks';
import { now } from '../../supervisor/base/clock.js';
import { soon } from '../../supervisor/base/timers.js';

/** A few times what it takes to wake a thread. */
const PATIENCE_MS = 0.1;
const MOST_SKIPPED = 1024;

/**
 * Keeps the event loop turning for a moment when a frame is about to come. To sleep and be woken takes longer than
 * all the rest of a short call. Timers and I/O go on meanwhile.
 *
 * Each wait that is in vain doubles the number of chances that it lets pass. So long tasks, a quiet service, and a
 * machine whose CPUs are taken, where the other side cannot run while this one looks, all pay next to nothing.
 */
export class Lookout {
  /** Whether it is looking, so that nobody needs to wake this thread. */
  awake = false;
  /** So that what it delivers does not run in the context of whoever began the wait. */
  readonly #home = new AsyncResource('overtree.lookout');
  #until = 0;
  #penalty = 0;
  #skip = 0;

  /** @param look Delivers whatever has come. The last time that it is called for a wait, `awake` is false. */
  constructor(private readonly look: () => void) {}

  /** Says whether it takes this chance. */
  begin(): boolean {
    if (this.#skip > 0) return (this.#skip--, false);
    this.#until = now() + PATIENCE_MS;
    if (!this.awake) this.#home.runInAsyncScope(soon, undefined, this.#turn);
    return (this.awake = true);
  }

  /** What it was waiting for has come. */
  found(): void {
    if (this.#until === 0) return;
    if (now() > this.#until) return this.#giveUp();
    this.#penalty >>= 1;
    this.#until = 0;
  }

  #giveUp(): void {
    this.#skip = this.#penalty;
    this.#penalty = Math.min(MOST_SKIPPED, 2 * this.#penalty + 1);
    this.#until = 0;
  }

  readonly #turn = (): void => {
    if (this.#until > 0 && now() > this.#until) this.#giveUp();
    this.awake = this.#until > 0;
    if (this.awake) soon(this.#turn);
    this.look();
  };
}
