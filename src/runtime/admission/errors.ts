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

export function keyQueueFull(task: string, key: string | undefined, maxQueue: number): SupervisorError {
  const message = `Task "${task}" was refused: its key already has ${maxQueue} calls waiting. Raise its "maxQueue", or make fewer calls at once.`;
  return new SupervisorError('ERR_QUEUE_FULL', message, { task, key, limit: 'perKey.maxQueue' });
}

export function wouldWaitForEver({ name, chain }: Execution): SupervisorError {
  const message =
    `Task "${name}" was refused: in ${chain.join(' → ')} it would wait for ever, for calls that are waiting for it. ` +
    'Raise its "concurrency", or give the inner calls a task or a key of their own.';
  return new SupervisorError('ERR_LIMIT', message, { task: name, limit: 'concurrency' });
}
