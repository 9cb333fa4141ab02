import { setTimeout as sleep } from 'node:timers/promises';
import type { Job, Processor, Worker, WorkerOptions } from 'bullmq';
import type { Redis } from 'ioredis';
import { now } from '../../../supervisor/base/clock.js';
import { deferred, ignore } from '../../../supervisor/base/deferred.js';
import { KEY_PREFIX, type QueueAddress } from '../redis/address.js';
import {
  ANSWER_MS,
  CLIENT_OPTIONS,
  isReadOnly,
  isReply,
  reconnectDelay,
  shareWrite,
} from '../redis/connection.js';
import { mended } from '../redis/ioredis-5.js';
import type { Peers } from '../redis/peers.js';
import { limited, type Report } from '../report.js';
import type { Offer, Turn } from './claimed-job.js';
import { Places } from './places.js';

const RETRY_MS = 500;
const REFUSED_MS = 100;
/** What ioredis's `reconnectOnError` answers, to have the command sent again on a new connection. */
const RECONNECT_AND_RESEND = 2;

interface Settings {
  readonly address: QueueAddress;
  readonly concurrency: number;
  readonly claimsAhead: boolean;
  readonly lease: number;
}

interface Closable {
  close(force: boolean): Promise<void>;
}

/** The BullMQ worker: it takes jobs, keeps their locks, and removes them when `take` resolves. */
export class Consumer {
  readonly #redis: Redis;
  readonly #worker: Worker;
  readonly #places: Places;
  /** How many jobs have found no place, and are not yet back in the queue. */
  #returning = 0;
  #finishing = false;

  /** @param take Called for at most `concurrency` jobs at once, apart from those that wait for their `turn`. */
  constructor(
    private readonly peers: Peers,
    { address, concurrency, claimsAhead, lease }: Settings,
    private readonly take: (offer: Offer, turn?: Turn) => Promise<void>,
    report: Report,
  ) {
    this.#redis = connect(peers, address);
    this.#places = new Places(concurrency, (jobs) => (this.#worker.concurrency = jobs));
    const handle: Processor = (job, token) => {
      // BullMQ still hands over a job that it had begun to wait for before it was closed.
      if (this.#finishing) return this.#putBack(job, token);
      return claimsAhead ? this.#claimAndWait(job) : this.#waitAndClaim(job, token);
    };
    this.#worker = new (patientWorker(peers))(address.queue, handle, {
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
      // Its check writes to the console about the eviction policy, which the node has logged.
      skipVersionCheck: true,
    });
    // An outage is reported elsewhere, and a lost lock does no harm. A refusal is worth one line.
    const reportRefusal = limited(report);
    let last = '';
    this.#worker.on('error', (error) => {
      const message = `Redis at ${address.server} refused a command: ${address.explain(error)}.`;
      if (!isReply(error) || message === last) return;
      reportRefusal('warn', (last = message));
    });
  }

  ready(): Promise<void> {
    return this.#worker.waitUntilReady();
  }

  /** Takes no more jobs. Resolves when those that it has are removed, which waits for Redis without limit. */
  finish(): Promise<void> {
    this.#finishing = true;
    this.#places.giveBack();
    return this.#worker.close();
  }

  /** Lets go of the connections, whatever is left undone. */
  async disconnect(): Promise<void> {
    const connections = connectionsOf(this.#worker);
    void this.finish();
    if (this.#redis.status !== 'end') this.#redis.disconnect();
    for (const connection of connections) await connection.close(true).catch(ignore);
  }

  /** One that finds no place is given back to its caller, who adds it again. */
  async #claimAndWait(job: Job): Promise<void> {
    const turn = deferred<boolean>();
    const over = this.take(job, turn.promise);
    turn.resolve(await this.#places.use(() => (turn.resolve(true), over)));
    await over;
    shareWrite(this.#redis);
  }

  async #waitAndClaim(job: Job, token: string | undefined): Promise<void> {
    // It was taken after those that are on their way back, and must not overtake them.
    if (this.#returning > 0) return this.#putBack(job, token);
    const ran = await this.#places.use(() => this.take(job));
    // BullMQ finishes each job with a command of its own, and jobs tend to end together.
    shareWrite(this.#redis);
    if (ran) return;
    this.#returning++;
    await this.#putBack(job, token).finally(() => this.#returning--);
  }

  /** Rejects with what tells BullMQ that the job is no longer this worker's. */
  async #putBack(job: Job, token: string | undefined): Promise<never> {
    await job.moveToWait(token);
    // BullMQ wakes no worker for a job with a priority that is put back.
    this.#redis.zadd(this.#worker.toKey('marker'), 0, '0').catch(ignore);
    throw new this.peers.WaitingError();
  }
}

/** BullMQ needs a client that holds its commands through an outage. It has at most one under way for each job. */
function connect({ Redis }: Peers, address: QueueAddress): Redis {
  let readOnlyAt = -Infinity;
  const redis = new Redis(address.url, {
    ...CLIENT_OPTIONS,
    ...address.clientOptions,
    maxRetriesPerRequest: null,
    // A primary that has frozen or vanished closes no connection. BullMQ blocks for half of this at most.
    socketTimeout: ANSWER_MS,
    failoverDetector: true,
    sentinelRetryStrategy: reconnectDelay,
    sentinelReconnectStrategy: reconnectDelay,
    // ioredis counts a connection to a replica as a success.
    retryStrategy: (failures) => (now() - readOnlyAt < RETRY_MS ? RETRY_MS : reconnectDelay(failures)),
    reconnectOnError(error) {
      if (!isReadOnly(error)) return false;
      readOnlyAt = now();
      return RECONNECT_AND_RESEND;
    },
  });
  return mended(redis).on('error', ignore);
}

/** What to close when the worker's own `close` is still waiting. BullMQ 5 has no backend, and holds them itself. */
function connectionsOf(worker: Worker): Closable[] {
  if (typeof worker.getBackend === 'function') return [worker.getBackend()];
  const { blockingConnection, connection } = worker as unknown as Record<
    'blockingConnection' | 'connection',
    Closable
  >;
  return [blockingConnection, connection];
}

/** When a server refuses to give it a job, as a full one does, BullMQ's own worker asks again without a pause. */
function patientWorker({
  Worker,
}: Peers): new (name: string, run: Processor, options: WorkerOptions) => Worker {
  return class extends Worker {
    // BullMQ 5 has a client before these arguments, so they are passed on as they come.
    protected override async moveToActive(...args: [token: string, name?: string]): Promise<Job> {
      try {
        return await super.moveToActive(...args);
      } catch (error) {
        if (isReply(error)) await sleep(REFUSED_MS);
        throw error;
      }
    }
  };
}
