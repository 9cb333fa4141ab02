import { inspect } from 'node:util';
import { startOf } from '../../supervisor/base/error-record.js';
import { ignore, isThenable } from '../../supervisor/base/deferred.js';
import { messageOf, toError } from '../../supervisor/base/errors.js';

const MOST_CHARACTERS = 2000;

/** What `describe` says of an input. If it fails, this says so instead: a fault in it must not hide the task's. */
export function describeInput(describe: (input: unknown) => unknown, input: () => unknown): unknown {
  try {
    const about = describe(input());
    if (!isThenable(about)) return about;
    Promise.resolve(about).catch(ignore);
    return '"describe" returned a promise. It has to return its data at once.';
  } catch (thrown) {
    return `"describe" threw: ${messageOf(toError(thrown))}`;
  }
}

/** The id of the call that an error's `about` is of, or null once other calls have failed with it too. */
const owners = new WeakMap<Error, string | null>();

/**
 * Gives `error` the `about` of call `id`, unless it has one already, as a child's may. An error that unrelated calls share,
 * as from a cached promise, cannot be about each, and is left with none.
 */
export function setAbout(error: Error, about: unknown, id: string): void {
  const owner = owners.get(error);
  if (owner === undefined) {
    if (about === undefined || 'about' in error) return;
    const field = { value: about, enumerable: true, writable: true, configurable: true };
    if (Reflect.defineProperty(error, 'about', field)) owners.set(error, id);
  } else if (owner !== null && owner !== id && !owner.startsWith(`${id}.`)) {
    Reflect.deleteProperty(error, 'about');
    owners.set(error, null);
  }
}

/** As text of a bounded length, for keeping and for serving. */
export function aboutText(about: unknown): string {
  const limits = { depth: 4, maxArrayLength: 20, maxStringLength: MOST_CHARACTERS };
  try {
    return startOf(typeof about === 'string' ? about : inspect(about, limits), MOST_CHARACTERS);
  } catch {
    return 'a value that cannot be inspected';
  }
}
