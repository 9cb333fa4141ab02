import { afterPendingIo, startRealTimer } from '../../supervisor/base/clock.js';
import type { Timer } from '../../supervisor/base/timers.js';
import { ENDED_FIRST, NO_ANSWER, type Whereabouts } from '../task/whereabouts.js';

/** How long a caller's answer waits for the worker's. With the timer's own lateness, that is within 50 ms. */
export const ANSWER_MS = 45;

/**
 * The question of where one attempt is. It has two witnesses: an inspector, which can interrupt the worker, and the worker
 * itself, which says how it took an abort. A stack from either closes it. So does the last word of both, or the clock.
 */
export class Inquiry {
  #seen: Whereabouts | undefined;
  #heard: Whereabouts | undefined;
  #looking = false;
  #listening = false;
  #open = true;
  #timer: Timer | undefined;
  #onClosed: (() => void) | undefined;

  /** @param look The inspector's answer, which never rejects. */
  constructor(look?: Promise<Whereabouts>) {
    this.#looking = look !== undefined;
    void look?.then((found) => {
      this.#looking = false;
      if (this.#open) this.#seen = found;
      this.#review();
    });
  }

  /** Without a stack, the worker's word counts for more: the inspector may have come after the task had stopped. */
  get answer(): Whereabouts {
    return (this.#seen?.stack ? this.#seen : (this.#heard ?? this.#seen)) ?? NO_ANSWER;
  }

  /** The attempt is about to be aborted, so its worker will have something to say. */
  listen(): void {
    this.#listening = true;
  }

  /** What the worker says. With `more`, the task may yet stop at a check of its own, which has a stack. */
  hear(found: Whereabouts, more = false): void {
    if (this.#open) this.#heard = found;
    this.#listening &&= more;
    this.#review();
  }

  /** The attempt's code has stopped. It has `returned` if its body came to an end, as opposed to being killed. */
  ended(returned: boolean): void {
    if (this.#open && returned) this.#heard ??= ENDED_FIRST;
    this.#listening = false;
    this.#review();
    this.closeIn(ANSWER_MS);
  }

  closeIn(ms: number): void {
    if (ms === 0) this.close();
    else if (this.#open) this.#timer ??= startRealTimer(ms, () => afterPendingIo(() => this.close()));
  }

  /** Calls back once, perhaps at once. */
  whenClosed(callback: () => void): void {
    if (this.#open) this.#onClosed = callback;
    else callback();
  }

  close(): void {
    if (!this.#open) return;
    this.#open = false;
    this.#timer?.close();
    this.#onClosed?.();
  }

  #review(): void {
    if (this.answer.stack || !(this.#looking || this.#listening)) this.close();
  }
}
