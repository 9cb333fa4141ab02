import { createServer } from 'node:http';
import { boolean, parseOptions, text } from '../../supervisor/base/options.js';
import { bearerToken, listen, portNumber } from '../shared/http-guard.js';
import type { Supervisor } from '../index.js';
import { createHandler } from './handler.js';

export interface ServeMonitorOptions {
  /** 0 picks a free port. */
  port: number;
  /** Default `'127.0.0.1'`. An address that is not loopback needs `token`. */
  host?: string;
  /** The bearer token that every route with data asks for. */
  token?: string;
  /** Also serve workers' stacks and profiles, and failures with their stacks and `describe` data. It needs `token`. Default `false`. */
  diagnostics?: boolean;
}

export interface Monitor extends AsyncDisposable {
  /** Such as `http://127.0.0.1:9464`, with no trailing slash. */
  readonly url: string;
  /** Stops listening and ends every connection. Idempotent. */
  readonly close: () => Promise<void>;
}

/** Serves the monitor on a port of its own. It answers through `sup.stop()` and after it, until `close()`. */
export async function serveMonitor(sup: Supervisor, options: ServeMonitorOptions): Promise<Monitor> {
  const rules = { port: portNumber, host: text, token: bearerToken, diagnostics: boolean };
  const { port, host, token, diagnostics } = parseOptions(rules, options);
  const address = { port: portNumber(port, 'port'), host, token };
  const settings = { token, diagnostics, prefix: '', localOnly: token === undefined };
  const server = createServer(createHandler(sup, settings));
  const url = await listen('serveMonitor()', server, address);

  let closing: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closing ??= new Promise((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    }));
  return { url, close, [Symbol.asyncDispose]: close };
}
