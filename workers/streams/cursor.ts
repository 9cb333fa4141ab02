import type { Readable } from 'node:stream';
import { ignore } from '../../supervisor/base/deferred.js';

export type Items<Item = unknown> = AsyncIterable<Item> | Iterable<Item>;

/** Text and bytes are iterable too, but nobody means them to be sent a character at a time. */
export function isItems(value: unknown): value is Items {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false;
  return Symbol.asyncIterator in value || Symbol.iterator in value;
}

function isNodeStream(items: Items): items is Readable & { method?: unknown } {
  const { on, destroy } = items as Partial<Readable>;
  return typeof on === 'function' && typeof destroy === 'function';
}

/** A Node stream that fails before it is read would end the process. Its reader gets the error all the same. */
export function holdErrors(items: Items): void {
  if (isNodeStream(items)) items.on('error', ignore);
}

/** An iterator over a generator, a Node stream or a web stream, which can be closed even while it waits for an item. */
export class Cursor {
  readonly #iterator: AsyncIterator<unknown> | Iterator<unknown>;
  #closing: Promise<void> | undefined;

  constructor(private readonly items: Items) {
    holdErrors(items);
    if ('getReader' in items) {
      const reader = (items as ReadableStream<unknown>).getReader();
      this.#iterator = {
        next: () => reader.read() as Promise<IteratorResult<unknown>>,
        return: async () => (await reader.cancel(), { done: true, value: undefined }),
      };
    } else
      this.#iterator =
        Symbol.asyncIterator in items ? items[Symbol.asyncIterator]() : items[Symbol.iterator]();
  }

  next(): Promise<IteratorResult<unknown>> | IteratorResult<unknown> {
    return this.#iterator.next();
  }

  /** Resolves when the source has cleaned up. A generator does so only once its present `await` is over. Never rejects. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close().catch(ignore));
  }

  async #close(): Promise<void> {
    const { items } = this;
    // To destroy a server's request would take the socket with it, and the response has yet to be sent.
    if (isNodeStream(items) && typeof items.method !== 'string') items.destroy();
    await this.#iterator.return?.();
  }
}
