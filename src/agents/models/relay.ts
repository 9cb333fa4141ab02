/**
 * A global dispatcher belongs to one thread, and an agent may be put on a worker without anyone asking for that. So
 * if the supervisor's thread has one and the worker has none, the worker's model calls are made from there.
 */
import { ignore } from '../../../supervisor/base/deferred.js';
import { hostService } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import { applicationDispatcher } from '../../shared/dispatch/global.js';
import { fetchWithin, type HttpTimeouts } from '../../shared/http-client.js';
import { unlessAborted } from '../abort.js';

interface Relayed {
  /** Chosen by the caller, which may give up before there is an answer. */
  readonly id: string;
  readonly url: string;
  readonly method: string | undefined;
  readonly headers: [string, string][];
  readonly body: string | undefined;
  readonly timeouts: HttpTimeouts;
  readonly maxResponseSize: number;
}

interface Head {
  readonly hasBody: boolean;
  readonly status: number;
  readonly statusText: string;
  readonly headers: [string, string][];
}

const modelRequests = hostService({ name: 'model requests', module: import.meta.url }, () => {
  const open = new Map<string, { reader?: ReadableStreamDefaultReader<Uint8Array>; close: () => void }>();

  return {
    isWanted: (): boolean => applicationDispatcher() !== undefined,

    async open({ id, url, timeouts, maxResponseSize, ...init }: Relayed, { signal }): Promise<Head> {
      const request = new AbortController();
      const close = (): void => {
        signal.removeEventListener('abort', close);
        open.delete(id);
        request.abort();
      };
      signal.addEventListener('abort', close);
      open.set(id, { close });
      try {
        const send = await fetchWithin(timeouts, maxResponseSize);
        const { status, statusText, headers, body } = await send(url, { ...init, signal: request.signal });
        request.signal.throwIfAborted();
        if (body) open.set(id, { reader: (body as ReadableStream<Uint8Array>).getReader(), close });
        return { hasBody: body !== null, status, statusText, headers: [...headers] };
      } finally {
        if (!open.get(id)?.reader) close();
      }
    },

    /** The next piece of a body, or undefined at its end. */
    async read(id: string): Promise<Uint8Array | undefined> {
      const body = open.get(id);
      let piece: Uint8Array | undefined;
      try {
        return (piece = (await body?.reader?.read())?.value);
      } finally {
        if (!piece) body?.close();
      }
    },

    close: (id: string): void => open.get(id)?.close(),
  };
});

/** Whether the calls of the task that is running should be made by `relay`. */
export async function needsRelay(ctx: TaskContext): Promise<boolean> {
  return !applicationDispatcher() && modelRequests(ctx).isWanted(undefined);
}

/** As much of `fetch` as the providers use. The request ends with the task's attempt, even if its worker is killed. */
export async function relay(
  ctx: TaskContext,
  limits: Pick<Relayed, 'timeouts' | 'maxResponseSize'>,
  url: string,
  { method, headers, body, signal }: RequestInit = {},
): Promise<Response> {
  signal?.throwIfAborted();
  const host = modelRequests(ctx);
  const request = { url, method, headers: [...new Headers(headers)], body: body as string | undefined };
  const id = crypto.randomUUID();
  const close = (): Promise<void> => host.close(id).catch(ignore);
  const unlessGivenUp = <Answer>(answer: Promise<Answer>): Promise<Answer> =>
    unlessAborted(signal ?? ctx.signal, answer).catch((error: unknown) => {
      void close();
      throw error;
    });
  const { hasBody, ...head } = await unlessGivenUp(host.open({ id, ...request, ...limits }));
  if (!hasBody) return new Response(null, head);
  const pieces = new ReadableStream<Uint8Array>({
    async pull(stream) {
      const piece = await unlessGivenUp(host.read(id));
      if (piece) stream.enqueue(piece);
      else stream.close();
    },
    cancel: close,
  });
  return new Response(pieces, head);
}
