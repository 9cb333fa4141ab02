import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';

/** On every answer. `no-transform` also keeps compression middleware from holding events back. */
export const COMMON_HEADERS = {
  'cache-control': 'no-store, no-transform',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
};

/** A whole answer. It is plain text unless its headers say otherwise. */
export interface HttpReply {
  readonly status: number;
  /** Bytes if it is large, so that the clients that share it need no copies. */
  readonly body: string | Buffer;
  readonly headers?: OutgoingHttpHeaders;
}

/** Gives nothing if it has taken over the response. */
export type HttpRoute = (
  request: IncomingMessage,
  response: ServerResponse,
) => HttpReply | Promise<HttpReply> | undefined;

export function plain(status: number, line: string, headers?: OutgoingHttpHeaders): HttpReply {
  return { status, body: `${line}\n`, headers };
}

export function json(status: number, value: unknown, headers?: OutgoingHttpHeaders): HttpReply {
  const body = Buffer.from(JSON.stringify(value));
  return { status, body, headers: { 'content-type': 'application/json; charset=utf-8', ...headers } };
}

export function send(response: ServerResponse, { status, body, headers }: HttpReply): void {
  response.writeHead(status, {
    ...COMMON_HEADERS,
    'content-type': 'text/plain; charset=utf-8',
    'content-length': Buffer.byteLength(body),
    ...headers,
  });
  response.end(body);
}
