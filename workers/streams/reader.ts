import { now } from '../../supervisor/base/clock.js';
import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import { Fifo } from '../util/fifo.js';
import { weigh } from '../util/weigh.js';
import type { Flow, Sink, Source, Window } from '../values/streams.js';
import { cannotCross, Sealed, unpack } from '../values/values.js';
import { countGarbage } from './garbage.js';

/** A slow reader gives credit this often, marks or no marks, so that it is not taken for one that has stopped. */
const SIGN_OF_LIFE_MS = 20;

const MARK = Symbol('mark');
const DONE = Object.freeze({ done: true, value: undefined });

/** Holds the items that have come until they are read, and gives the writer credit. An error comes after all of them. */
export class Reader implements Sink, AsyncIterableIterator<unknown> {
  readonly #items = new Fifo<unknown>();
  readonly #waiting = new Fifo<Deferred<IteratorResult<unknown>>>();
  #flow: Flow | undefined;
  #end: { readonly error: Error | undefined } | undefined;
  /** How many items have been read since the last credit, and when that was. */
  #owed = 0;
  #creditedAt = 0;

  /** Whether it was left with items that will now never be read. */
  dropped = false;

  /** @param left Called if it stops before the writer has ended: with the cause, unless the loop was left. */
  constructor(
    private readonly task: string,
    private readonly left?: (cause?: Error) => void,
  ) {}

  readFrom(source: Source, window: Window): this {
    this.#flow = source.open(this, window);
    if (this.#end) this.#flow.close();
    return this;
  }

  // As a sink.

  item(given: unknown): number {
    if (this.#end) return 0;
    const sealed = given instanceof Sealed;
    const size = sealed ? given.packed.size : weigh(given);
    if (sealed) countGarbage(size);
    try {
      const value = sealed ? unpack(given.packed) : given;
      if (this.#waiting.size === 0) this.#items.push(value);
      else this.#waiting.shift().resolve(this.#read(value));
    } catch (thrown) {
      this.#leave(cannotCross(this.task, 'item', thrown));
    }
    return size;
  }

  mark(): void {
    if (this.#items.size > 0) this.#items.push(MARK);
    else this.#credit();
  }

  end(error?: Error): void {
    if (this.#end) return;
    this.#end = { error };
    this.#flow?.close();
    while (this.#waiting.size > 0) {
      const { resolve, reject } = this.#waiting.shift();
      if (error) reject(error);
      else resolve(DONE);
    }
  }

  // As an iterator.

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<unknown>> {
    if (this.#items.size > 0) return Promise.resolve(this.#read(this.#items.shift()));
    if (this.#end) return this.#end.error ? Promise.reject(this.#end.error) : Promise.resolve(DONE);
    const next = deferred<IteratorResult<unknown>>();
    this.#waiting.push(next);
    return next.promise;
  }

  return(): Promise<IteratorResult<unknown>> {
    this.dropped ||= this.#items.size > 0;
    while (this.#items.size > 0) this.#items.shift();
    this.#leave();
    return Promise.resolve(DONE);
  }

  #leave(cause?: Error): void {
    if (this.#end) return;
    this.end(cause);
    this.left?.(cause);
  }

  #read(value: unknown): IteratorResult<unknown> {
    const marked = this.#items.peek() === MARK;
    if (marked) this.#items.shift();
    this.#owed++;
    if (marked || now() - this.#creditedAt >= SIGN_OF_LIFE_MS) this.#credit();
    return { done: false, value };
  }

  #credit(): void {
    const owed = this.#owed;
    if (owed === 0 || this.#end || !this.#flow) return;
    this.#owed = 0;
    this.#creditedAt = now();
    this.#flow.credit(owed);
  }
}
