import { deferred, ignore } from '../../../supervisor/base/deferred.js';
import type { Site } from '../../../supervisor/spec.js';
import type { Observer } from '../../../workers/context/dispatch.js';
import { cancelled } from '../../../workers/task/errors.js';
import type { CallPolicy } from '../../../workers/task/policy.js';
import type { Pool } from '../../../workers/pool/pool.js';
import type { Definition } from '../../../workers/task/definition.js';
import type { Call } from '../call/call.js';
import type { Origin } from '../call/origin.js';
import type { Runtime } from '../runtime.js';

interface Work extends Pick<Origin, 'patient'> {
  readonly task: Definition;
  readonly input: unknown;
  readonly options: CallPolicy;
}

/** A call that is one incarnation of a child in the tree, and the worker that it has to itself. */
export class Resident {
  readonly call: Call;
  readonly #released = deferred();

  constructor(
    private readonly runtime: Runtime,
    site: Site,
    private readonly pool: Pool | undefined,
    { task, input, options, patient }: Work,
    observer: Observer,
  ) {
    this.call = runtime.open(task, input, options, observer, { resident: true, executor: pool, patient });
    this.call.onReleased = this.#released.resolve;
    if (this.call.state === 'settled' && this.call.quiet) this.#released.resolve();
    site.signal.addEventListener('abort', () => void this.kill());
  }

  /** Waits for `started`, and cleans up if that fails. */
  async start(started: Promise<void>): Promise<void> {
    try {
      await started;
    } catch (error) {
      await this.kill().catch(ignore);
      throw error;
    }
  }

  /** The child's `shutdown` takes the place of the grace: when that has passed, the tree calls `kill`. */
  async stop(): Promise<void> {
    this.#cancel();
    await this.#released.promise;
    if (this.pool) await this.runtime.pools.release(this.pool, false);
  }

  async kill(): Promise<void> {
    this.#cancel();
    this.call.hasten();
    if (this.pool) await this.runtime.pools.release(this.pool, true);
    await this.#released.promise;
  }

  #cancel(): void {
    const { call } = this;
    if (call.state !== 'settled')
      call.stop('cancelled', cancelled(call.name, 'its supervisor is stopping it.'), Infinity);
  }
}
