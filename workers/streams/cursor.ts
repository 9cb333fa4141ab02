import type { Interface } from 'node:readline';
import type { Readable } from 'node:stream';
import { ignore } from '../../supervisor/base/deferred.js';
import { realTimer } from '../../supervisor/base/timers.js';

/** Some Node streams never say that they have closed, such as those of `compose` on Node 20. This is within the default grace. */
const CLEAN_UP_MS = 100;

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

function isReadline(items: Items): items is Interface & { input: Items } {
  const { on, getPrompt } = items as Partial<Interface>;
  return typeof on === 'function' && typeof getPrompt === 'function';
}

/**
 * Keeps for its reader what a source does before it is read. A Node stream's error would end the process, and a readline
 * interface drops every line until it is first asked for its iterator.
 */
export function hold(items: Items): void {
  if (isReadline(items)) items[Symbol.asyncIterator]();
  else if (!isNodeStream(items)) return;
  const emitter: NodeJS.EventEmitter = items;
  emitter.off('error', ignore).on('error', ignore);
}

/** To destroy a server's request would take the socket with it, and the response has yet to be sent. */
function isDestroyable(items: Items): items is Readable {
  return isNodeStream(items) && typeof items.method !== 'string';
}

function destroy(items: Items): void {
  if (isDestroyable(items)) items.destroy();
  else if (isReadline(items)) {
    items.close();
    hold(items.input);
    destroy(items.input);
  }
}

/** As in a `for await` loop, an item that is a promise is waited for. */
async function* awaiting(items: Iterable<unknown>): AsyncGenerator<unknown, void> {
  for (const item of items) yield await item;
}

/** An iterator over a generator, a Node stream or a web stream, which can be closed even while it waits for an item. */
export class Cursor {
  readonly #iterator: AsyncIterator<unknown>;
  #closing: Promise<void> | undefined;
  #cleanedUp: Promise<void> | undefined;

  constructor(private readonly items: Items) {
    hold(items);
    if ('getReader' in items) {
      const reader = (items as ReadableStream<unknown>).getReader();
      this.#iterator = {
        next: () => reader.read() as Promise<IteratorResult<unknown>>,
        return: async () => (await reader.cancel(), { done: true, value: undefined }),
      };
    } else this.#iterator = Symbol.asyncIterator in items ? items[Symbol.asyncIterator]() : awaiting(items);
  }

  /** Whether it is a Node or web stream, which may go on cleaning up after `close` has resolved. */
  get isStream(): boolean {
    return isNodeStream(this.items) || 'getReader' in this.items;
  }

  next(): Promise<IteratorResult<unknown>> {
    return this.#iterator.next();
  }

  /** For a Node stream that has been closed: resolves when it has cleaned up, or has had its time for that. */
  cleanedUp(): Promise<void> | undefined {
    const { items } = this;
    if (!isDestroyable(items) || !items.destroyed) return undefined;
    return (this.#cleanedUp ??= new Promise((resolve) => {
      if (items.closed) return resolve();
      const timer = realTimer(CLEAN_UP_MS, resolve);
      items.once('close', () => (timer.close(), resolve()));
    }));
  }

  /** Resolves when the source has cleaned up. A generator does so only once its present `await` is over. Never rejects. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close().catch(ignore));
  }

  async #close(): Promise<void> {
    destroy(this.items);
    await this.#iterator.return?.();
  }
}
