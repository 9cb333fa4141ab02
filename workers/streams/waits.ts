import { now } from '../../supervisor/base/clock.js';
import { afterPromises, soon } from '../../supervisor/base/timers.js';

/** What an attempt may wait for without using up its timeout. */
export type Awaited = 'reader' | 'input';

/** An attempt has been waiting `on` that since time `at`, or else is running then. Brief waits before that came to `briefMs`. */
export interface WaitNotice {
  readonly type: 'wait';
  readonly on: Awaited | undefined;
  readonly at: number;
  readonly briefMs: number;
  readonly value?: undefined;
}

/** What an attempt tells the host of its streams. */
export type StreamNotice =
  | WaitNotice
  /** It has begun to read an input, which it and its ancestors below the call `maker` cannot have again. */
  | { readonly type: 'reading'; readonly maker: string | undefined; readonly value?: undefined };

/** Waits that are over before the host has heard of them are told together, this often. */
const REPORT_MS = 10;

/** One attempt's waits for its streams, and what has to be closed when it ends. */
export class Waits {
  /** All the time that it has spent waiting. */
  waitedMs = 0;
  readonly #pending = { reader: 0, input: 0 };
  readonly #onEnd = new Set<(reason: Error | undefined) => void>();
  /** When the wait that the host knows of began. */
  #since: number | undefined;
  /** When the present wait for the reader began. */
  #readerSince: number | undefined;
  #briefMs = 0;
  /** All waits up to this time have been counted. */
  #countedTo = 0;
  #reportedAt = now();
  #looking = false;
  #end: { readonly reason: Error | undefined } | undefined;
  #returned = false;

  constructor(private readonly notify: (notice: StreamNotice) => void) {}

  get ended(): boolean {
    return this.#end !== undefined;
  }

  /**
   * Settles as `awaited` does, or rejects when the attempt is told to stop. If the body has returned it never settles:
   * whatever was reading ahead for it has nobody left to tell. That goes for a body that returns as soon as it is told to
   * stop, too.
   */
  during<Value>(on: Awaited, awaited: Value | Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      const stop = (reason: Error | undefined): void => {
        if (reason && on === 'input') afterPromises(() => this.#returned || reject(reason));
        else if (reason) reject(reason);
      };
      const goOn = (): boolean => this.#onEnd.delete(stop) && (this.#over(on), true);
      Promise.resolve(awaited).then(
        (value) => goOn() && resolve(value),
        (error: Error) => goOn() && reject(error),
      );
      this.whenEnded(stop);
      this.#pending[on]++;
      if (on === 'reader') this.#readerSince = now();
      this.#lookSoon();
    });
  }

  /** The time since `began` was not the task's own: it went on sending an item, or on a source's code. */
  excuse(began: number): void {
    if (this.#since !== undefined || this.#end) return;
    const at = this.#count(began);
    if (at - this.#reportedAt >= REPORT_MS) this.#report(undefined, at);
  }

  reading(maker: string | undefined): void {
    if (!this.#end) this.notify({ type: 'reading', maker });
  }

  /** Calls back, perhaps at once, with the reason if the attempt was told to stop. Returns the way to call that off. */
  whenEnded(callback: (reason: Error | undefined) => void): () => void {
    if (this.#end) callback(this.#end.reason);
    else this.#onEnd.add(callback);
    return () => this.#onEnd.delete(callback);
  }

  /** The attempt has been told to stop for `reason`, or else its body has returned. */
  end(reason?: Error): void {
    this.#returned ||= !reason;
    if (this.#end) return;
    this.#resume();
    if (this.#briefMs > 0) this.#report(undefined, now());
    this.#end = { reason };
    const callbacks = [...this.#onEnd];
    this.#onEnd.clear();
    for (const callback of callbacks) callback(reason);
  }

  /** Counts a brief wait from `began` until now, which it returns. */
  #count(began: number): number {
    const at = now();
    const ms = at - Math.max(began, this.#countedTo);
    this.#countedTo = at;
    this.#briefMs += ms;
    this.waitedMs += ms;
    return at;
  }

  #over(on: Awaited): void {
    this.#pending[on]--;
    if (on === 'reader') this.excuse(this.#readerSince!);
    this.#resume();
  }

  /** A stream that reads ahead always has a wait for input open, so that counts only once the event loop has turned. */
  #lookSoon(): void {
    if (this.#looking || this.#since !== undefined) return;
    this.#looking = true;
    soon(() => {
      const { reader, input } = this.#pending;
      this.#looking = false;
      if (this.#end || reader + input === 0) return;
      this.#since = reader > 0 ? Math.max(this.#readerSince!, this.#countedTo) : now();
      this.#report(reader > 0 ? 'reader' : 'input', this.#since);
    });
  }

  #resume(): void {
    if (this.#since === undefined) return;
    const at = now();
    this.waitedMs += at - this.#since;
    this.#since = undefined;
    this.#countedTo = at;
    this.#report(undefined, at);
    this.#lookSoon();
  }

  #report(on: Awaited | undefined, at: number): void {
    const briefMs = this.#briefMs;
    this.#briefMs = 0;
    this.notify({ type: 'wait', on, at, briefMs });
    this.#reportedAt = now();
    // A host that is held up can keep a worker waiting to say even this.
    if (!on && this.#reportedAt - at >= REPORT_MS) this.#report(undefined, this.#count(at));
  }
}
