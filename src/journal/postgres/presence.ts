import type { Client } from 'pg';
import { startRealTimer } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import type { Timer } from '../../../supervisor/base/timers.js';

const BEATS_PER_LEASE = 5;
const RECONNECT_MS = 200;

/**
 * Shows the other hosts that this one is alive, by an advisory lock on its number. The server drops the lock when the
 * connection closes, and closes a connection that has been silent for the lease, as that of a frozen host is. The
 * connection is used for nothing else, so that it is never stuck in a long message, where the server does not count silence.
 */
export class Presence {
  present = false;
  #client: Client | undefined;
  #timer: Timer | undefined;
  #closed = false;

  constructor(
    private readonly newClient: () => Client,
    private readonly host: number,
    private readonly leaseMs: number,
  ) {}

  /** After the first time, it comes back by itself. */
  async enter(): Promise<void> {
    const client = (this.#client = this.newClient());
    client.on('error', () => this.#lost(client));
    await client.connect();
    await client.query(`SET idle_session_timeout = ${Math.ceil(this.leaseMs)}`);
    await client.query('SELECT pg_advisory_lock($1)', [this.host]);
    if (client !== this.#client) return;
    this.present = true;
    this.#beatLater(client);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#leave();
  }

  #beatLater(client: Client): void {
    const beat = (): Promise<void> =>
      client.query('').then(
        () => void (client === this.#client && this.#beatLater(client)),
        () => this.#lost(client),
      );
    this.#timer = startRealTimer(this.leaseMs / BEATS_PER_LEASE, () => void beat());
  }

  #lost(client: Client | undefined): void {
    if (client !== this.#client || this.#closed) return;
    void this.#leave();
    this.#timer = startRealTimer(RECONNECT_MS, () => {
      const entered = this.enter();
      const next = this.#client;
      entered.catch(() => this.#lost(next));
    });
  }

  async #leave(): Promise<void> {
    const client = this.#client;
    this.present = false;
    this.#client = undefined;
    this.#timer?.close();
    await client?.end().catch(ignore);
  }
}
