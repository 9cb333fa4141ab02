import { misuse, record, suggest } from '../../supervisor/base/options.js';
import type { ManagedPool, PoolHost } from '../../workers/attempt/executor.js';
import { poolSettings, type PoolSettings } from '../../workers/pool/options.js';
import { Pool } from '../../workers/pool/pool.js';
import type { Traits } from '../../workers/task/definition.js';
import { POOL_FACTORY } from './keys.js';

/** A pool of another kind, such as `redisPool()` of `overtree/cluster`. */
export interface PoolFactory {
  readonly [POOL_FACTORY]: (name: string, host: PoolHost) => ManagedPool;
}

/** A supervisor's pools, by name. */
export class Pools {
  readonly #named = new Map<string, ManagedPool>();
  /** Each belongs to one child in the tree. */
  readonly #own = new Set<Pool>();

  constructor(
    options: Record<string, unknown>,
    private readonly host: PoolHost,
  ) {
    for (const [name, given = {}] of Object.entries({ thread: undefined, process: undefined, ...options })) {
      const factory = (record(given, `pools.${name}`) as Partial<PoolFactory>)[POOL_FACTORY];
      if (
        name === 'inline' ||
        name.startsWith('child:') ||
        (factory && (name === 'thread' || name === 'process'))
      ) {
        throw misuse(`Pool name "${name}" is reserved. Choose another.`);
      }
      this.#named.set(name, factory ? factory(name, host) : new Pool(poolSettings(name, given), host));
    }
  }

  get all(): ManagedPool[] {
    for (const pool of this.#own) if (pool.finished) this.#own.delete(pool);
    return [...this.#named.values(), ...this.#own];
  }

  has(name: string): boolean {
    return this.#named.has(name);
  }

  get(name: string): ManagedPool {
    const pool = this.#named.get(name);
    if (!pool) throw misuse(`There is no pool "${name}". ${suggest(name, [...this.#named.keys()])}`);
    return pool;
  }

  /** The pool that a task brings with it, unless the user has made one of that name. */
  declared({ name, ...options }: NonNullable<Traits['pool']>): ManagedPool {
    if (!this.has(name)) this.#named.set(name, new Pool(poolSettings(name, options), this.host));
    return this.get(name);
  }

  /** One worker, set up like those of pool `like`, for the child at `path`. Close it when the child has ended. */
  own(path: string, like: string, overrides: Partial<PoolSettings> = {}): Pool {
    const model = this.get(like);
    if (!(model instanceof Pool))
      throw misuse(`Child "${path}" needs a worker of its own, which pool "${like}" cannot give.`);
    const alone = { name: `child:${path}`, size: 1, min: 0, spare: 0, concurrency: 1, maxQueue: Infinity };
    const pool = new Pool({ ...model.settings, ...alone, ...overrides }, this.host);
    this.#own.add(pool);
    return pool;
  }

  async release(pool: Pool, force: boolean): Promise<void> {
    await pool.close(force);
    // One with a stuck thread stays, to be seen in health.
    if (pool.finished) this.#own.delete(pool);
  }

  async start(): Promise<void> {
    await Promise.all(this.all.map((pool) => pool.start()));
  }

  async close(force: boolean): Promise<void> {
    await Promise.all(this.all.map((pool) => pool.close(force)));
  }
}
