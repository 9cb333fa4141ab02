import { afterPendingIo } from '../../../supervisor/base/clock.js';
import { realTimer, soon } from '../../../supervisor/base/timers.js';
import type { Attempt } from '../../attempt/attempt.js';
import type { Tickets } from './tickets.js';

/** How long a shared worker has to show that its event loop turns. */
const PROBE_MS = 1000;
/** It cannot while the host makes it wait, so then it is asked again, up to this many times. */
const MOST_EXCUSES = 10;
/** For an attempt whose body has ended, to end its programs and send its result. */
const REPRIEVE_MS = 5000;

export interface KillableWorker {
  isAlive(): boolean;
  /** Delivers whatever frames can be had without waiting. */
  poll(): void;
  /** Calls back once its event loop has dealt with everything sent so far. */
  ping(answered: () => void): void;
  /** Whether the attempt's result has come, and only waits to be read. */
  hasResultOf(attempt: Attempt): boolean;
  /** See `Intake.holds`. */
  holds(): number;
  /** The attempt will be left running. */
  abandoning(attempt: Attempt): void;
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
  readonly #reprieved = new WeakSet<Attempt>();
  #excuses = 0;
  #probing = false;
  #reviewing = false;

  constructor(
    private readonly tickets: Pick<Tickets, 'own' | 'hasStarted' | 'recall' | 'recalling'>,
    private readonly worker: KillableWorker,
  ) {}

  get active(): boolean {
    return this.#overdue.size > 0;
  }

  /** The first that would not stop. A child in its parent's worker falls due with that parent, which comes first. */
  get culprit(): Attempt | undefined {
    const overdue = [...this.#overdue];
    return overdue.find(({ local }) => !local) ?? overdue[0];
  }

  kill(attempt: Attempt): void {
    const alone = !this.active;
    this.#overdue.add(attempt);
    if (alone) return this.#act();
    // Thousands may fall due together, and a review goes through them all.
    if (!this.#reviewing) soon(() => this.#act());
    this.#reviewing = true;
  }

  /** Call whenever the worker holds fewer tickets. */
  review(): void {
    this.#forgetEnded();
    if (!this.active || !this.worker.isAlive()) return;
    if (this.tickets.recalling) return this.#onlyInTheWay ? undefined : this.#probe();

    const others = this.tickets
      .own()
      .filter((other) => !this.#overdue.has(other) && !this.worker.hasResultOf(other));
    if (others.length === 0) return this.worker.destroy();
    // Once the others are all stopping too, only the worker's silence can cut their grace short.
    if (!others.some((other) => other.live)) return this.#probe();
    const waiting = this.#waiting();
    // A child in its parent's worker is cooperative: only its parent's own timeout can kill them both.
    if (waiting.some((attempt) => !attempt.local)) this.#probe();
    else this.#abandon(waiting);
  }

  #act(): void {
    this.#reviewing = false;
    // Once the recall is answered, nothing new can start, and everything that is held has been claimed.
    this.tickets.recall(true);
    this.worker.poll();
    this.review();
  }

  /** Whether the overdue only wait to be taken back, behind a task that is within its rights. */
  get #onlyInTheWay(): boolean {
    const started = this.tickets.own().filter((attempt) => this.tickets.hasStarted(attempt));
    return (
      started.some(({ live }) => live) &&
      ![...this.#overdue].some((attempt) => this.tickets.hasStarted(attempt))
    );
  }

  #forgetEnded(): void {
    for (const attempt of this.#overdue) {
      const finishing =
        attempt.state === 'stopping' && !Number.isNaN(attempt.runMs) && !this.#reprieved.has(attempt);
      if (attempt.state === 'gone' || finishing || this.worker.hasResultOf(attempt))
        this.#overdue.delete(attempt);
      if (!finishing) continue;
      this.#reprieved.add(attempt);
      attempt.hasten(REPRIEVE_MS);
    }
  }

  #waiting(): Attempt[] {
    return [...this.#overdue].filter((attempt) => attempt.state === 'stopping');
  }

  #probe(): void {
    if (this.#probing) return;
    this.#probing = true;
    let answered = false;
    const holds = this.worker.holds();
    const conclude = (): void => {
      this.#probing = false;
      this.#forgetEnded();
      if (answered) this.#excuses = 0;
      if (answered || (this.worker.holds() !== holds && this.#excuses++ < MOST_EXCUSES)) this.review();
      else if (this.active && !this.#onlyInTheWay) this.worker.destroy();
    };
    realTimer(PROBE_MS, () => afterPendingIo(conclude)).unref();

    this.worker.ping(() => {
      answered = true;
      this.#forgetEnded();
      if (!this.tickets.recalling && this.tickets.own().some((other) => other.live))
        this.#abandon(this.#waiting());
    });
  }

  #abandon(attempts: Attempt[]): void {
    if (attempts.length === 0) return;
    for (const attempt of attempts) {
      this.worker.abandoning(attempt);
      attempt.abandon();
    }
    this.worker.retire();
  }
}
