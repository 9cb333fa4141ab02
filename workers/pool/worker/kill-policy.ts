import { afterPendingIo } from '../../../supervisor/base/clock.js';
import type { Attempt } from '../../attempt/attempt.js';
import type { Tickets } from './tickets.js';

/** How long a shared worker has to show that its event loop turns. */
const PROBE_MS = 1000;

export interface KillableWorker {
  isAlive(): boolean;
  /** Delivers whatever frames can be had without waiting. */
  poll(): void;
  /** Calls back once its event loop has dealt with everything sent so far. */
  ping(answered: () => void): void;
  retire(): void;
  destroy(): void;
}

/**
 * Decides what becomes of a worker whose attempt has outlived its grace.
 *
 * | The worker also holds            | Then                                                      |
 * | -------------------------------- | --------------------------------------------------------- |
 * | nothing, or the attempt's children | it is killed                                            |
 * | others, and does not answer      | it is killed, and they are bystanders                     |
 * | others, and answers              | the attempt is abandoned; it is killed once they are done |
 */
export class KillPolicy {
  readonly #overdue = new Set<Attempt>();
  #probing = false;

  constructor(
    private readonly tickets: Pick<Tickets, 'all' | 'recall' | 'recalling'>,
    private readonly worker: KillableWorker,
  ) {}

  get active(): boolean {
    return this.#overdue.size > 0;
  }

  kill(attempt: Attempt): void {
    this.#overdue.add(attempt);
    // Once the recall is answered, nothing new can start, and everything that is held has been claimed.
    this.tickets.recall(true);
    this.worker.poll();
    this.review();
  }

  /** Call whenever the worker holds fewer tickets. */
  review(): void {
    for (const attempt of this.#overdue) if (attempt.state === 'gone') this.#overdue.delete(attempt);
    if (!this.active || !this.worker.isAlive()) return;
    if (this.tickets.recalling) return this.#probe();

    const others = this.tickets.all().filter((other) => !other.local && !this.#overdue.has(other));
    if (others.length === 0) return this.worker.destroy();
    // The others are within their own grace, so this will be settled soon either way.
    if (!others.some((other) => other.live)) return;
    const waiting = [...this.#overdue].filter((attempt) => attempt.state === 'stopping');
    // A child in its parent's worker is cooperative: only its parent's own timeout can kill them both.
    if (waiting.some((attempt) => !attempt.local)) this.#probe();
    else this.#abandon(waiting);
  }

  #probe(): void {
    if (this.#probing) return;
    this.#probing = true;
    let answered = false;
    const timer = setTimeout(() => {
      afterPendingIo(() => {
        if (answered) return;
        this.#probing = false;
        if (this.active) this.worker.destroy();
      });
    }, PROBE_MS).unref();

    this.worker.ping(() => {
      answered = true;
      this.#probing = false;
      clearTimeout(timer);
      const shared = this.tickets.all().some((other) => !other.local && other.live);
      if (shared && !this.tickets.recalling)
        this.#abandon([...this.#overdue].filter((attempt) => attempt.state === 'stopping'));
    });
  }

  #abandon(attempts: Attempt[]): void {
    if (attempts.length === 0) return;
    for (const attempt of attempts) attempt.abandon();
    this.worker.retire();
  }
}
