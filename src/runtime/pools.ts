import { misuse, record, suggest } from '../../supervisor/base/options.js';
import type { Executor, ManagedPool, PoolHost } from '../../workers/attempt/executor.js';
import { InlineExecutor } from '../../workers/inline/executor.js';
import type { ActorListener } from '../../workers/pool/actor-worker.js';
import { poolSettings, type PoolSettings } from '../../workers/pool/options.js';
import { Pool } from '../../workers/pool/pool.js';
import type { Traits } from '../../workers/task/definition.js';
import type { Resources } from '../../workers/task/resources.js';
import { ownPoolName, type OwnPools } from './children/resident.js';
import { POOL_FACTORY } from './keys.js';
import type { Executors } from './routing/router.js';

/** A pool of another kind, such as `redisPool()` of `overtree/cluster`. */
export interface PoolFactory {
  readonly [POOL_FACTORY]: (name: string, host: PoolHost) => ManagedPool;
}

/** A supervisor's pools, by name. @internal */
export class Pools implements Executors, OwnPools {
  readonly #named = new Map<string, ManagedPool>();
  /** Each belongs to one child in the tree. */
  readonly #own = new Set<Pool>();
  readonly #standIns = new Map<string, Executor>();

  constructor(
    options: Record<string, unknown>,
    private readonly host: PoolHost,
    readonly inline: Executor,
    private readonly resources: Resources,
  ) {
    for (const [name, given = {}] of Object.entries({ thread: undefined, process: undefined, ...options })) {
      const factory = (record(given, `pools.${name}`) as Partial<PoolFactory>)[POOL_FACTORY];
      if (
        name === 'inline' ||
        name.startsWith(ownPoolName('')) ||
        (factory && (name === 'thread' || name === 'process'))
      ) {
        throw misuse(`Pool name "${name}" is reserved. Choose another.`);
      }
      this.#named.set(name, factory ? factory(name, host) : new Pool(poolSettings(name, given), host));
    }
  }

  get serial(): boolean {
    return this.host.serial;
  }

  get hasRemote(): boolean {
    return [...this.#named.values()].some(({ isolation }) => isolation === 'remote');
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

  settingsOf(name: 'thread' | 'process'): PoolSettings {
    return (this.get(name) as Pool).settings;
  }

  executorOf(name: string): Executor {
    const pool = this.get(name);
    if (!this.serial) return pool;
    if (!this.#standIns.has(name)) this.#standIns.set(name, new InlineExecutor(this.resources, pool));
    return this.#standIns.get(name)!;
  }

  /** The pool that a task brings with it, unless the user has made one of that name. */
  declared({ name, ...options }: NonNullable<Traits['pool']>): ManagedPool {
    if (!this.has(name)) this.#named.set(name, new Pool(poolSettings(name, options), this.host));
    return this.get(name);
  }

  own(path: string, like: string, overrides: Partial<PoolSettings> = {}, actor?: ActorListener): Pool {
    const model = this.get(like);
    if (!(model instanceof Pool))
      throw misuse(`Child "${path}" needs a worker of its own, which pool "${like}" cannot give.`);
    const alone = {
      name: ownPoolName(path),
      owner: path,
      size: 1,
      min: 0,
      spare: 0,
      concurrency: 1,
      maxQueue: Infinity,
    };
    const pool = new Pool({ ...model.settings, ...alone, ...overrides }, this.host, actor);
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
