/** The tree's errors, worded in one place. */
import { formatDuration } from './base/duration.js';
import { messageOf, SupervisorError } from './base/errors.js';
import { suggest } from './base/options.js';
import { describeSupervisor, joinPath, type TreePlan } from './spec.js';

function subject(path: string): string {
  return describeSupervisor(path).replace(/^./, (first) => first.toUpperCase());
}

export function notFound(parent: string, id: string, known: string[]): SupervisorError {
  const path = joinPath(parent, id);
  return new SupervisorError(
    'ERR_CHILD_NOT_FOUND',
    `There is no child "${path}". ${suggest(id, known.slice(0, 50))}`,
    { path },
  );
}

export function exists(path: string): SupervisorError {
  const message = `There is already a child "${path}". Use restartChild(), deleteChild() or another id.`;
  return new SupervisorError('ERR_CHILD_EXISTS', message, { path });
}

export function running(path: string, state: string): SupervisorError {
  return new SupervisorError(
    'ERR_CHILD_RUNNING',
    `Child "${path}" is ${state}. Call terminateChild() first.`,
    { path },
  );
}

export function notRunning(path: string): SupervisorError {
  return new SupervisorError('ERR_NOT_RUNNING', `Child "${path}" is not running.`, { path });
}

export function supervisorDown(path: string): SupervisorError {
  return new SupervisorError('ERR_NOT_RUNNING', `${subject(path)} is not running.`, { path });
}

export function leaving(path: string): SupervisorError {
  return new SupervisorError('ERR_STOPPED', `Child "${path}" is an intake, and the supervisor is stopping.`, {
    path,
  });
}

export function full(path: string, maxChildren: number): SupervisorError {
  return new SupervisorError(
    'ERR_LIMIT',
    `${subject(path)} already has ${maxChildren} children. Raise "maxChildren".`,
    { path },
  );
}

export function gaveUp(
  path: string,
  plan: TreePlan,
  child: string,
  cause: Error | undefined,
): SupervisorError {
  const restarts = `${plan.intensity} restart${plan.intensity === 1 ? '' : 's'}`;
  const message =
    `${subject(path)} gave up: child "${child}" went down after ${restarts} within ${formatDuration(plan.period)}, ` +
    `the most that "intensity" and "period" allow. ${cause ? `Last error: ${messageOf(cause)}` : 'It exited cleanly, but is permanent.'}`;
  return new SupervisorError('ERR_RESTART_LIMIT', message, { path, child, ...(cause && { cause }) });
}
