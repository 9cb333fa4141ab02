import type { Queue } from 'bullmq';
import { ignore } from '../../../supervisor/base/deferred.js';
import { KEY_PREFIX } from '../redis/address.js';
import type { RedisConnection } from '../redis/connection.js';
import type { Peers } from '../redis/peers.js';
import { script } from '../redis/script.js';
import type { Envelope } from '../stored/envelope.js';

export interface QueuedJob {
  readonly jobId: string;
  /** As `priorityOf` gives it. */
  readonly priority: number;
  readonly envelope: Envelope;
}

/** BullMQ's priorities are whole numbers from 1 to 2²¹ - 1, and the lowest goes first. */
const NEUTRAL_PRIORITY = 2 ** 20;
const FARTHEST_PRIORITY = 1_000_000;

export function priorityOf({ priority }: Envelope): number {
  return NEUTRAL_PRIORITY - Math.min(FARTHEST_PRIORITY, Math.max(-FARTHEST_PRIORITY, Math.round(priority)));
}

/**
 * A job is a hash, and its id in one of three indexes: `prioritized` until a node takes it, then `active`, and
 * `wait` if that node dies. The last two hold no more than the nodes do. ARGV is the keys' prefix, and then ids.
 */
const FIND_TAKEN = `
  local taken = {}
  for list = 2, 3 do
    for _, id in ipairs(redis.call('LRANGE', KEYS[list], 0, -1)) do taken[id] = true end
  end`;

/** BullMQ ignores a job whose hash it has, even if no index leads to it. So what is left of a lost job is deleted. */
const findLost = script<string[]>(
  'findLost',
  `${FIND_TAKEN}
   local lost = {}
   for i = 2, #ARGV do
     local id, hash = ARGV[i], ARGV[1] .. ARGV[i]
     if redis.call('HEXISTS', hash, 'data') == 0 or not (taken[id] or redis.call('ZSCORE', KEYS[1], id)) then
       redis.call('DEL', hash)
       redis.call('ZREM', KEYS[1], id)
       lost[#lost + 1] = id
     end
   end
   return lost`,
);

/** BullMQ's own way takes a script and some twenty commands for each job, too slow for a caller that is stopping. */
const removeUntaken = script(
  'removeUntaken',
  `${FIND_TAKEN}
   for i = 2, #ARGV do
     redis.call('ZREM', KEYS[1], ARGV[i])
     if not taken[ARGV[i]] then redis.call('DEL', ARGV[1] .. ARGV[i]) end
   end`,
);

/** A caller's side of the BullMQ queue. Every method rejects if Redis is away or refuses. */
export class JobQueue {
  readonly #queue: Queue;
  readonly #indexes: string[];

  constructor(
    { Queue }: Peers,
    private readonly connection: Pick<RedisConnection, 'address' | 'ask' | 'ready' | 'redis'>,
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
    this.#indexes = ['prioritized', 'active', 'wait'].map((name) => this.#queue.toKey(name));
  }

  get ready(): boolean {
    return this.connection.ready;
  }

  /** Fit for a message. */
  get server(): string {
    return this.connection.address.server;
  }

  /** If it rejects, some may have been added. Adding one of those again does no harm. */
  async add(jobs: readonly QueuedJob[]): Promise<void> {
    const add = ({ jobId, priority, envelope }: QueuedJob): Promise<unknown> =>
      this.#queue.add(envelope.execution.name, envelope, { jobId, priority });
    await this.connection.ask(() => Promise.all(jobs.map(add)));
  }

  /** A job that a node has taken is left to that node. */
  async remove(ids: readonly string[]): Promise<void> {
    await this.connection.ask((redis) =>
      removeUntaken(redis, this.#indexes, [this.#queue.toKey(''), ...ids]),
    );
  }

  /** Those of `ids` that no node will ever be offered. They can be added again. */
  lost(ids: readonly string[]): Promise<string[]> {
    return this.connection.ask((redis) => findLost(redis, this.#indexes, [this.#queue.toKey(''), ...ids]));
  }

  /** How many jobs wait, of all callers. */
  count(): Promise<number> {
    return this.connection.ask(() => this.#queue.getPrioritizedCount());
  }

  /** Empties BullMQ's stream of events, which no caller or node reads. */
  async dropEvents(): Promise<void> {
    await this.connection.ask(() => this.#queue.trimEvents(0));
  }
}
