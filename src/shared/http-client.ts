import type { Agent, RequestInit } from 'undici';

export interface HttpTimeouts {
  readonly connectTimeout: number;
  /** The longest silence: before the headers, and between two pieces of the body. */
  readonly idleTimeout: number;
}

/** Shared, so that a model made anew for each run reuses connections. Idle ones keep no thread alive. */
const dispatchers = new Map<string, Agent>();
const MOST_DISPATCHERS = 16;

/** undici takes whole milliseconds, and 0 for no limit. */
export function undiciTimeout(ms: number): number {
  return ms === Infinity ? 0 : Math.ceil(ms);
}

/** A `fetch` over undici that keeps to the timeouts, and takes at most `maxResponseSize` bytes of a response. */
export async function fetchWithin(
  { connectTimeout, idleTimeout }: HttpTimeouts,
  maxResponseSize = -1,
): Promise<typeof fetch> {
  const undici = await import('undici');
  const key = `${connectTimeout}/${idleTimeout}/${maxResponseSize}`;
  const dispatcher =
    dispatchers.get(key) ??
    new undici.Agent({
      connectTimeout: undiciTimeout(connectTimeout),
      headersTimeout: undiciTimeout(idleTimeout),
      bodyTimeout: undiciTimeout(idleTimeout),
      maxResponseSize,
    });
  if (dispatchers.size < MOST_DISPATCHERS) dispatchers.set(key, dispatcher);
  // Following a redirect would carry headers such as `x-api-key` to another host.
  const send = (url: string, init?: RequestInit): unknown =>
    undici.fetch(url, { ...init, dispatcher, redirect: 'manual' });
  return send as typeof fetch;
}
