/** A run's own outcome, as it is stored: one value with the fields of an `Outcome`, but for its id and its worker. */
import { summaryOf } from '../../../supervisor/base/errors.js';
import type { Outcome } from '../../index.js';
import type { Ending } from './runs.js';
import { fromBytes, toBytes, type Values } from './values.js';

/** What to store for a run of `task`, and the outcome that will be read back. */
export function endingOf(values: Values, task: string, given: Outcome): { ending: Ending; outcome: Outcome } {
  const { id, attempts, durationMs, isolation } = given;
  const { status, copy } = values.ofOutcome(task, given.status, given.error ?? given.value);
  const stored = { status, attempts, durationMs, isolation, [status === 'ok' ? 'value' : 'error']: copy };
  const ending: Ending = {
    status: status === 'ok' || status === 'cancelled' ? status : 'failed',
    error: status === 'ok' ? undefined : summaryOf(copy as Error),
    outcome: toBytes(stored),
  };
  return { ending, outcome: { id, ...stored } as Outcome };
}

/** That of a run that the journal itself has ended. */
export function failure(
  runId: string,
  status: 'error' | 'crashed' | 'cancelled' | 'rejected',
  error: Error,
): Outcome {
  return { id: runId, status, error, attempts: 0, durationMs: 0, isolation: 'inline' };
}

export function readOutcome(runId: string, bytes: Uint8Array): Outcome {
  try {
    return { id: runId, ...(fromBytes(bytes, `the outcome of run "${runId}"`) as object) } as Outcome;
  } catch (error) {
    return failure(runId, 'error', error as Error);
  }
}
