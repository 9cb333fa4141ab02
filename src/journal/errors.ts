/** The journal's errors, worded in one place. */
import { messageOf, SupervisorError, toError } from '../../supervisor/base/errors.js';
import { megabytes } from '../extension.js';
import type { RunStatus } from '../index.js';

/** `journal` names it, without any password. */
export function unavailable(journal: string, thrown: unknown): SupervisorError {
  if (thrown instanceof SupervisorError) return thrown;
  const cause = toError(thrown);
  // A host with two addresses fails once for each, in an error that has no message of its own.
  const first: unknown = cause instanceof AggregateError ? cause.errors[0] : cause;
  const why = messageOf(toError(first)).replace(/\.$/, '');
  return new SupervisorError('ERR_JOURNAL', `The journal ${journal} cannot be used: ${why}.`, { cause });
}

export function notAJournal(journal: string, fix: string): SupervisorError {
  return new SupervisorError('ERR_JOURNAL', `There is no journal in ${journal}. ${fix}`);
}

export function newerFormat(journal: string, found: number, known: number): SupervisorError {
  const message = `The journal ${journal} is in format ${found}, and this release of overtree reads up to format ${known}. Upgrade overtree.`;
  return new SupervisorError('ERR_JOURNAL_VERSION', message);
}

export function locked(journal: string): SupervisorError {
  const message = `The journal ${journal} is in use by another supervisor, and SQLite serves only one. Stop that one, or share the runs through postgresJournal().`;
  return new SupervisorError('ERR_JOURNAL_LOCKED', message);
}

export function damaged(what: string): SupervisorError {
  return new SupervisorError(
    'ERR_JOURNAL_DAMAGED',
    `The journal is damaged: ${what} is not as it was written.`,
  );
}

export function closed(supervisor: string): SupervisorError {
  return new SupervisorError(
    'ERR_STOPPED',
    `Supervisor "${supervisor}" is stopping or has stopped, and with it its journal.`,
  );
}

export function leftUnfinished(runId: string, supervisor: string): SupervisorError {
  const message = `Supervisor "${supervisor}" stopped before run "${runId}" had ended. The run is stored, and another start goes on with it.`;
  return new SupervisorError('ERR_STOPPED', message, { runId });
}

export function tooLarge(task: string, what: string, bytes: number, mostMb: number): SupervisorError {
  const message =
    `The ${what} of "${task}" cannot be stored: it is ${megabytes(bytes)}, and the journal's "maxValueMb" allows ${mostMb} MB. ` +
    'Keep the data elsewhere and pass its name, or raise the limit.';
  return new SupervisorError('ERR_LIMIT', message, { task, limit: 'maxValueMb' });
}

export function tooMany(runId: string, what: 'children' | 'signals', most: number): SupervisorError {
  const message = `Run "${runId}" has reached the journal's "maxChildren" of ${most} ${what}. Split the work among several runs, or raise the limit.`;
  return new SupervisorError('ERR_LIMIT', message, { runId, limit: 'maxChildren' });
}

export function noSuchRun(runId: string): SupervisorError {
  return new SupervisorError('ERR_RUN_NOT_FOUND', `There is no run "${runId}".`, { runId });
}

export function conflict(runId: string, task: string, stored: string): SupervisorError {
  const other = task === stored ? 'another input' : `task "${stored}"`;
  const message = `Run "${runId}" exists already, with ${other}. Use another runId, or delete that run.`;
  return new SupervisorError('ERR_RUN_CONFLICT', message, { runId, task });
}

export function wrongStatus(runId: string, status: RunStatus, rule: string): SupervisorError {
  return new SupervisorError('ERR_RUN_STATUS', `The status of run "${runId}" is '${status}'. ${rule}`, {
    runId,
  });
}

export function tooManyResumes(runId: string, task: string, most: number): SupervisorError {
  const message =
    `Run "${runId}" was given up: its host has died, and it had been resumed ${most} times with no progress, so it may be the cause. ` +
    'Retry it once that is mended, or raise the journal\'s "maxResumes".';
  return new SupervisorError('ERR_RUN_RESUMES', message, { runId, task });
}

export function interrupted(task: string): SupervisorError {
  const message = `Task "${task}" was cut short before its outcome was stored, and has "rerun: false". It may have taken effect.`;
  return new SupervisorError('ERR_TASK_INTERRUPTED', message, { task });
}

export function saveConflict(path: string): SupervisorError {
  const message = `The state of actor "${path}" was not saved: another object of the same path and key, as on another host, has saved since this one was made. Call it again.`;
  return new SupervisorError('ERR_SAVE_CONFLICT', message, { path });
}
