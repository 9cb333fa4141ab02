import { createServer } from 'node:http';
import { parseOptions, text } from '../../supervisor/base/options.js';
import { bearerToken, listen, portNumber } from '../shared/http-guard.js';
import type { Supervisor } from '../index.js';
import { createHandler } from './handler.js';

export interface ServeMonitorOptions {
  /** 0 picks a free port. */
  port: number;
  /** Default `'127.0.0.1'`. An address that is not loopback needs `token`. */
  host?: string;
  /** The bearer token that `/health`, `/metrics` and `/events` ask for. */
  token?: string;
}

export interface Monitor extends AsyncDisposable {
  /** Such as `http://127.0.0.1:9464`, with no trailing slash. */
  readonly url: string;
  /** Stops listening and ends every connection. Idempotent. */
  readonly close: () => Promise<void>;
}

/** Serves the monitor on a port of its own. It answers through `sup.stop()` and after it, until `close()`. */
export async function serveMonitor(sup: Supervisor, options: ServeMonitorOptions): Promise<Monitor> {
  const { port, host, token } = parseOptions({ port: portNumber, host: text, token: bearerToken }, options);
  const address = { port: portNumber(port, 'port'), host, token };
  const server = createServer(createHandler(sup, { token, prefix: '', localOnly: token === undefined }));
  const url = await listen('serveMonitor()', server, address);

  let closing: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closing ??= new Promise((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    }));
  return { url, close, [Symbol.asyncDispose]: close };
}
