import type { Dispatcher, RequestInit } from 'undici';
import type { ProxySetting } from './dispatch/environment.js';
import type { HttpDispatcher } from './dispatch/option.js';
import { lazyImport } from './lazy-import.js';

export interface HttpTimeouts {
  readonly connectTimeout: number;
  /** The longest silence: before the headers, and between two pieces of the body. */
  readonly idleTimeout: number;
}

/** Shared, so that a model made anew for each run reuses connections. Idle ones keep no thread alive. */
const dispatchers = new Map<string, Dispatcher>();
const MOST_DISPATCHERS = 16;
/** Of an error's body only the start is ever quoted, and searching it for secrets holds the event loop. */
const LARGEST_ERROR_BODY = 2 ** 20;

const importUndici = lazyImport(() => import('./dispatch/index.js'));

/** undici takes whole milliseconds, and 0 for no limit. */
export function undiciTimeout(ms: number): number {
  return ms === Infinity ? 0 : Math.ceil(ms);
}

/**
 * A `fetch` over undici that keeps to the timeouts, and takes at most `maxResponseSize` bytes of a response. A
 * dispatcher that is `given`, or is the application's global one, makes its connections with its own timeout.
 */
export async function fetchWithin(
  { connectTimeout, idleTimeout }: HttpTimeouts,
  maxResponseSize: number,
  given?: HttpDispatcher,
): Promise<typeof fetch> {
  const undici = await importUndici();
  const unshared = new Map<string, Dispatcher>();
  const own = (proxy: ProxySetting | undefined): Dispatcher => {
    const key = JSON.stringify([connectTimeout, maxResponseSize, proxy]);
    const known = dispatchers.get(key) ?? unshared.get(key);
    if (known) return known;
    const made = undici.ownDispatcher(proxy, { timeout: undiciTimeout(connectTimeout) }, maxResponseSize);
    (dispatchers.size < MOST_DISPATCHERS ? dispatchers : unshared).set(key, made);
    return made;
  };
  const send = async (url: string | URL, init?: RequestInit): Promise<unknown> => {
    const { dispatcher, direct } = undici.routeTo(new URL(url), given, undiciTimeout(idleTimeout), own);
    // Following a redirect would carry headers such as `x-api-key` to another host.
    const response = await undici.fetch(url, { ...init, dispatcher, redirect: 'manual' });
    const { status, statusText, headers, body } = response;
    // Our own dispatcher counts the bytes before they are inflated.
    if (!body || (direct && status < 400 && !headers.has('content-encoding'))) return response;
    const limit =
      status >= 400
        ? limitTo(LARGEST_ERROR_BODY, (stream) => stream.terminate())
        : limitTo(maxResponseSize, (stream) =>
            stream.error(new undici.errors.ResponseExceededMaxSizeError()),
          );
    // A server may send a status that `Response` does not take.
    return new undici.Response(body.pipeThrough(limit), {
      status: Math.min(status, 599),
      statusText,
      headers,
    });
  };
  return send as typeof fetch;
}

function limitTo(
  bytes: number,
  onPassed: (stream: TransformStreamDefaultController) => void,
): TransformStream<Uint8Array, Uint8Array> {
  return new TransformStream({
    transform(chunk, stream) {
      stream.enqueue(chunk);
      if ((bytes -= chunk.length) < 0) onPassed(stream);
    },
  });
}
