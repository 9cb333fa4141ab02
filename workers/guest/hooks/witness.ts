/**
 * The functions that an inspector calls. They run between any two steps of other code, ours included, so:
 *
 * - They only read.
 * - They run no regular expression. The task may be inside one, and V8 keeps one stack and one last match for all. On
 *   Node 20 and 22 the task would get a wrong result or crash, and on any its `RegExp.$1` would change. That rules out an
 *   error's `stack` and `findSourceMap`, since Node's source maps use them, as may any `prepareStackTrace`.
 */
import { findSourceMap } from 'node:module';
import { MOST_CAPTURED, ownPlaces } from '../../util/user-frames.js';
import { WITNESS_KEY, type Position, type Witness } from '../../wire/sighting.js';
import { findOriginal } from './source-maps.js';
import { currentAttempt } from './strays.js';

/** A script's name may be a whole `data:` URL. */
const LONGEST_FRAME = 1000;

/** To read a map takes time, so our own files are left out. */
const UNMAPPED = ownPlaces();

const witness: Witness = {
  look() {
    const attempt = currentAttempt();
    // The first two are this function, and the inspector's expression.
    const frames = callSites()
      .slice(2)
      .map((site) => ({
        text: (site as { toString(): string }).toString().slice(0, LONGEST_FRAME),
        at: positionOf(site),
      }));
    if (!attempt) return { frames, tickets: [] };
    return { frames, tickets: attempt.tickets, task: attempt.name, leftover: attempt.context.ended };
  },

  findSourceMap,

  findOriginals: (scope, positions) => positions.map((position) => position && findOriginal(position, scope)),
};

export function installWitness(): void {
  Object.defineProperty(globalThis, Symbol.for(WITNESS_KEY), { value: witness });
}

/** Those of its caller and below. With frozen intrinsics, or while another stack is being written, there are none. */
function callSites(): NodeJS.CallSite[] {
  const { stackTraceLimit } = Error;
  const prepare = Object.getOwnPropertyDescriptor(Error, 'prepareStackTrace');
  const value = (_: Error, sites: NodeJS.CallSite[]): unknown => sites;
  if (!Reflect.defineProperty(Error, 'prepareStackTrace', { value, configurable: true })) return [];
  const holder: { stack?: unknown } = {};
  try {
    Reflect.set(Error, 'stackTraceLimit', MOST_CAPTURED);
    Error.captureStackTrace(holder, callSites);
    return Array.isArray(holder.stack) ? (holder.stack as NodeJS.CallSite[]) : [];
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    if (prepare) Object.defineProperty(Error, 'prepareStackTrace', prepare);
    else Reflect.deleteProperty(Error, 'prepareStackTrace');
  }
}

function positionOf(site: NodeJS.CallSite): Position | undefined {
  const [file, line, column] = [site.getFileName(), site.getLineNumber(), site.getColumnNumber()];
  if (!process.sourceMapsEnabled || !file || !line || !column || file.length > LONGEST_FRAME)
    return undefined;
  return UNMAPPED.some((place) => file.startsWith(place)) ? undefined : [file, line, column];
}
