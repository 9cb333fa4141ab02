/** The dispatchers that overtree makes for itself. */
import { Agent, errors, Pool, ProxyAgent, type Dispatcher } from 'undici';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import type { ProxySetting } from './environment.js';
import { ProxyError } from './proxy-error.js';

export interface Connecting {
  /** In undici's terms: whole milliseconds, and 0 for no limit. */
  readonly timeout: number;
  /** Drops the sockets that are still connecting, which destroying a dispatcher leaves. */
  readonly signal?: AbortSignal;
}

export function ownDispatcher(
  proxy: ProxySetting | undefined,
  connect: Connecting,
  maxResponseSize: number,
): Dispatcher {
  if (!proxy) return new Agent({ connect, maxResponseSize });
  const { username, password } = new URL(proxy.url);
  const credentials = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
  return new ProxyAgent({
    uri: proxy.url,
    // undici would not send a user who has no password.
    token: username ? `Basic ${credentials}` : undefined,
    requestTls: connect,
    proxyTls: connect,
    maxResponseSize,
    clientFactory: (origin, options) =>
      tunnelsOf(proxy, new Pool(origin, { ...options, headersTimeout: connect.timeout })),
  });
}

/** Left to itself, `fetch` reports a proxy's refusal as a cancel, and its silence as that of the server. */
function tunnelsOf({ label }: ProxySetting, pool: Pool): Pool {
  const open = pool.connect.bind(pool);
  const connect = async (options: Dispatcher.ConnectOptions): Promise<Dispatcher.ConnectData> => {
    const tunnel = await open(options).catch((thrown: unknown) => {
      if (thrown instanceof errors.HeadersTimeoutError)
        throw new errors.ConnectTimeoutError(`${label} did not open a connection in time`);
      // A name with several addresses fails with one error for each, and no message of its own.
      const error = toError(thrown instanceof AggregateError ? thrown.errors[0] : thrown);
      const { code } = error as { code?: string };
      // undici would take its own code for a connection that can be made again, without end.
      throw new ProxyError(
        `${label} could not be used: ${messageOf(error)}`,
        code === 'UND_ERR_SOCKET' ? undefined : code,
      );
    });
    if (tunnel.statusCode === 200) return tunnel;
    tunnel.socket.on('error', () => {}).destroy();
    throw new ProxyError(`${label} refused to connect, with HTTP ${tunnel.statusCode}`);
  };
  return Object.assign(pool, { connect });
}
