import { setMaxListeners } from 'node:events';
import { Agent, request, type Dispatcher } from 'undici';
import { undiciTimeout } from '../../shared/http-client.js';
import { parseHttpUrl } from '../../shared/http-url.js';
import { RemoteFailure } from './errors.js';
import type { Remote } from './shapes.js';

const MOST_REDIRECTS = 5;

/** The connections of one call. Every request passes here, so this alone decides where the token may go. */
export class Connections {
  readonly #agent: Agent;
  readonly #closed = new AbortController();

  constructor(private readonly remote: Remote) {
    setMaxListeners(0, this.#closed.signal);
    this.#agent = new Agent({
      // Destroying the agent leaves a socket that is still connecting.
      connect: { timeout: undiciTimeout(remote.connectTimeout), signal: this.#closed.signal },
      headersTimeout: undiciTimeout(remote.idleTimeout),
      bodyTimeout: undiciTimeout(remote.idleTimeout),
      maxResponseSize: remote.maxResponseBytes,
    });
  }

  /**
   * As much of `fetch` as the SDK uses. It throws for any status but success. Unlike the real one it inflates
   * nothing, so the bytes that are counted are the bytes that are kept.
   */
  readonly fetch = async (target: string | URL | Request, init: RequestInit = {}): Promise<Response> => {
    const { token } = this.remote;
    const { method = 'GET', body } = init as { method?: string; body?: string };
    const headers = {
      ...(init.headers as object),
      ...(token !== undefined && { authorization: `Bearer ${token}` }),
    };
    let url = this.#vet(target instanceof Request ? target.url : String(target));
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const response = await request(url, { method, headers, body, dispatcher: this.#agent });
      const {
        statusCode,
        headers: { location },
      } = response;
      // The other redirects would turn a POST into a GET.
      const follow = [307, 308, ...(method === 'GET' ? [301, 302, 303] : [])].includes(statusCode);
      if (!follow || typeof location !== 'string') return this.#accept(response, `${method} ${url.pathname}`);
      await response.body.dump();
      url = this.#vet(location, url);
    }
    throw new RemoteFailure('protocol', `redirected more than ${MOST_REDIRECTS} times.`);
  };

  /** Drops whatever is still open. */
  close(): Promise<void> {
    const destroyed = this.#agent.destroy();
    this.#closed.abort();
    return destroyed;
  }

  #vet(address: string, base?: URL): URL {
    const { url: home, token, trustedOrigins } = this.remote;
    const url = parseHttpUrl(address, base);
    if (!url) throw new RemoteFailure('protocol', 'named an address that is no HTTP URL.', address);
    if (token === undefined || url.origin === new URL(home).origin || trustedOrigins.includes(url.origin))
      return url;
    throw new RemoteFailure(
      'untrusted_origin',
      'named another origin, and the token was not sent there. If it may be, add that origin to "trustedOrigins".',
      url.origin,
    );
  }

  async #accept({ statusCode, headers, body }: Dispatcher.ResponseData, asked: string): Promise<Response> {
    if (statusCode >= 200 && statusCode < 300) {
      const type = String(headers['content-type'] ?? '');
      return new Response(webStream(body), { headers: { 'content-type': type } });
    }
    const said = `(${asked}) ${await body.text().catch(() => '')}`;
    if (statusCode === 401 || statusCode === 403) {
      const fix = this.remote.token === undefined ? 'Set' : 'Check';
      throw new RemoteFailure(
        'unauthorized',
        `refused the request with HTTP ${statusCode}. ${fix} "token".`,
        said,
      );
    }
    const busy = statusCode === 429 || statusCode >= 500;
    throw new RemoteFailure(busy ? 'unreachable' : 'protocol', `answered with HTTP ${statusCode}.`, said);
  }
}

/** Given the body itself, Node 20's `Response` throws an uncaught error if it ends after the reader has left. */
function webStream(body: Dispatcher.ResponseData['body']): ReadableStream<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]() as AsyncIterator<Uint8Array, void>;
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void body.destroy(),
  });
}
