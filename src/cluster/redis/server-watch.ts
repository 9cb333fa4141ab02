import { now } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import type { Report } from '../report.js';
import type { RedisConnection } from './connection.js';

/** In bytes. `max` is Infinity if the server has no limit. */
export interface Memory {
  readonly used: number;
  readonly max: number;
  /** Whether it refuses writes at `max`, and does not evict keys. */
  readonly refuses: boolean;
}

/** How long an eviction counts as a problem. */
const EVICTION_MS = 10_000;

/** What a server says of itself. It asks with INFO, because managed servers do not allow CONFIG. */
export class ServerWatch {
  #policy = 'noeviction';
  #evicted = Infinity;
  #evictedAt = -Infinity;

  constructor(
    private readonly connection: Pick<RedisConnection, 'address' | 'ask' | 'refused'>,
    private readonly report: Report,
  ) {}

  /** A policy that has evicted nothing is only logged: it is the default of many managed servers. */
  get problem(): string | undefined {
    if (now() - this.#evictedAt > EVICTION_MS) return undefined;
    return `Redis at ${this.connection.address.server} is evicting keys. Set its maxmemory-policy to "noeviction".`;
  }

  /** Resolves to undefined if the server is away, or this user may not ask. */
  async look(): Promise<Memory | undefined> {
    const info = await this.connection.ask((redis) => redis.info().catch(ignore));
    if (!info) return undefined;
    const field = (name: string): string | undefined => new RegExp(`^${name}:(.*)`, 'm').exec(info)?.[1];
    const amount = (name: string): number => Number(field(name)) || 0;

    // A caller with nothing to write would never be told.
    if (field('slave_read_only') === '1') this.connection.refused('READONLY It is a replica');
    this.#notePolicy(field('maxmemory_policy') ?? 'noeviction');
    if (amount('evicted_keys') > this.#evicted) this.#evictedAt = now();
    this.#evicted = amount('evicted_keys');
    return {
      used: amount('used_memory') - amount('mem_not_counted_for_evict'),
      max: amount('maxmemory') || Infinity,
      refuses: this.#policy === 'noeviction',
    };
  }

  #notePolicy(policy: string): void {
    if (policy === this.#policy) return;
    this.#policy = policy;
    if (policy === 'noeviction') return;
    this.report(
      'warn',
      `Redis at ${this.connection.address.server} has the maxmemory-policy "${policy}", so when it is full it drops ` +
        'jobs or messages, which delays tasks and can crash them. Set it to "noeviction".',
    );
  }
}
