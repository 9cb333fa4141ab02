import { fieldOf, isError } from '../../supervisor/base/errors.js';
import { singleton } from '../util/singleton.js';

/**
 * The reasons with which a keyed actor's objects have been told to stop. An object's background loop may well end by
 * rejecting with one, and that must not cost the other objects their worker.
 */
export const dismissals = singleton('dismissals', () => new WeakSet<object>());

/** Whether `thrown` is such a reason, or an error that one has caused, as Node's `AbortError` and a cancel's are. */
export function isDismissal(thrown: unknown): boolean {
  return isError(thrown) && (dismissals.has(thrown) || dismissals.has(fieldOf(thrown, 'cause') as object));
}
