import type { Client } from 'pg';
import { now, startRealTimer } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import type { Timer } from '../../../supervisor/base/timers.js';

const BEATS_PER_LEASE = 5;
const RECONNECT_MS = 200;
/** When its connection was lost, so may the other hosts' have been. They get this long to come back too. */
const RETURN_MS = 1000;

/**
 * Shows the other hosts that this one is alive, by an advisory lock on its number. The server drops the lock when the
 * connection closes, and closes a connection that has been silent for the lease, as that of a frozen host is. The
 * connection is used for nothing else, so that it is never stuck in a long message, where the server does not count silence.
 */
export class Presence {
  /** From when it may take the runs of hosts that have no lock. */
  #presentAt = Infinity;
  /** Until when the server is sure to keep its lock. A connection that has gone silent gives no sign. */
  #sureUntil = 0;
  #client: Client | undefined;
  #timer: Timer | undefined;
  #closed = false;

  constructor(
    private readonly newClient: () => Client,
    private readonly host: number,
    private readonly leaseMs: number,
  ) {}

  get present(): boolean {
    return now() >= this.#presentAt && now() < this.#sureUntil;
  }

  /** After the first time, it comes back by itself. */
  async enter(graceMs = 0): Promise<void> {
    const client = (this.#client = this.newClient());
    client.on('error', () => this.#lost(client));
    await client.connect();
    await client.query(`SET idle_session_timeout = ${Math.ceil(this.leaseMs)}`);
    await client.query('SELECT pg_advisory_lock($1)', [this.host]);
    if (client !== this.#client) return;
    this.#presentAt = now() + graceMs;
    await this.#beat(client);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#leave();
  }

  async #beat(client: Client): Promise<void> {
    const sentAt = now();
    await client.query('');
    if (client !== this.#client) return;
    const pause = this.leaseMs / BEATS_PER_LEASE;
    this.#sureUntil = sentAt + this.leaseMs - pause;
    this.#timer = startRealTimer(pause, () => void this.#beat(client).catch(() => this.#lost(client)));
  }

  #lost(client: Client | undefined): void {
    if (client !== this.#client || this.#closed) return;
    void this.#leave();
    this.#timer = startRealTimer(RECONNECT_MS, () => {
      const entered = this.enter(RETURN_MS);
      const next = this.#client;
      entered.catch(() => this.#lost(next));
    });
  }

  async #leave(): Promise<void> {
    const client = this.#client;
    this.#presentAt = Infinity;
    this.#client = undefined;
    this.#timer?.close();
    await client?.end().catch(ignore);
  }
}
