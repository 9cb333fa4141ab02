import { deferred } from '../../supervisor/base/deferred.js';
import { Stint } from '../../supervisor/base/stint.js';
import { soon } from '../../supervisor/base/timers.js';

export interface Cancellable {
  cancel(reason?: unknown): void;
  /** Its cancel is on its way. Until then neither it nor its descendants may start, or end in any other way. */
  condemn(reason: unknown): void;
}

/** One for all the loops that are inside one another, so that a deep tree pauses as a wide one does. */
const stint = new Stint();
let depth = 0;
let spent = false;
/** The loops that have been put off. Each returns whether it has finished. */
const unfinished = new Set<() => boolean>();

/**
 * Cancels `calls` in order. Each costs an error and its listeners, so those that one stint does not reach are only
 * condemned now, and cancelled in later turns of the event loop. It returns a promise only then.
 */
export function cancelAll<Call extends Cancellable>(
  calls: readonly Call[],
  reason: unknown,
  cancel = (call: Call): void => call.cancel(reason),
): Promise<void> | undefined {
  let next = 0;
  const goOn = (): boolean => {
    for (; next < calls.length && !spent; spent ||= stint.spent()) cancel(calls[next++]!);
    return next === calls.length;
  };
  if (withinStint(goOn)) return undefined;

  for (let index = next; index < calls.length; index++) calls[index]!.condemn(reason);
  const { promise, resolve } = deferred();
  if (unfinished.size === 0) soon(resume);
  unfinished.add(() => goOn() && (resolve(), true));
  return promise;
}

function resume(): void {
  withinStint(() => {
    for (const loop of unfinished) {
      if (!loop()) break;
      unfinished.delete(loop);
    }
  });
  if (unfinished.size > 0) soon(resume);
}

function withinStint<Result>(work: () => Result): Result {
  if (depth++ === 0) {
    stint.restart();
    spent = false;
  }
  try {
    return work();
  } finally {
    depth--;
  }
}
