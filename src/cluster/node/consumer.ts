import type { Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { ignore } from '../../../supervisor/base/deferred.js';
import { KEY_PREFIX, type QueueAddress } from '../redis/address.js';
import { CLIENT_OPTIONS, isReply, reconnectDelay, shareWrite, type Report } from '../redis/connection.js';
import type { Peers } from '../redis/peers.js';
import type { Offer } from './claimed-job.js';

const RETRY_MS = 500;

/** The BullMQ worker: it takes jobs, keeps their locks, and removes them when `take` resolves. */
export class Consumer {
  readonly #redis: Redis;
  readonly #worker: Worker;

  constructor(
    { Redis, Worker }: Peers,
    { address, concurrency, lease }: { address: QueueAddress; concurrency: number; lease: number },
    take: (offer: Offer) => Promise<void>,
    report: Report,
  ) {
    // BullMQ needs a client that holds its commands through an outage.
    this.#redis = new Redis(address.url, {
      ...CLIENT_OPTIONS,
      maxRetriesPerRequest: null,
      retryStrategy: reconnectDelay,
    });
    this.#redis.on('error', ignore);
    // BullMQ finishes each job with a command of its own, and jobs tend to end together.
    const run = (offer: Offer): Promise<void> => take(offer).then(() => shareWrite(this.#redis));
    this.#worker = new Worker(address.queue, run, {
      connection: this.#redis,
      prefix: KEY_PREFIX,
      concurrency,
      lockDuration: Math.ceil(lease),
      stalledInterval: Math.ceil(lease / 4),
      // The caller decides whether a job that is delivered again may run.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      removeOnComplete: { count: 0 },
      removeOnFail: { count: 0 },
      runRetryDelay: RETRY_MS,
    });
    // An outage is reported elsewhere, and a lost lock does no harm. A refusal is worth one line.
    let last = '';
    this.#worker.on('error', (error) => {
      const message = `Redis at ${address.server} refused a command: ${address.explain(error)}.`;
      if (!isReply(error) || message === last) return;
      report('warn', (last = message));
    });
  }

  ready(): Promise<void> {
    return this.#worker.waitUntilReady();
  }

  /** Takes no more jobs. Resolves when those that it has are removed, which waits for Redis without limit. */
  finish(): Promise<void> {
    return this.#worker.close();
  }

  /** Lets go of the connections, whatever is left undone. */
  async disconnect(): Promise<void> {
    const backend = this.#worker.getBackend();
    void this.finish();
    if (this.#redis.status !== 'end') this.#redis.disconnect();
    await backend.close(true).catch(ignore);
  }
}
