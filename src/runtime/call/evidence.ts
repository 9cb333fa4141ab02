/** What a failure is told with: which input it was, on which worker, and where in the code. */
import { SupervisorError } from '../../../supervisor/base/errors.js';
import type { Attempt } from '../../../workers/attempt/attempt.js';
import { describeInput, setAbout } from '../../../workers/task/about.js';
import { definedHere, type Definition } from '../../../workers/task/definition.js';
import { explainTimeout, type Overrun } from '../../../workers/task/errors.js';
import type { Seat } from '../../../workers/task/execution.js';
import { ENDED_FIRST } from '../../../workers/task/whereabouts.js';
import { Sealed, unpackCopy, type Packed } from '../../../workers/values/values.js';

/** A task that a worker has called comes without its functions, but this thread may have defined it too. */
export function describerOf({ policy, address, body }: Definition): Definition['policy']['describe'] {
  return policy.describe ?? (body ? undefined : definedHere.get(address.key)?.deref()?.describe);
}

/**
 * Gives a function that calls `describe` the first time that it is called. That sees the `snapshot`, if there is one,
 * as the caller may have changed its own object since. A snapshot that was moved has gone to the worker.
 */
export function describeLater(
  describe: (input: unknown) => unknown,
  input: unknown,
  snapshot: Packed | undefined,
): (() => unknown) | undefined {
  if (snapshot?.moved && input instanceof Sealed) return undefined;
  const read = snapshot && !snapshot.moved ? unpackCopy.bind(undefined, snapshot) : constant(input);
  return once(describeInput.bind(undefined, describe, read));
}

// Apart, so that no closure holds the caller's object when there is a snapshot.
function constant(value: unknown): () => unknown {
  return () => value;
}

function once(make: () => unknown): () => unknown {
  let made: [unknown] | undefined;
  return () => (made ??= [make()])[0];
}

/** Completes the error of an attempt that has run out of time, once its inquiry has closed. */
export function explainOverrun(error: Error, attempt: Attempt, child: Overrun['child']): void {
  // A shed call has said why, and an actor ends with the error of its call.
  if (!(error instanceof SupervisorError) || error.shed || error.worker !== undefined) return;
  const started = !Number.isNaN(attempt.startedAt);
  const found = attempt.inquiry?.answer ?? (started && attempt.seat ? ENDED_FIRST : undefined);
  explainTimeout(error, { started, seat: found && attempt.seat, found, child });
}

/** Only an error that the runtime has raised for the task `name` is told of its worker. */
export function addEvidence(
  error: Error,
  name: string,
  seat: Partial<Seat> | undefined,
  about: unknown,
): void {
  if (seat && error instanceof SupervisorError && error.task === name && error.pool === undefined)
    for (const [key, id] of Object.entries(seat)) Reflect.set(error, key, id);
  setAbout(error, about);
}
