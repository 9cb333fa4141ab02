import type { Writable } from 'node:stream';
import type { Transport } from '@modelcontextprotocol/client';

const MOST_UNREAD_MB = 64;

/**
 * Makes a stdio transport refuse requests while its server is far behind. What is written to a frozen server waits in
 * this process, even once its call has been cancelled.
 */
export function refuseWhileUnread(transport: Transport, stdin: Writable): void {
  const send = transport.send.bind(transport);
  // Each message that has to wait listens for "drain".
  stdin.setMaxListeners(0);
  transport.send = (message, options) =>
    'method' in message && 'id' in message && stdin.writableLength > MOST_UNREAD_MB * 2 ** 20
      ? Promise.reject(new Error(`it has yet to read ${MOST_UNREAD_MB} MB of earlier calls.`))
      : send(message, options);
}
