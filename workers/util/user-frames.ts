/** Stack traces, cut down to the frames that tell a user something. */
import { fileURLToPath } from 'node:url';
import { ownUrl } from './own-files.js';

const MOST_FRAMES = 30;
const LONGEST_FRAME = 300;
/** Ours and Node's are counted before they are left out. */
export const MOST_CAPTURED = 100;

/** Another copy of the package, the libraries that call a task for us, and the hooks that follow its promises. */
const PLUMBING =
  /[\\/]node_modules[\\/](overtree|piscina|comlink)[\\/]|node:(internal\/)?(async|promise)_hooks/;
/** Node's own modules, and what is built into the language. */
const PLATFORM =
  /^ {4}at (async )?(node:|<anonymous>|.* \((node:[^)]*|<anonymous>[:\d]*|native|index \d+)\)$)/;

let places: readonly string[] | undefined;

/** The folder of our own files, as a URL and as a path: a frame may have either. */
export function ownPlaces(): readonly string[] {
  if (places) return places;
  const root = ownUrl('');
  return (places = root ? [root.href, fileURLToPath(root)] : []);
}

/**
 * The frames in `stack` that are the user's, with those of the platform that the user's code has called directly, such as
 * `RegExp.test`. Undefined if there are none.
 */
export function userFrames(stack: string): string | undefined {
  const kept: string[] = [];
  let calledByUser = false;
  for (const frame of stack.split('\n').reverse()) {
    if (!frame.startsWith('    at ')) continue;
    const isPlumbing = PLUMBING.test(frame) || ownPlaces().some((place) => frame.includes(place));
    const isUsers = !isPlumbing && !PLATFORM.test(frame);
    if (isUsers || (calledByUser && !isPlumbing)) kept.push(frame.slice(0, LONGEST_FRAME));
    calledByUser = isUsers;
  }
  return kept.length > 0 ? kept.reverse().slice(0, MOST_FRAMES).join('\n') : undefined;
}

/** The frames that have led here. They are written as any error's are, so source maps apply. */
export function captureStack(): string {
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', MOST_CAPTURED);
  try {
    return String(new Error().stack);
  } catch {
    // The user's own `prepareStackTrace` has thrown, or the stack has no room left.
    return '';
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  }
}
