import { deferred, ignore } from '../../../supervisor/base/deferred.js';
import type { News } from '../../../workers/attempt/job.js';
import type { Observer } from '../../../workers/context/dispatch.js';
import type { ActorListener } from '../../../workers/pool/actor-worker.js';
import type { PoolSettings } from '../../../workers/pool/options.js';
import type { Pool } from '../../../workers/pool/pool.js';
import type { Definition } from '../../../workers/task/definition.js';
import { cancelled } from '../../../workers/task/errors.js';
import type { CallPolicy } from '../../../workers/task/policy.js';
import type { Call } from '../call/call.js';
import type { Calls } from '../call/calls.js';

/** The name of the pool that the child at `path` has to itself. */
export function ownPoolName(path: string): string {
  return `child:${path}`;
}

/** Where a child in the tree gets a worker of its own. */
export interface OwnPools {
  /** Throws if there is no pool of that name. */
  get(name: string): unknown;
  settingsOf(name: 'thread' | 'process'): PoolSettings;
  /** One worker, set up like those of pool `like`, for the child at `path`. Release it when the child has ended. */
  own(path: string, like: string, overrides?: Partial<PoolSettings>, actor?: ActorListener): Pool;
  release(pool: Pool, force: boolean): Promise<void>;
}

interface Work {
  readonly task: Definition;
  readonly input: unknown;
  readonly options: CallPolicy;
  readonly pool: Pool | undefined;
  readonly actor?: string;
  readonly observer: Observer;
  readonly mayWait: () => boolean;
  readonly announce?: (news: News) => void;
}

/** A call that is one incarnation of a child in the tree, and the worker that it has to itself. */
export class Resident {
  readonly #call: Call;
  readonly #pool: Pool | undefined;
  readonly #released = deferred();

  constructor(
    calls: Pick<Calls, 'open'>,
    private readonly pools: Pick<OwnPools, 'release'>,
    { task, input, options, observer, ...origin }: Work,
  ) {
    this.#pool = origin.pool;
    this.#call = calls.open(task, input, options, observer, { kind: 'resident', ...origin });
    this.#call.whenReleased(this.#released.resolve);
  }

  /** Waits for `started`, and cleans up if that fails. It is killed if `signal` aborts. */
  async start<Value>(started: Promise<Value>, signal: AbortSignal): Promise<Value> {
    signal.addEventListener('abort', () => void this.kill());
    try {
      return await started;
    } catch (error) {
      await this.kill().catch(ignore);
      throw error;
    }
  }

  send(message: unknown): void {
    this.#call.send(message);
  }

  /** The child's `shutdown` takes the place of the grace: when that has passed, the tree calls `kill`. */
  async stop(): Promise<void> {
    this.#cancel();
    await this.#released.promise;
    await this.#releasePool(false);
  }

  async kill(): Promise<void> {
    this.#cancel();
    this.#call.hasten();
    await this.#releasePool(true);
    await this.#released.promise;
  }

  /** Ends it with `error`, as a timeout, and kills its worker. */
  timeOut(error: Error): void {
    this.#call.stop('timeout', error, 0);
    void this.#releasePool(true);
  }

  #cancel(): void {
    const call = this.#call;
    if (call.state !== 'settled')
      call.stop('cancelled', cancelled(call.name, 'its supervisor is stopping it.'), Infinity);
  }

  async #releasePool(force: boolean): Promise<void> {
    if (this.#pool) await this.pools.release(this.#pool, force);
  }
}
