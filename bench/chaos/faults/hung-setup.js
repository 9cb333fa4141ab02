import { optionsFor } from '../plan.js';
import { hangsAwaiting, hangsBlocking } from '../tasks.js';

export const START_TIMEOUT = 20_000;

/**
 * As many callers as the pool has workers wait for a set-up that never ends, and leave at their deadline. The call that
 * comes next must not have to wait for `startTimeout`.
 */
export async function hangSetups({ calls }, random, round) {
  const isolation = round % 2 === 0 ? 'thread' : 'process';
  const task = random() < 0.5 ? hangsAwaiting : hangsBlocking;
  const hang = { task, does: 'hang', priority: 1, options: { isolation, deadline: 500 + 500 * random() } };
  const next = {
    does: 'add',
    priority: 1,
    options: { ...optionsFor(isolation, 'add'), deadline: START_TIMEOUT / 2 },
  };
  // A pool that is between workers may get to neither caller in time.
  await calls.make(next);
  await Promise.all([calls.make(hang), calls.make(hang)]);
  await calls.make(next);
}
