import { now } from '../../supervisor/base/clock.js';
import { deferred, ignore, type Deferred } from '../../supervisor/base/deferred.js';
import { soon } from '../../supervisor/base/timers.js';
import { cancelled } from '../task/errors.js';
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
  /** Whether another loop would find a clean end, and none of the items that it has had. */
  spent = false;
  readonly #items = new Fifo<unknown>();
  readonly #waiting = new Fifo<Deferred<IteratorResult<unknown>>>();
  #flow: Flow | undefined;
  #end: { readonly error: Error | undefined } | undefined;
  #hadItems = false;
  #waking = false;
  /** How many items have been read since the last credit, and when that was. */
  #owed = 0;
  #creditedAt = 0;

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
      this.#items.push(sealed ? unpack(given.packed) : given);
      this.#hadItems = true;
      this.#wakeSoon();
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
    this.#wake();
  }

  // As an iterator.

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<unknown>> {
    if (this.#waiting.size === 0 && this.#items.size > 0) return Promise.resolve(this.#read());
    const next = deferred<IteratorResult<unknown>>();
    this.#waiting.push(next);
    if (this.#end) this.#wake();
    return next.promise;
  }

  return(): Promise<IteratorResult<unknown>> {
    while (this.#items.size > 0) this.#items.shift();
    this.#leave();
    this.spent = this.#hadItems && !this.#end!.error;
    return Promise.resolve(DONE);
  }

  /** A read that is still pending must not take this for the end. Whoever has left may not be waiting for it. */
  #leave(cause?: Error): void {
    if (this.#end) return;
    const error = cause ?? cancelled(this.task, 'its reader has left.');
    while (!cause && this.#waiting.size > 0) {
      const { promise, reject } = this.#waiting.shift();
      promise.catch(ignore);
      reject(error);
    }
    this.end(error);
    this.left?.(cause);
  }

  /** In a turn of its own, so that the loop's time is not taken for that of a writer on this thread. */
  #wakeSoon(): void {
    if (this.#waking || this.#waiting.size === 0) return;
    this.#waking = true;
    soon(() => ((this.#waking = false), this.#wake()));
  }

  #wake(): void {
    while (this.#waiting.size > 0 && (this.#items.size > 0 || this.#end)) {
      const { resolve, reject } = this.#waiting.shift();
      if (this.#items.size > 0) resolve(this.#read());
      else if (this.#end!.error) reject(this.#end!.error);
      else {
        this.spent = this.#hadItems;
        resolve(DONE);
      }
    }
  }

  #read(): IteratorResult<unknown> {
    const value = this.#items.shift();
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
