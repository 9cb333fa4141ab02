/** The errors of a cluster, worded in one place. */
import { formatDuration } from '../../supervisor/base/duration.js';
import { show, SupervisorError } from '../../supervisor/base/errors.js';
import { suggest } from '../../supervisor/base/options.js';

export function tooLarge(task: string, what: string, bytes: number, limit: number): SupervisorError {
  const message =
    `The ${what} of task "${task}" is ${bytes} bytes, and at most ${limit / 2 ** 20} MiB can pass through Redis. ` +
    'Store the data elsewhere, and pass its address.';
  return new SupervisorError('ERR_LIMIT', message, { task, limit: 'envelope' });
}

export function queueFull(task: string, pool: string, maxQueue: number): SupervisorError {
  const message = `Task "${task}" was refused: ${maxQueue} tasks are already waiting. Raise "maxQueue" of pool "${pool}", or submit fewer at once.`;
  return new SupervisorError('ERR_QUEUE_FULL', message, { task });
}

export function redisFull(task: string, pool: string, server: string): SupervisorError {
  const message = `Task "${task}" was refused: Redis at ${server}, which pool "${pool}" uses, is out of memory. Raise its "maxmemory", or free some.`;
  return new SupervisorError('ERR_QUEUE_FULL', message, { task, limit: 'maxmemory' });
}

export function tooLargeForRedis(task: string, bytes: number, server: string): SupervisorError {
  const message =
    `The job of task "${task}" takes about ${bytes} bytes, and Redis at ${server} has no room for one so large. ` +
    'Raise its "maxmemory", or store the data elsewhere and pass its address.';
  return new SupervisorError('ERR_LIMIT', message, { task, limit: 'maxmemory' });
}

export function unknownTask(task: string, node: string, served: readonly string[]): SupervisorError {
  const message = `Task "${task}" is not among those that node ${node} serves. Add it to the node's tasks. ${suggest(task, served)}`;
  return new SupervisorError('ERR_UNKNOWN_TASK', message, { task, node });
}

export function unknownVersion(task: string, version: unknown, known: number): SupervisorError {
  const message =
    `Task "${task}" came in an envelope of version ${show(version)}, and its node reads up to version ${known}. ` +
    'Upgrade overtree on the nodes before the callers.';
  return new SupervisorError('ERR_ENVELOPE', message, { task, version });
}

export function unreadable(task: string, what: string, cause: Error): SupervisorError {
  const message = `The ${what} of task "${task}" could not be read from Redis: ${cause.message}`;
  return new SupervisorError('ERR_ENVELOPE', message, { task, cause });
}

export function unusable(problem: string): SupervisorError {
  return new SupervisorError('ERR_REDIS', `${problem} Check the URL, and that the server is running.`);
}

export function silentFor(ms: number): string {
  return `has not been heard from for ${formatDuration(ms)}`;
}

/** `what` continues a sentence that begins with the node. */
export function nodeLost(task: string, node: string, what: string): SupervisorError {
  const message = `Task "${task}" crashed: node ${node} ${what}. Set "retry" to have it run again.`;
  return new SupervisorError('ERR_WORKER_CRASH', message, { task, reason: 'exit', node });
}
