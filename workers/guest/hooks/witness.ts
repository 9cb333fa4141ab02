/**
 * The functions that an inspector calls. They run between any two steps of other code, ours included, so:
 *
 * - They only read.
 * - They compile and run no regular expression. The task may be inside one, and on Node 20 and 22 a second that is not
 *   yet machine code can free the first one's stack, which crashes the process. That rules out an error's `stack`, as
 *   Node's source maps and any `prepareStackTrace` use them. `findSourceMap` has one, which is made ready beforehand.
 */
import { findSourceMap } from 'node:module';
import { MOST_CAPTURED, ownPlaces } from '../../util/user-frames.js';
import { WITNESS_KEY, type Position, type Witness } from '../../wire/sighting.js';
import { currentAttempt } from './strays.js';

/** V8 interprets a regular expression the first time, and compiles it the second. */
const WARM_UP_CALLS = 3;
/** A script's name may be a whole `data:` URL. */
const LONGEST_FRAME = 1000;

/** Set once source maps may be used. To read a map takes time, so our own files are left out. */
let unmapped: readonly string[] | undefined;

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

  findOriginals: (positions) =>
    positions.map((position) => {
      const entry = position && findSourceMap(position[0])?.findEntry(position[1] - 1, position[2] - 1);
      if (!entry || !('originalSource' in entry) || !entry.originalSource) return null;
      return [entry.originalSource, entry.originalLine + 1, entry.originalColumn + 1];
    }),
};

export function installWitness(): void {
  Object.defineProperty(globalThis, Symbol.for(WITNESS_KEY), { value: witness });
}

/** Call when a task has loaded, which may have turned source maps on. */
export function readySourceMaps(): void {
  if (!process.sourceMapsEnabled) return;
  for (let call = 0; call < WARM_UP_CALLS; call++) findSourceMap('file:///none.js');
  unmapped = ownPlaces();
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
  if (!unmapped || !file || !line || !column || file.length > LONGEST_FRAME) return undefined;
  return unmapped.some((place) => file.startsWith(place)) ? undefined : [file, line, column];
}
