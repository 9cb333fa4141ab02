/** Why a call is not admitted, worded in one place. */
import { SupervisorError } from '../../../supervisor/base/errors.js';
import type { Execution } from '../../../workers/task/execution.js';

export function stopped(task: string, supervisor: string): SupervisorError {
  return new SupervisorError(
    'ERR_STOPPED',
    `Task "${task}" was refused: supervisor "${supervisor}" has been told to stop.`,
    { task },
  );
}

export function tooDeep({ name, chain }: Execution, maxDepth: number): SupervisorError {
  const message = `Task "${name}" was refused: ${chain.join(' → ')} nests deeper than ${maxDepth}. End the recursion, or raise limits.maxDepth.`;
  return new SupervisorError('ERR_LIMIT', message, { task: name, limit: 'maxDepth' });
}
