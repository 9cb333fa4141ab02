import { AsyncResource } from 'node:async_hooks';
import type { Definition } from '../../../workers/task/definition.js';
import type { Limit, PerKey } from '../../../workers/task/limits.js';
import { Breaker } from './breaker.js';
import { stopped } from './errors.js';
import type { Lifecycle, Phase } from './lifecycle.js';
import { Limiter } from './limiter/limiter.js';
import { WaitsFor } from './limiter/waits-for.js';
import { withinLimits, type Limits } from './limits.js';
import type { Stage } from './stage.js';

/** What the stages depend on, of the kind of call. */
export interface Standing {
  /** The last phase in which it is admitted. */
  readonly admittedUntil: Phase;
  /** Whether it is the user's own, and so counts towards the limits. */
  readonly reported: boolean;
  /** Whether its retries, deadline and breaker are this supervisor's to keep. */
  readonly ownsRetries: boolean;
  /** Whether it has a key, and comes under its task's `limit`, `perKey`, `sticky` and `dedupe`. */
  readonly keyed: boolean;
}

/** Which stages a call has to pass. They are kept with its route, so they must not depend on its input. */
export class Admission {
  /** By the key of the task's address. */
  readonly #breakers = new Map<string, Breaker>();
  /** By that key and the limits, as `importTask` may make two tasks of one function. */
  readonly #limiters = new Map<string, Limiter>();
  readonly #waitsFor = new WaitsFor();
  readonly #home = new AsyncResource('overtree.limits');

  constructor(
    private readonly supervisor: string,
    private readonly lifecycle: Pick<Lifecycle, 'isPast'>,
    private readonly limits: Limits,
  ) {}

  get breakers(): Iterable<Breaker> {
    return this.#breakers.values();
  }

  get limitHealth(): Limiter['health'][] {
    return [...this.#limiters.values()].map(({ health }) => health);
  }

  /** The limiter that all calls of the task share, if it has limits. */
  limiterFor({ address, policy: { limit, perKey } }: Definition, standing: Standing): Limiter | undefined {
    if (!(limit ?? perKey) || !standing.keyed) return undefined;
    const id = address.key + JSON.stringify([limit, perKey]);
    if (!this.#limiters.has(id)) this.#limiters.set(id, this.newLimiter(address.name, limit, perKey));
    return this.#limiters.get(id);
  }

  newLimiter(name: string, limit: Limit = {}, perKey: PerKey = {}): Limiter {
    return new Limiter(name, limit, perKey, this.#waitsFor, this.#home);
  }

  stagesFor(task: Definition, standing: Standing, depth: number): Stage[] {
    const { address, policy } = task;
    const { lifecycle, supervisor } = this;
    const stages: Stage[] = [
      { enter: (call) => !lifecycle.isPast(standing.admittedUntil) || stopped(call.name, supervisor) },
    ];
    if (depth > 0 && standing.reported) stages.push(withinLimits(this.limits, depth));
    if (policy.breaker && standing.ownsRetries) {
      if (!this.#breakers.has(address.key))
        this.#breakers.set(address.key, new Breaker(address.name, policy.breaker));
      stages.push(this.#breakers.get(address.key)!);
    }
    const limiter = this.limiterFor(task, standing);
    return limiter ? [...stages, limiter] : stages;
  }
}
