import { recorded } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import type { Evaluation } from '../sandbox/engine.js';
import { ReadingsWanted, takeReadings } from '../sandbox/readings.js';
import { evaluate } from '../sandbox/shared-engine.js';
import type { Data } from '../values/data.js';

/**
 * Evaluates in a run, so that a replay gets the same value. Only an evaluation that asks for the time or a random number
 * costs a record. That has the readings and not the value, which would be wrong if a retry had changed the state.
 */
export async function evaluateRepeatably(ctx: TaskContext, request: Evaluation): Promise<Data | undefined> {
  try {
    return await evaluate({ ...request, readings: null });
  } catch (error) {
    if (!(error instanceof ReadingsWanted)) throw error;
  }
  const readings = await recorded(ctx, 'expression', request.source, async () => takeReadings());
  return evaluate({ ...request, readings });
}
