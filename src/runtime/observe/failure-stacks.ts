import { now } from '../../../supervisor/base/clock.js';
import { chainOf, startOf } from '../../../supervisor/base/error-record.js';
import { messageOf, SupervisorError, textOf } from '../../../supervisor/base/errors.js';
import { userFrames } from '../../../workers/util/user-frames.js';

const MOST_CHARACTERS = 4000;
const LONGEST_TRACE = 20_000;
/** More failures than this in one period are a storm. */
const STORM = 100;
const PERIOD_MS = 100;

/**
 * Finds the user's frames in errors. V8 writes a stack out when it is first read, which costs more than the call that
 * failed. So in a storm, an error that is worded like another of the same period is taken to have the same stack.
 */
export class FailureStacks {
  readonly #byWording = new Map<string, string | undefined>();
  #since = -Infinity;
  #failures = 0;

  of(error: Error, wording: string): string | undefined {
    if (error instanceof SupervisorError && !('cause' in error)) return stackOf(error);
    const at = now();
    if (at - this.#since > PERIOD_MS) {
      this.#byWording.clear();
      this.#since = at;
      this.#failures = 0;
    }
    if (++this.#failures <= STORM || !this.#byWording.has(wording))
      this.#byWording.set(wording, stackOf(error));
    return this.#byWording.get(wording);
  }
}

/** Where the task was, or else where its error was made. The frames of an error of ours only say who called. */
function stackOf(error: Error): string | undefined {
  for (const cause of chainOf(error)) {
    const stack = cause instanceof SupervisorError ? textOf(cause, 'taskStack') : ownFrames(cause);
    if (stack) return startOf(stack, MOST_CHARACTERS);
  }
  return undefined;
}

/** A stack begins with the message, which may quote the frames of another error. */
function ownFrames(error: Error): string | undefined {
  return userFrames(textOf(error, 'stack')?.replace(messageOf(error), '').slice(-LONGEST_TRACE) ?? '');
}
