import type { Definition } from '../../../workers/task/definition.js';
import { Breaker } from './breaker.js';
import { stopped } from './errors.js';
import type { Lifecycle, Phase } from './lifecycle.js';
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
}

/** Which stages a call has to pass. They are kept with its route, so they must not depend on its input. */
export class Admission {
  /** By the key of the task's address. */
  readonly #breakers = new Map<string, Breaker>();

  constructor(
    private readonly supervisor: string,
    private readonly lifecycle: Pick<Lifecycle, 'isPast'>,
    private readonly limits: Limits,
  ) {}

  get breakers(): Iterable<Breaker> {
    return this.#breakers.values();
  }

  stagesFor({ address, policy }: Definition, standing: Standing, depth: number): Stage[] {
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
    return stages;
  }
}
