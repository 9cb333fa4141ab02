import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** One listener for each connection, however many responses wait on it. */
const waiting = new WeakMap<Socket, Set<() => void>>();

/**
 * Calls back once, perhaps at once, when a response has been sent or its client has gone. The response's own
 * `close` is not enough: a pipelined one that is still waiting for its turn never emits it.
 */
export function whenClosed(response: ServerResponse, callback: () => void): void {
  const { socket } = response.req;
  if (response.destroyed || socket.destroyed) return callback();
  if (response.socket) return void response.once('close', callback);
  const callbacks = waiting.get(socket) ?? new Set();
  if (!waiting.has(socket)) socket.once('close', () => callbacks.forEach((each) => each()));
  const closed = (): void => void (callbacks.delete(closed) && callback());
  waiting.set(socket, callbacks.add(closed));
  response.once('close', closed);
}
