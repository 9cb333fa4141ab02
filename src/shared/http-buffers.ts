import type { ServerResponse } from 'node:http';
import { whenClosed } from './http-closed.js';

/**
 * Counts the bytes that a server holds for clients that are still sending or reading. Past the limit it drops the
 * connections that have waited longest, so that stalled clients cannot keep the others out.
 */
export class HttpBuffers {
  /** The oldest comes first. */
  readonly #held = new Map<ServerResponse, number>();
  readonly #watched = new WeakSet<ServerResponse>();
  #bytes = 0;

  constructor(
    private readonly mostBytes: number,
    private readonly onDropped: () => void,
  ) {}

  /** Counts `bytes` until `release`, or until the response closes. One exchange alone may pass the limit. */
  hold(response: ServerResponse, bytes: number): void {
    if (response.destroyed || response.req.socket.destroyed) return;
    this.#held.set(response, (this.#held.get(response) ?? 0) + bytes);
    this.#bytes += bytes;
    if (!this.#watched.has(response)) whenClosed(response, () => this.release(response));
    this.#watched.add(response);
    for (const oldest of this.#held.keys()) {
      if (this.#bytes <= this.mostBytes) break;
      if (oldest !== response) this.#drop(oldest);
    }
  }

  release(response: ServerResponse): void {
    this.#bytes -= this.#held.get(response) ?? 0;
    this.#held.delete(response);
  }

  #drop(response: ServerResponse): void {
    this.release(response);
    const { socket } = response.req;
    if (socket.destroyed) return;
    socket.destroy();
    this.onDropped();
  }
}
