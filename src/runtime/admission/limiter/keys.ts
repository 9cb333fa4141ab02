import type { Outcome } from '../../../../workers/task/execution.js';
import type { PerKey } from '../../../../workers/task/limits.js';
import { Breaker } from '../breaker.js';
import type { Applicant } from '../stage.js';
import { KeyState } from './claim.js';
import { Expiries } from './expiries.js';

/** The state of one task's keys. A key that nothing uses has none. */
export class Keys {
  readonly #states = new Map<string | undefined, KeyState>();
  /** Each failure keeps its key until the breaker has no more use for it. */
  readonly #failures: Expiries<KeyState> | undefined;

  constructor(
    private readonly task: string,
    private readonly settings: PerKey,
  ) {
    const { breaker } = settings;
    this.#failures = breaker && new Expiries(breaker.period + breaker.cooldown, (key) => this.release(key));
  }

  get size(): number {
    return this.#states.size;
  }

  /** Call `release` once for each. */
  use(name: string | undefined): KeyState {
    let key = this.#states.get(name);
    if (!key) {
      this.#states.set(name, (key = new KeyState(this.settings)));
      key.name = name;
    }
    key.users++;
    return key;
  }

  release(key: KeyState): void {
    if (--key.users === 0) this.#states.delete(key.name);
  }

  /** Tells the key's breaker of an outcome. A key has none until one of its calls has failed. */
  record(key: KeyState, call: Applicant, outcome: Outcome): void {
    const { breaker } = this.settings;
    if (!breaker) return;
    if (outcome.status !== 'ok' && outcome.status !== 'cancelled' && outcome.attempts > 0) {
      key.breaker ??= new Breaker(this.task, breaker, { key: key.name });
      key.users++;
      this.#failures!.add(key);
    }
    key.breaker?.settled(call, outcome);
  }
}
