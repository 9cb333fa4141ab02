/**
 * How the two ends of a stream speak, wherever each is. It is the same for a task's output and for streamed input, and
 * the host only passes it on. The writer keeps the account: it sends until its window is full, and each credit frees
 * the oldest items.
 */
import { Uncloneable } from './errors.js';

/** How much may have been sent and not read. The item that passes `bytes` is still sent. */
export interface Window {
  readonly bytes: number;
  readonly items: number;
}

export const DEFAULT_WINDOW: Window = { bytes: 2 ** 20, items: 1024 };

/** The reader's end. */
export interface Sink {
  /** Returns the item's size. It may be `Sealed`, and then is good until this returns. Throws if it cannot cross. */
  item(value: unknown): number;
  /** The writer wants credit when the reader has got this far. */
  mark(): void;
  end(error?: Error): void;
}

/** The writer's end, once it is open. */
export interface Flow {
  /** So many more items have been read. */
  credit(items: number): void;
  /** The reader has left. */
  close(): void;
}

export interface Source {
  /** One that belongs to a call has that call's window, whatever is asked for. */
  open(sink: Sink, window: Window): Flow;
}

/** The index of a call's output, among the streams in its input. */
export const OUTPUT = -1;

/** What `streamed()` returns has this method, which gives a `Source`. It may come from another copy of the package. */
export const STREAMED = Symbol.for('overtree.streamed');

export interface Streamable {
  [STREAMED](): Source;
}

export interface Receiver {
  /** Makes the iterable that a task gets for the stream with this `index` in its input. */
  receive(index: number): object;
}

/** What stands for a stream in a copy of an input that is only looked at, or is packed again. */
export class Unopened implements Streamable {
  readonly #source: Source;

  constructor(source: Source) {
    this.#source = source;
  }

  [STREAMED](): Source {
    return this.#source;
  }
}

export function misplacedStream(remote: boolean): Uncloneable {
  const why = remote ? 'cannot reach another machine' : "only a call's input may hold";
  return new Uncloneable(`a streamed() iterable, which ${why}`);
}
