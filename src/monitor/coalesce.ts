import { ignore } from '../../supervisor/base/deferred.js';
import { nextTurn } from '../../supervisor/base/timers.js';

/**
 * Makes callers that come together share one run of `work`, and lets the event loop turn between runs. Nobody gets
 * the result of a run that began before they asked.
 */
export function coalesce<T>(work: () => T | Promise<T>): () => Promise<T> {
  let over = Promise.resolve();
  let next: Promise<T> | undefined;

  async function run(): Promise<T> {
    await over;
    await nextTurn();
    next = undefined;
    return work();
  }

  return () => {
    if (!next) over = (next = run()).then(ignore, ignore);
    return next;
  };
}
