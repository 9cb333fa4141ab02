import { AsyncResource } from 'node:async_hooks';
import { now } from '../../supervisor/base/clock.js';
import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import { Stint } from '../../supervisor/base/stint.js';
import { nextTurn } from '../../supervisor/base/timers.js';
import { Fifo } from '../util/fifo.js';
import type { Flow, Sink, Window } from '../values/streams.js';
import type { Cursor } from './cursor.js';
import { countGarbage } from './garbage.js';
import type { Waits } from './waits.js';

/** Credit is asked for this many times in each window, so that more is on its way before the window is full. */
const MARKS = 4;

/** Sends a source's items to a sink, no further ahead of the reader than the window. */
export class Writer implements Flow {
  /** Of the items that have been sent and not read. */
  readonly #sizes = new Fifo<number>();
  #bytes = 0;
  /** Credit that has yet to free an item: a reader on this thread may give it before the sink has said how large that is. */
  #credits = 0;
  #unmarkedItems = 0;
  #unmarkedBytes = 0;
  #closed = false;
  #changed: Deferred<void> | undefined;
  #interrupt: (() => unknown) | undefined;

  constructor(
    private readonly sink: Sink,
    private readonly window: Window,
  ) {}

  /**
   * Resolves when the source has ended or has been closed, and rejects with what it or the sink throws. It does not end the
   * sink. `waits` are given for a task's output, and are told of all the time that is not the source's.
   */
  async write(
    cursor: Pick<Cursor, 'next' | 'close'>,
    waits?: Pick<Waits, 'during' | 'excuse'>,
  ): Promise<void> {
    const wait = (awaited: Promise<void>): Promise<void> => waits?.during('reader', awaited) ?? awaited;
    const { window } = this;
    // A source and a reader on one thread could keep each other going without the event loop.
    const stint = new Stint(4);
    this.#interrupt = AsyncResource.bind(() => cursor.close());
    try {
      while (!this.#closed) {
        if (this.#sizes.size >= window.items || this.#bytes >= window.bytes) {
          // It goes on in a turn of its own, so that the time of whatever else the credit has woken is not taken for its.
          await wait((this.#changed = deferred()).promise.then(nextTurn));
          stint.restart();
          continue;
        }
        const next = await cursor.next();
        if (next.done) return;
        const began = now();
        this.#send(next.value);
        waits?.excuse(began);
        if (stint.spent()) await wait(stint.rest());
      }
    } catch (error) {
      await cursor.close();
      throw error;
    } finally {
      this.#interrupt = undefined;
      if (this.#closed) await cursor.close();
    }
  }

  credit(items: number): void {
    this.#credits += items;
    this.#spendCredits();
    this.#changed?.resolve();
  }

  close(): void {
    this.#closed = true;
    this.#changed?.resolve();
    this.#interrupt?.();
  }

  #spendCredits(): void {
    for (; this.#credits > 0 && this.#sizes.size > 0; this.#credits--) this.#bytes -= this.#sizes.shift();
  }

  #send(value: unknown): void {
    if (this.#closed) return;
    const { sink, window } = this;
    const size = sink.item(value);
    countGarbage(size);
    this.#sizes.push(size);
    this.#bytes += size;
    this.#spendCredits();
    this.#unmarkedBytes += size;
    if (++this.#unmarkedItems * MARKS < window.items && this.#unmarkedBytes * MARKS < window.bytes) return;
    this.#unmarkedItems = this.#unmarkedBytes = 0;
    sink.mark();
  }
}
