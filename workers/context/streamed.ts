/** Streamed input: what a caller wraps, and what a task gets. Both are one class, so a task can hand its input on to a child. */
import { AsyncResource } from 'node:async_hooks';
import { now } from '../../supervisor/base/clock.js';
import { toError } from '../../supervisor/base/errors.js';
import { invalidOption, misuse } from '../../supervisor/base/options.js';
import { soon } from '../../supervisor/base/timers.js';
import { cloning } from '../streams/cloning.js';
import { Cursor, hold, isItems, type Items } from '../streams/cursor.js';
import { Reader } from '../streams/reader.js';
import type { Waits } from '../streams/waits.js';
import { Writer } from '../streams/writer.js';
import type { Execution } from '../task/execution.js';
import { STREAMED, type Source, type Streamable, type Window } from '../values/streams.js';
import { unpackCopy, type Crossing, type Packed } from '../values/values.js';
import { contexts } from './context.js';
import type { StreamSource } from './stream.js';

/**
 * Marks an iterable, a Node stream or a web stream in a call's input. The task gets an async iterable of its items, which
 * are read as the task asks for them. It can be read once, and is left as it is if the task never reads it.
 */
export function streamed<Item>(items: StreamSource<Item>): AsyncIterable<Item> {
  if (!isItems(items))
    throw invalidOption('items', 'an async iterable, such as a stream or a generator', items);
  if (STREAMED in items) return items as AsyncIterable<Item>;
  hold(items);
  return new Streamed(() => items, contexts.getStore()?.execution.id) as AsyncIterable<Item>;
}

/** What task `name` gets for `source`. `waits` are those of its attempt, where the asynchronous context would not tell. @internal */
export function received(
  name: string,
  source: Source,
  window: Window,
  maker: string | undefined,
  waits?: Waits,
): object {
  return new Streamed(() => new Reader(name).readFrom(source, window), maker, waits);
}

/** What a call on this thread needs to open an input that has been packed. */
interface Recipient {
  readonly name: string;
  readonly brief: { readonly execution: Execution };
  readonly policy: { readonly highWaterMark: Window };
}

/** A copy of such an input, with its streams ready to be read. With a `crossing`, their items are copied too. @internal */
export function openInput(packed: Packed, { name, brief, policy }: Recipient, crossing?: Crossing): unknown {
  const { streams } = packed;
  if (!streams) return unpackCopy(packed);
  const receive = (index: number): object => {
    const source = crossing ? cloning(streams[index]!, name, crossing) : streams[index]!;
    return received(name, source, policy.highWaterMark, brief.execution.parentId);
  };
  return unpackCopy(packed, { receive });
}

class Streamed implements AsyncIterable<unknown>, Streamable {
  #items: (() => Items) | undefined;
  readonly #maker: string | undefined;
  readonly #owner: Waits | undefined;

  /** @param maker The id of the call whose code has made it. To any other that reads it, it is input. */
  constructor(items: () => Items, maker: string | undefined, owner?: Waits) {
    this.#items = items;
    this.#maker = maker;
    this.#owner = owner;
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<unknown> {
    const cursor = this.#open(this.#readers());
    return {
      next: async () => cursor.next(),
      return: async () => (await cursor.close(), { done: true, value: undefined }),
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  [STREAMED](): Source {
    const readers = this.#readers();
    const open: Source['open'] = (sink, window) => {
      const writer = new Writer(sink, window);
      const end = (error?: Error): void => {
        for (const off of offs) off();
        sink.end(error);
      };
      // An actor's method outlives the call that has handed its input on. A child is cancelled first.
      const cutShort = (reason?: Error): void =>
        soon(() => end(reason ?? new Error('The call that this stream belongs to has ended.')));
      const offs = readers.map((waits) => waits.whenEnded(cutShort));
      // Not at once: whoever opens it has yet to take hold of the flow.
      Promise.resolve()
        .then(() => writer.write(this.#open(readers)))
        .then(
          () => end(),
          (error: unknown) => end(toError(error)),
        );
      return writer;
    };
    return { open: AsyncResource.bind(open) };
  }

  /** The attempts that wait while it is read from here. */
  #readers(): Waits[] {
    const context = contexts.getStore();
    const running =
      context && !context.ended && context.execution.id !== this.#maker ? context.waits : undefined;
    return [...new Set([this.#owner, running])].filter((waits) => waits !== undefined);
  }

  #open(readers: Waits[]): Pick<Cursor, 'next' | 'close'> {
    const items = this.#items;
    if (!items)
      throw misuse(
        'A streamed() iterable can be read only once, and this one has been. Make one for each call.',
      );
    if (readers.some(({ ended }) => ended))
      throw misuse('Streamed input can be read only while its call is running.');
    this.#items = undefined;
    const cursor = new Cursor(items());
    if (readers.length === 0) return cursor;

    const offs = readers.map(
      (waits) => (waits.reading(this.#maker), waits.whenEnded(() => void cursor.close())),
    );
    const forget = (): void => offs.forEach((off) => off());
    const read = async (): Promise<IteratorResult<unknown>> => {
      // A source on this thread runs its code here.
      const began = now();
      const next = cursor.next();
      for (const waits of readers) waits.excuse(began);
      const result = await next;
      if (result.done) forget();
      return result;
    };
    return {
      next: () => readers.reduce((next, waits) => waits.during('input', next), read()),
      close: () => (forget(), cursor.close()),
    };
  }
}
