import { now } from '../../supervisor/base/clock.js';
import { ignore } from '../../supervisor/base/deferred.js';
import { realTimer } from '../../supervisor/base/timers.js';

/** With this much unread, writers that can wait do. */
const BACKED_UP = 2 ** 20;
const MOST_UNREAD = 8 * 2 ** 20;
const CAUGHT_UP = 16 * 1024;
/** What a stream spends on remembering one write. */
const BYTES_PER_WRITE = 256;
/** A reader that takes longer than this to catch up must not hold the service up with it. */
const PATIENCE_MS = 3000;

/** Makes a writer wait, or lets it go on. */
export type Brake = (on: boolean) => void;

/**
 * The host's standard output or error, for what overtree writes there. A stream that is closed harms nobody, and one
 * that is not read takes a bounded amount of memory:
 *
 *     flowing → backed up: writers wait → blocked: they go on, and what does not fit is dropped
 */
class Outlet {
  readonly #waiting = new Set<Brake>();
  /** Since the reader last caught up. */
  #writes = 0;
  #dropped = 0;
  #backedUpAt: number | undefined;
  #blocked = false;

  constructor(
    private readonly name: 'stdout' | 'stderr',
    private readonly title: string,
  ) {}

  /** For health. */
  get problem(): string | undefined {
    if (!this.#blocked) return undefined;
    return `${this.title} is not being read. ${this.#dropped} bytes of it have been dropped.`;
  }

  /** A writer without a `brake` cannot wait. */
  write(chunk: Uint8Array | string, brake?: Brake): void {
    const stream = process[this.name];
    const canWait = brake !== undefined && !this.#blocked;
    if (stream.writableLength === 0) this.#writes = 0;
    if (!canWait && this.#unread > MOST_UNREAD) return void (this.#dropped += Buffer.byteLength(chunk));
    this.#writes++;
    stream.write(chunk, this.#written);
    if (this.#unread < BACKED_UP) return;
    if (this.#backedUpAt === undefined) this.#watch((this.#backedUpAt = now()));
    if (!canWait || this.#waiting.has(brake)) return;
    this.#waiting.add(brake);
    brake(true);
  }

  get #unread(): number {
    return process[this.name].writableLength + this.#writes * BYTES_PER_WRITE;
  }

  readonly #written = (error?: Error | null): void => {
    if (error) surviveNextError(process[this.name]);
  };

  /** It polls, because a stream that has failed never drains. */
  #watch(since: number): void {
    const look = (): void => {
      const caughtUp = process[this.name].writableLength < CAUGHT_UP;
      this.#blocked = !caughtUp && now() - since > PATIENCE_MS;
      if (caughtUp || this.#blocked) for (const brake of this.#waiting) this.#release(brake);
      if (caughtUp) this.#recover();
      else this.#watch(since);
    };
    realTimer(this.#blocked ? 100 : 2, look).unref();
  }

  #release(brake: Brake): void {
    this.#waiting.delete(brake);
    brake(false);
  }

  #recover(): void {
    if (this.#dropped > 0) {
      // It may have caught up by being closed, and standard error with it.
      surviveNextError(process.stderr);
      process.emitWarning(
        `${this.title} was not read in time, and overtree dropped ${this.#dropped} bytes of it.`,
      );
    }
    this.#writes = this.#dropped = 0;
    this.#backedUpAt = undefined;
  }
}

/** An error of the stream's would end the process. The listener that `pipe` has added for each thread would not save it. */
function surviveNextError(stream: NodeJS.WriteStream): void {
  if (stream.listeners('error').includes(ignore)) return;
  // Those listeners do count towards Node's warning of a leak, which it would write to a stream that may be closed too.
  const most = stream.getMaxListeners();
  stream.setMaxListeners(0).once('error', ignore).setMaxListeners(most);
}

/** By file descriptor. */
export const OUTLETS = {
  1: new Outlet('stdout', 'Standard output'),
  2: new Outlet('stderr', 'Standard error'),
};
