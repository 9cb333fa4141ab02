import { now } from '../../supervisor/base/clock.js';
import { nextTick, soon } from '../../supervisor/base/timers.js';

/** What an attempt may wait for without using up its timeout. */
export type Awaited = 'reader' | 'input';

/** What an attempt tells the host of its streams. */
export type StreamNotice =
  /** It has been waiting `on` that since time `at`, or else it went on then. */
  | {
      readonly type: 'wait';
      readonly on: Awaited | undefined;
      readonly at: number;
      readonly value?: undefined;
    }
  /** It has begun to read an input, which it and its ancestors below the call `maker` cannot have again. */
  | { readonly type: 'reading'; readonly maker: string | undefined; readonly value?: undefined };

/** One attempt's waits for its streams, and what has to be closed when it ends. */
export class Waits {
  /** The time that it has told the host it spent waiting. */
  waitedMs = 0;
  readonly #pending = { reader: 0, input: 0 };
  readonly #onEnd = new Set<(reason: Error | undefined) => void>();
  /** When the wait that the host knows of began. */
  #since: number | undefined;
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
      const goOn = (): boolean => this.#onEnd.delete(stop) && (this.#pending[on]--, this.#resume(), true);
      Promise.resolve(awaited).then(
        (value) => goOn() && resolve(value),
        (error: Error) => goOn() && reject(error),
      );
      this.whenEnded(stop);
      this.#pending[on]++;
      this.#lookSoon();
    });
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
    this.#end = { reason };
    const callbacks = [...this.#onEnd];
    this.#onEnd.clear();
    for (const callback of callbacks) callback(reason);
  }

  /** A stream that reads ahead always has a wait open, so one counts only once the code around it has let the event loop turn. */
  #lookSoon(): void {
    if (this.#looking || this.#since !== undefined) return;
    this.#looking = true;
    soon(() => {
      const { reader, input } = this.#pending;
      this.#looking = false;
      if (this.#end || reader + input === 0) return;
      this.notify({ type: 'wait', on: reader > 0 ? 'reader' : 'input', at: (this.#since = now()) });
    });
  }

  #resume(): void {
    if (this.#since === undefined) return;
    const at = now();
    this.waitedMs += at - this.#since;
    this.#since = undefined;
    this.notify({ type: 'wait', on: undefined, at });
    this.#lookSoon();
  }
}

/** Calls back once every promise chain that needs no timer or I/O has run out. */
function afterPromises(callback: () => void): void {
  void Promise.resolve().then(() => nextTick(callback));
}
