import { captureStack, userFrames } from '../../util/user-frames.js';
import { LOOK_KEY, type Sighting } from '../../wire/protocol.js';
import { currentAttempt } from './strays.js';

/** An inspector calls this between any two steps of other code, ours included, so it only reads. */
function look(): Sighting {
  const attempt = currentAttempt();
  const stack = userFrames(captureStack());
  if (!attempt) return { stack, tickets: [] };
  return { stack, tickets: attempt.tickets, task: attempt.name, leftover: attempt.context.ended };
}

export function answerLooks(): void {
  Object.defineProperty(globalThis, Symbol.for(LOOK_KEY), { value: look });
}
