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

/** Gives `error` its `about`, unless there is none or the error is frozen. */
export function setAbout(error: Error, about: unknown): void {
  if (about === undefined) return;
  Reflect.defineProperty(error, 'about', {
    value: about,
    enumerable: true,
    writable: true,
    configurable: true,
  });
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
