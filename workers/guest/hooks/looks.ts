import { captureStack, userFrames } from '../../util/user-frames.js';
import { LOOK_KEY, type Sighting } from '../../wire/protocol.js';
import { currentAttempt } from './strays.js';

/** Of `captureStack`, `look` and the inspector's expression. An idle worker has no others. */
const OWN_FRAMES = 3;

/** An inspector calls this between any two steps of other code, ours included, so it only reads. */
function look(): Sighting {
  const attempt = currentAttempt();
  const frames = captureStack();
  const seen = { computing: frames.split('\n    at ').length - 1 !== OWN_FRAMES, stack: userFrames(frames) };
  if (!attempt) return { ...seen, tickets: [] };
  return { ...seen, tickets: attempt.tickets, task: attempt.name, leftover: attempt.context.ended };
}

export function answerLooks(): void {
  Object.defineProperty(globalThis, Symbol.for(LOOK_KEY), { value: look });
}
