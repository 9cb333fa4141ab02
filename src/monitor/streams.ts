import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { suggest } from '../../supervisor/base/options.js';
import type { Supervisor } from '../index.js';
import { EVENT_TYPES, toMonitorEvent, type MonitorEvent } from './events.js';
import { COMMON_HEADERS, plain, type HttpReply } from './reply.js';

const MOST_CLIENTS = 64;
/** How much may wait to be sent to one client before its events are dropped. */
const MOST_BUFFERED = 1 << 20;
const TICK_MS = 1000;
/** A comment goes out this often, so that proxies keep a quiet stream open. */
const TICKS_PER_HEARTBEAT = 15;

/** The clients of `/events`. Each listens only to the types that it asked for, and only while it is connected. */
export class Streams {
  clients = 0;
  /** Events not sent because a client was slow, summed over all clients. */
  dropped = 0;

  constructor(private readonly sup: Supervisor) {}

  /** Takes over the response, or gives the reason why not. */
  open(request: IncomingMessage, response: ServerResponse): HttpReply | undefined {
    const query = new URLSearchParams(/\?(.*)/.exec(request.url ?? '')?.[1]);
    const types = query.has('types') ? query.getAll('types').join().split(',') : EVENT_TYPES;
    const known = [...EVENT_TYPES, 'health'];
    const unknown = types.find((type) => !known.includes(type));
    if (unknown !== undefined)
      return plain(400, `There is no event "${unknown}". ${suggest(unknown, known)}`);
    if (this.clients >= MOST_CLIENTS)
      return plain(503, `${MOST_CLIENTS} event streams are already open.`, { 'retry-after': '5' });

    response.writeHead(200, {
      ...COMMON_HEADERS,
      'content-type': 'text/event-stream; charset=utf-8',
      'x-accel-buffering': 'no',
      ...(request.httpVersionMajor === 1 && { connection: 'close' }),
    });
    // A client may have left while the host's middleware ran, and then there is no 'close' to come.
    if (request.method === 'HEAD' || request.socket.destroyed) response.end();
    else this.#serve(types, (request.socket as { server?: Server }).server, response);
    return undefined;
  }

  #serve(types: readonly string[], server: Server | undefined, response: ServerResponse): void {
    const { sup } = this;
    const offer = this.#outlet(response);
    const offerHealth = (): void => {
      if (types.includes('health')) offer(() => ({ type: 'health', at: Date.now(), health: sup.health() }));
    };
    const subscriptions = EVENT_TYPES.filter((type) => types.includes(type)).map((type) =>
      sup.on(type, (event) => offer(() => toMonitorEvent(event))),
    );

    const wasListening = server?.listening;
    let ticks = 0;
    const timer = setInterval(() => {
      // The host's `server.close()` waits for every response, and this one has no end of its own.
      if (wasListening && !server.listening) return void response.destroy();
      offerHealth();
      if (++ticks % TICKS_PER_HEARTBEAT === 0 && response.writableLength === 0) response.write(':\n\n');
    }, TICK_MS).unref();

    this.clients++;
    response.once('close', () => {
      this.clients--;
      clearInterval(timer);
      for (const unsubscribe of subscriptions) unsubscribe();
    });
    response.write('retry: 1000\n\n');
    offerHealth();
  }

  /** Once a client is too far behind, events are only counted until it has caught up. Then it is told how many. */
  #outlet(response: ServerResponse): (build: () => MonitorEvent) => void {
    let missed = 0;
    const write = (event: MonitorEvent): void => {
      if (!response.writableEnded) response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    };
    response.on('drain', () => {
      if (missed > 0) write({ type: 'dropped', at: Date.now(), count: missed });
      missed = 0;
    });
    return (build) => {
      if (missed === 0 && response.writableLength < MOST_BUFFERED) return write(build());
      missed++;
      this.dropped++;
    };
  }
}
