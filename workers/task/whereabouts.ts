/** What a worker was found to be doing, and the words for it. */
import type { Activity, Evidence } from '../../supervisor/base/errors.js';
import type { Seat } from './execution.js';

/** A message shows this many frames. `taskStack` has the rest. */
const FRAMES_IN_MESSAGE = 5;

export interface Whereabouts {
  readonly activity: Activity;
  /** The user's frames, innermost first, each on a line that starts with `    at `. */
  readonly stack?: string;
  /** The other task whose code that is. */
  readonly busyWith?: string;
  /** Why it could not be asked, as the end of a sentence. */
  readonly reason?: string;
}

export const WAITING: Whereabouts = { activity: 'waiting' };

export function unasked(reason: string): Whereabouts {
  return { activity: 'native', reason };
}

export const NO_ANSWER = unasked('it did not answer in time, as happens in a native call');
export const ENDED_FIRST = unasked('it ended first');

/** `found`, as the fields of an error or an event. */
export function evidenceOf({ activity, stack, busyWith }: Whereabouts): Evidence {
  return {
    activity,
    ...(stack !== undefined && { taskStack: stack }),
    ...(busyWith !== undefined && { busyWith }),
  };
}

/** The reverse, for an error that has come from another supervisor. */
export function whereaboutsIn({ activity, taskStack, busyWith }: Evidence): Whereabouts | undefined {
  return activity && { activity, stack: taskStack, busyWith };
}

/** A sentence, and then the innermost frames if there are any. */
export function inWords({ activity, stack, busyWith, reason }: Whereabouts): string {
  if (activity === 'waiting') return 'It was waiting, with an idle event loop.';
  if (activity === 'native') return `It could not be asked where it was${reason ? `: ${reason}` : ''}.`;
  const what = busyWith === undefined ? 'It was computing' : `Its worker was busy with task "${busyWith}"`;
  return stack ? `${what}, in:\n${stack.split('\n', FRAMES_IN_MESSAGE).join('\n')}` : `${what}.`;
}

/**
 * Rewrites an error that was raised before it was known where the task was. It stays the same object, as it is already
 * the reason of a signal and the cause of its children's cancels. Its own frames, which are a timer's, make way.
 */
export function amendError(error: Error, message: string, fields: Partial<Seat> & Evidence): void {
  Object.assign(error, fields, { message, stack: `${error.name}: ${message}` });
}
