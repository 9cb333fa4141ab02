import { afterPendingIo, startRealTimer, startTimer } from '../../supervisor/base/clock.js';
import type { Timer } from '../../supervisor/base/timers.js';

/** A waiting worker is asked this often at the most, and has at least this long to answer. */
const LEAST_PROBE_MS = 250;

/** A task that spins and logs could otherwise keep the host behind for ever. */
const MOST_EXCUSES = 4;

/** Calls back once the worker's event loop has turned. */
export type Ping = (answered: () => void) => void;

/** The time that one attempt spends waiting for its streams, which its timeout does not count. */
export class Pauses {
  /** Of those that are over. */
  ms = 0;
  /** Whether one of the attempt's items has come since that was last asked. */
  #heard = false;
  #excuses = 0;
  #since: number | undefined;
  /** Replaced whenever a pause ends, which is how what was started for that pause knows to do nothing. */
  #timers: (Timer | undefined)[] = [];

  get paused(): boolean {
    return this.#since !== undefined;
  }

  heardItem(): void {
    this.#heard = true;
    this.#excuses = 0;
  }

  /** Whether word of a pause may still be on its way: behind its items, or behind what else the host has yet to read. */
  mayBeUntold(hostIsBehind: boolean): boolean {
    const heard = this.#heard;
    this.#heard = false;
    return heard || (hostIsBehind && this.#excuses++ < MOST_EXCUSES);
  }

  /** Calls `stalled` if it lasts for `stallMs`. */
  begin(at: number, stallMs: number, stalled: () => void): void {
    const timers = this.#timers;
    this.#since = at;
    timers[0] = startTimer(stallMs, () => afterPendingIo(() => timers === this.#timers && stalled()));
  }

  /**
   * A timer or a decompressor may set code going that never lets the worker say that the pause is over. This calls
   * `overrun` if the worker's event loop does not turn for the `leftMs` of the timeout.
   */
  watch(ping: Ping, leftMs: number, overrun: () => void): void {
    const timers = this.#timers;
    const probe = (): void => {
      let answered = false;
      const judge = (): unknown => timers === this.#timers && !answered && overrun();
      timers[1] = startRealTimer(Math.max(LEAST_PROBE_MS, leftMs), () => afterPendingIo(judge));
      ping(() => {
        answered = true;
        timers[1]?.close();
        if (timers === this.#timers) this.watch(ping, leftMs, overrun);
      });
    };
    timers[1] = startRealTimer(Math.max(LEAST_PROBE_MS, leftMs / 8), probe);
  }

  /** `briefMs` are those of pauses that were over before they could be told of. */
  end(at: number, briefMs = 0): void {
    this.ms += briefMs;
    if (this.#since === undefined) return;
    this.ms += at - this.#since;
    this.#since = undefined;
    for (const timer of this.#timers) timer?.close();
    this.#timers = [];
  }
}
