import type { ServerResponse } from 'node:http';
import type { MonitorEvent } from './events.js';

/** How much may wait to be sent to one client before its events are dropped. */
const MOST_BUFFERED = 1 << 20;

export function frameOf(event: MonitorEvent): string {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

/** One event stream. Once it is too far behind, events are only counted until it has caught up. Then it is told how many. */
export class StreamClient {
  /** The frames of this tick. They go out in one write, which costs far more than a frame does. */
  #batch = '';
  #missed = 0;

  constructor(
    private readonly response: ServerResponse,
    private readonly onDropped: () => void,
  ) {
    response.on('drain', () => {
      if (this.#missed > 0) this.#add(frameOf({ type: 'dropped', at: Date.now(), count: this.#missed }));
      this.#missed = 0;
    });
  }

  /** `frame` is not called for a client that is behind. Bytes are for a large frame that many clients share. */
  offer(frame: () => string | Buffer): void {
    if (this.#missed === 0 && this.response.writableLength + this.#batch.length < MOST_BUFFERED)
      return this.#add(frame());
    this.#missed++;
    this.onDropped();
  }

  /** Sends a comment, so that proxies keep a quiet stream open. */
  beat(): void {
    if (this.response.writableLength === 0) this.#add(':\n\n');
  }

  #add(frame: string | Buffer): void {
    if (typeof frame !== 'string') {
      this.#flush();
      return this.#write(frame);
    }
    if (this.#batch === '') process.nextTick(() => this.#flush());
    this.#batch += frame;
  }

  #flush(): void {
    if (this.#batch !== '') this.#write(this.#batch);
    this.#batch = '';
  }

  #write(chunk: string | Buffer): void {
    if (!this.response.writableEnded) this.response.write(chunk);
  }
}
