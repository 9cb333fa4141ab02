import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { now } from '../../supervisor/base/clock.js';
import { ignore } from '../../supervisor/base/deferred.js';
import { SupervisorError } from '../../supervisor/base/errors.js';
import { suggest } from '../../supervisor/base/options.js';
import type { Supervisor, SupervisorEvent } from '../index.js';
import { whenClosed } from '../shared/http-closed.js';
import { coalesce } from './coalesce.js';
import { EVENT_TYPES, toMonitorEvent, type EventType } from './events.js';
import { queryOf } from './paths.js';
import { COMMON_HEADERS, plain, type HttpReply } from './reply.js';
import { frameOf, StreamClient } from './stream-client.js';

const MOST_CLIENTS = 64;
const TICK_MS = 1000;
/** A comment goes out this often, so that proxies keep a quiet stream open. */
const TICKS_PER_HEARTBEAT = 15;

/**
 * The clients of `/events`. The supervisor is listened to only for the types that a connected client asked for, and
 * each event and snapshot is put into words once, however many clients get it.
 */
export class Streams {
  /** Events not sent because a client was slow, summed over all clients. */
  dropped = 0;
  readonly #audiences = new Map<EventType, { clients: Set<StreamClient>; unsubscribe: () => void }>();
  /** What each client does at a tick. */
  readonly #ticks = new Set<() => void>();
  #timer: NodeJS.Timeout | undefined;
  readonly #health = coalesce(() => once(() => this.#healthFrame()));

  constructor(
    private readonly sup: Supervisor,
    private readonly diagnostics = false,
  ) {}

  get clients(): number {
    return this.#ticks.size;
  }

  /** Takes over the response, or gives the reason why not. */
  open(request: IncomingMessage, response: ServerResponse): HttpReply | undefined {
    const query = queryOf(request);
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
    const client = new StreamClient(response, () => this.dropped++);
    const offerHealth = (): void => {
      if (types.includes('health')) void this.#health().then((frame) => client.offer(frame));
    };
    const subscriptions = EVENT_TYPES.filter((type) => types.includes(type)).map((type) =>
      this.#subscribe(type, client),
    );

    const wasListening = server?.listening;
    const opened = now();
    let ticks = 0;
    const stopTicking = this.#onTick(() => {
      // The host's `server.close()` waits for every response, and this one has no end of its own.
      if (wasListening && !server.listening) return void response.destroy();
      // Rates that are worked out from two snapshots a moment apart are mostly noise.
      if (now() - opened >= TICK_MS / 2) offerHealth();
      if (++ticks % TICKS_PER_HEARTBEAT === 0) client.beat();
    });

    whenClosed(response, () => {
      stopTicking();
      for (const unsubscribe of subscriptions) unsubscribe();
    });
    response.write('retry: 1000\n\n');
    offerHealth();
  }

  #healthFrame(): Buffer {
    const diagnostics = this.diagnostics || undefined;
    return Buffer.from(frameOf({ type: 'health', at: Date.now(), health: this.sup.health(), diagnostics }));
  }

  #subscribe(type: EventType, client: StreamClient): () => void {
    const audience = this.#audiences.get(type) ?? {
      clients: new Set<StreamClient>(),
      unsubscribe: listen(this.sup, type, (event) => {
        const frame = once(() => frameOf(toMonitorEvent(event)));
        for (const each of audience.clients) each.offer(frame);
      }),
    };
    this.#audiences.set(type, audience);
    audience.clients.add(client);
    return () => {
      audience.clients.delete(client);
      if (audience.clients.size > 0) return;
      audience.unsubscribe();
      this.#audiences.delete(type);
    };
  }

  #onTick(tick: () => void): () => void {
    if (this.#ticks.size === 0)
      this.#timer = setInterval(() => this.#ticks.forEach((each) => each()), TICK_MS).unref();
    this.#ticks.add(tick);
    return () => {
      this.#ticks.delete(tick);
      if (this.#ticks.size === 0) clearInterval(this.#timer);
    };
  }
}

/** A supervisor of an earlier release refuses a type that it does not know, and never has such an event. */
function listen(sup: Supervisor, type: EventType, listener: (event: SupervisorEvent) => void): () => void {
  try {
    return sup.on(type, listener);
  } catch (error) {
    if (error instanceof SupervisorError && error.code === 'ERR_INVALID_OPTION') return ignore;
    throw error;
  }
}

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}
