/** What a look at a worker means for one of its attempts, and how many looks a pool can afford. */
import { now } from '../../../supervisor/base/clock.js';
import type { Attempt } from '../../attempt/attempt.js';
import { ENDED_FIRST, unasked, type Whereabouts } from '../../task/whereabouts.js';
import type { Inspector } from './inspector.js';

const MOST_LOOKS = 20;
const PERIOD_MS = 1000;

const TOO_MANY = unasked(`this task has already been inspected ${MOST_LOOKS} times this second`);

/** Keeps a storm of timeouts from becoming one of inspections. It counts by task, so a noisy one costs a rare one nothing. */
export class LookBudget {
  readonly #spent = new Map<string, number>();
  #since = -Infinity;

  spend(task: string): boolean {
    if (now() - this.#since >= PERIOD_MS) {
      this.#spent.clear();
      this.#since = now();
    }
    const spent = this.#spent.get(task) ?? 0;
    this.#spent.set(task, spent + 1);
    return spent < MOST_LOOKS;
  }
}

/** Where `attempt` is. It has `company` if the code of other tasks may run in its worker while it lives. */
export async function locate(
  attempt: Attempt,
  inspector: Pick<Inspector, 'look' | 'looking'>,
  budget: LookBudget,
  company: boolean,
): Promise<Whereabouts> {
  if (!inspector.looking && !budget.spend(attempt.name)) return TOO_MANY;
  const { ticket } = attempt;
  const seen = await inspector.look();
  // Code that has lost its asynchronous context may be anyone's.
  if (!seen.stack || seen.tickets.length === 0 || seen.tickets.includes(ticket)) return seen;
  // On a worker of its own, another task that is running is its successor.
  return company || seen.leftover ? { ...seen, busyWith: seen.task } : ENDED_FIRST;
}
