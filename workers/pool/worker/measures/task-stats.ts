import { backoffDelay, DEFAULT_BACKOFF } from '../../../../supervisor/base/backoff.js';
import { now } from '../../../../supervisor/base/clock.js';
import type { Address } from '../../../task/definition.js';
import { RunTimes } from './run-times.js';

/** How much work may wait in a worker, where it saves a round trip but could be stuck behind a surprise. */
const BACKLOG_MS = 10;
export const MOST_AHEAD = 128;

/** What one pool has learnt about one task: how long it takes, and whether it loads. */
export class TaskStats {
  /** How many calls of it a worker may hold at once. 1 until it has been measured as short. */
  depth = 1;
  /** Whether the last try at loading it succeeded. */
  loads = false;
  /** Whether any has. */
  hasLoaded = false;
  error: Error | undefined = undefined;
  readonly times = new RunTimes();
  #meanMs = NaN;
  #failures = 0;
  #restUntil = 0;

  constructor(
    readonly id: number,
    readonly address: Address,
  ) {}

  /** Whether it has failed to load so recently that no worker should try. */
  get resting(): boolean {
    return this.#failures > 1 && now() < this.#restUntil;
  }

  /** A run that was not `whole` failed or was stopped, and says little of what a call needs. */
  measured(runMs: number, whole: boolean): void {
    if (whole) this.times.add(runMs);
    this.#meanMs = Number.isNaN(this.#meanMs) ? runMs : this.#meanMs + (runMs - this.#meanMs) / 8;
    this.depth = Math.max(1, Math.min(MOST_AHEAD, Math.floor(BACKLOG_MS / this.#meanMs)));
  }

  loaded(): void {
    this.loads = this.hasLoaded = true;
    this.forgive();
  }

  /** Its failures to load say nothing of the next try. */
  forgive(): void {
    this.error = undefined;
    this.#failures = 0;
  }

  failed(error: Error): void {
    this.loads = false;
    this.error = error;
    // Workers that were all loading it at once have failed only once between them.
    if (this.resting) return;
    this.#restUntil = now() + backoffDelay(DEFAULT_BACKOFF, Math.max(1, this.#failures++));
  }
}
