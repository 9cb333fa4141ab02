import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Queue } from 'bullmq';
import { ignore } from '../../../supervisor/base/deferred.js';
import { KEY_PREFIX } from '../redis/address.js';
import type { RedisConnection } from '../redis/connection.js';
import { MOST_BYTES } from '../stored/envelope.js';
import type { Peers } from '../redis/peers.js';
import { sizeOf } from '../stored/values.js';
import type { RemoteAttempt } from './remote-attempt.js';

const JOBS_PER_BATCH = 256;
const JOBS_PER_AUDIT = 500;
/** BullMQ's priorities are whole numbers from 1 to 2²¹ - 1, and the lowest goes first. */
const NEUTRAL_PRIORITY = 2 ** 20;
const FARTHEST_PRIORITY = 1_000_000;

/** An attempt's stay in the backlog. One that a node gives back gets a new entry, and a new job. */
interface Entry {
  readonly remote: RemoteAttempt;
  /** The id of its BullMQ job. */
  readonly jobId: string;
  /** Whether that job may be in Redis. */
  posted: boolean;
}

/**
 * The attempts that no node has been given, which it keeps a BullMQ queue in step with. This is the truth and
 * the queue a copy: a job that is there twice, or should not be there, is refused when a node claims it.
 */
export class Backlog {
  /** By job id, oldest first. */
  readonly #waiting = new Map<string, Entry>();
  #unsent = new Set<Entry>();
  /** The ids of jobs that are in Redis and no longer wanted. */
  readonly #unwanted: string[] = [];
  readonly #queue: Queue;
  #issued = 0;
  #syncing: Promise<void> | undefined;
  /** How many of the queue's jobs were other callers' at the last audit. */
  others = 0;

  constructor(
    { Queue }: Peers,
    private readonly connection: RedisConnection,
    private readonly caller: string,
  ) {
    this.#queue = new Queue(connection.address.queue, {
      connection: connection.redis,
      prefix: KEY_PREFIX,
      // With any of these, it would need the server to be up just now.
      skipWaitingForReady: true,
      skipVersionCheck: true,
      skipMetasUpdate: true,
    });
    // The connection reports them.
    this.#queue.on('error', ignore);
  }

  get size(): number {
    return this.#waiting.size;
  }

  add(remote: RemoteAttempt): void {
    const entry: Entry = { remote, jobId: `${this.caller}-${++this.#issued}`, posted: false };
    remote.heldBy(() => this.#abort(entry));
    this.#waiting.set(entry.jobId, entry);
    this.#unsent.add(entry);
    void this.sync();
  }

  /** Gives a job's attempt to the first who asks. */
  take(jobId: string): RemoteAttempt | undefined {
    const entry = this.#waiting.get(jobId);
    // After this thread has been blocked, a claim is read before the deadline's timer has its turn.
    entry?.remote.attempt.job.checkDeadline();
    return entry && this.#remove(entry) ? entry.remote : undefined;
  }

  /** Adds and removes what it can. What it cannot waits for the next call. Never rejects. */
  sync(): Promise<void> {
    return (this.#syncing ??= this.#sync());
  }

  /** Counts the queue, and adds everything again if any of the oldest jobs has vanished from it. */
  async audit(): Promise<void> {
    const sample: Entry[] = [];
    for (const entry of this.#waiting.values()) {
      if (this.#unsent.has(entry) || sample.push(entry) === JOBS_PER_AUDIT) break;
    }
    const ours = this.#waiting.size - this.#unsent.size + this.#unwanted.length;
    const keys = sample.map(({ jobId }) => this.#queue.toKey(jobId));
    const [all, found] = await this.connection.ask((redis) =>
      Promise.all([this.#queue.getPrioritizedCount(), keys.length > 0 ? redis.exists(keys) : 0]),
    );
    this.others = Math.max(0, all - ours);
    if (found < sample.filter(({ jobId }) => this.#waiting.has(jobId)).length) this.#sendAllAgain();
    void this.sync();
  }

  #abort(entry: Entry): void {
    this.#remove(entry);
    if (entry.posted) this.#unwanted.push(entry.jobId);
    void this.sync();
    entry.remote.attempt.gone();
  }

  /** Whether it was still here. */
  #remove(entry: Entry): boolean {
    this.#unsent.delete(entry);
    return this.#waiting.delete(entry.jobId);
  }

  /** BullMQ ignores a job whose id it already has. */
  #sendAllAgain(): void {
    this.#unsent = new Set(this.#waiting.values());
  }

  async #sync(): Promise<void> {
    try {
      do {
        await nextTurn();
        if (!this.connection.ready) return;
        await this.#removeBatch();
        await this.#addBatch();
      } while (this.#unsent.size > 0 || this.#unwanted.length > 0);
    } catch {
      // The connection has reported it, and the next audit tries again.
    } finally {
      this.#syncing = undefined;
    }
  }

  async #removeBatch(): Promise<void> {
    const ids = this.#unwanted.slice(-JOBS_PER_BATCH);
    if (ids.length === 0) return;
    const from = this.#unwanted.length - ids.length;
    await this.connection.ask(() => Promise.all(ids.map((id) => this.#queue.remove(id))));
    this.#unwanted.splice(from, ids.length);
  }

  async #addBatch(): Promise<void> {
    const batch: Entry[] = [];
    let bytes = 0;
    for (const entry of this.#unsent) {
      this.#unsent.delete(entry);
      entry.posted = true;
      const { input, metadata } = entry.remote.envelope;
      bytes += sizeOf(input) + sizeOf(metadata);
      if (batch.push(entry) === JOBS_PER_BATCH || bytes > MOST_BYTES) break;
    }
    if (batch.length === 0) return;
    try {
      await this.connection.ask(() => Promise.all(batch.map((entry) => this.#addJob(entry))));
    } catch (error) {
      this.#unsent = new Set([...batch.filter(({ jobId }) => this.#waiting.has(jobId)), ...this.#unsent]);
      throw error;
    }
  }

  #addJob({ jobId, remote: { envelope } }: Entry): Promise<unknown> {
    const rank = Math.min(FARTHEST_PRIORITY, Math.max(-FARTHEST_PRIORITY, Math.round(envelope.priority)));
    return this.#queue.add(envelope.execution.name, envelope, { jobId, priority: NEUTRAL_PRIORITY - rank });
  }
}
