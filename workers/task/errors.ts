/** The errors of running a task, worded in one place. */
import { formatDuration } from '../../supervisor/base/duration.js';
import { fieldOf, isError, messageOf, summaryOf, SupervisorError } from '../../supervisor/base/errors.js';
import type { CrashReason, Execution, Outcome, Seat, Wake } from './execution.js';
import { amendError, evidenceOf, inWords, type Whereabouts } from './whereabouts.js';
import { megabytes } from '../values/errors.js';

export function timedOut(task: string, option: 'timeout' | 'deadline', ms: number): SupervisorError {
  const what = option === 'timeout' ? 'ran longer than' : 'did not finish within';
  const message = `Task "${task}" ${what} its ${option} of ${formatDuration(ms)}.`;
  return new SupervisorError('ERR_TASK_TIMEOUT', message, { task, [option]: ms });
}

/** What is known of a task that has run out of time. */
export interface Overrun {
  readonly started: boolean;
  readonly seat: Seat | undefined;
  readonly found: Whereabouts | undefined;
  /** A child that had not ended. */
  readonly child: { readonly name: string; readonly seat: Seat | undefined } | undefined;
}

/** Completes an error of `timedOut`. */
export function explainTimeout(error: Error, { started, seat, found, child }: Overrun): void {
  const on = (place: Seat | undefined): string => (place ? ` on ${place.worker}` : '');
  const sentences = [
    `${error.message.slice(0, -1)}${on(seat)}.`,
    started ? '' : 'It had not started.',
    found ? inWords(found) : '',
    child && !found?.stack ? `Its child "${child.name}" had not ended${on(child.seat)}.` : '',
  ];
  const message = sentences.filter(Boolean).join(' ');
  if (message !== error.message) amendError(error, message, { ...seat, ...(found && evidenceOf(found)) });
}

export function tooLateToStart(task: string, deadline: number, usualMs: number): SupervisorError {
  const message =
    `Task "${task}" was not started: it usually runs for ${Math.ceil(usualMs)} ms, and with other calls waiting, ` +
    `its deadline of ${formatDuration(deadline)} would not leave it that long. Add workers, or raise "deadline".`;
  return new SupervisorError('ERR_TASK_TIMEOUT', message, { task, deadline, shed: true });
}

export function cancelled(task: string, reason: unknown): SupervisorError {
  const why = isError(reason) ? summaryOf(reason) : typeof reason === 'string' ? reason : '';
  // A long chain of cancelled parents keeps its causes, but not in the message.
  const message = `Task "${task}" was cancelled${why ? `: ${why.slice(0, 300)}` : '.'}`;
  return new SupervisorError(
    'ERR_TASK_CANCELLED',
    message,
    reason === undefined ? { task } : { task, cause: reason },
  );
}

export function queueFull(task: string, pool: string, maxQueue: number): SupervisorError {
  const fix =
    pool === 'inline'
      ? 'Submit fewer at once, as map() does.'
      : `Raise pools.${pool}.maxQueue, or submit fewer at once.`;
  return new SupervisorError(
    'ERR_QUEUE_FULL',
    `Task "${task}" was refused: ${maxQueue} tasks are already waiting. ${fix}`,
    { task },
  );
}

export function queueTooLarge(
  task: string,
  pool: string,
  bytes: number,
  queued: { readonly mb: number; readonly limitMb: number },
): SupervisorError {
  const message =
    `Task "${task}" was refused: its input is ${megabytes(bytes)}, ${megabytes(queued.mb * 2 ** 20)} of inputs are already ` +
    `waiting, and the limit is ${queued.limitMb} MB. Raise "maxQueueMb" of pool "${pool}", or submit fewer at once.`;
  return new SupervisorError('ERR_QUEUE_FULL', message, { task, limit: 'maxQueueMb' });
}

/** `within` is any execution of the same top-level task. */
export function tooMany(task: string, within: Execution, maxDescendants: number): SupervisorError {
  const message = `Task "${task}" was refused: "${within.chain[0]}" already has ${maxDescendants} live descendants. Use ctx.map(), or raise limits.maxDescendants.`;
  return new SupervisorError('ERR_LIMIT', message, { task, limit: 'maxDescendants' });
}

export function tooManyQuestions(task: string, limit: number): SupervisorError {
  const message = `Task "${task}" already waits for ${limit} answers and messages. Await some before asking for more.`;
  return new SupervisorError('ERR_QUEUE_FULL', message, { task });
}

export function tooMuchUnread(task: string, what: string, limitMb: number): SupervisorError {
  const message =
    `The ${what} of "${task}" was dropped: the worker that asked for it is blocked, and has yet to read ${limitMb} MB of earlier ones. ` +
    `Ask for fewer at once, let its event loop turn, or raise "maxQueueMb" of its pool above ${limitMb}.`;
  return new SupervisorError('ERR_QUEUE_FULL', message, { task, limit: 'maxQueueMb' });
}

export function behindBlob(task: string, what: string, limitMb: number): SupervisorError {
  const message =
    `The ${what} of "${task}" was refused: ${limitMb} MB are already waiting for a Blob to be read. ` +
    'Await something between Blobs, or send Buffers.';
  return new SupervisorError('ERR_QUEUE_FULL', message, { task });
}

export function wouldNotLoad(task: string, cause: Error): SupervisorError {
  return new SupervisorError('ERR_WORKER_START', `Task "${task}" could not be loaded: ${messageOf(cause)}`, {
    task,
    cause,
  });
}

export function notReady(pool: string, startTimeout: number): Error {
  const fix = `Raise pools.${pool}.startTimeout if it needs more time.`;
  return new Error(`It was not ready within ${formatDuration(startTimeout)}. ${fix}`);
}

export function noWorker(task: string, pool: string, cause: Error): SupervisorError {
  const why = messageOf(cause);
  const hint = why.includes('uv_cwd')
    ? '. The working directory has been deleted: move with process.chdir().'
    : '';
  const message = `Task "${task}" has no worker: pool "${pool}" cannot start one. ${why}${hint}`;
  return new SupervisorError('ERR_WORKER_START', message, { task, cause });
}

/** How a worker ended. */
export interface Death {
  readonly reason: CrashReason;
  readonly exitCode?: number;
  readonly signal?: string;
  readonly cause?: Error;
}

export interface Scene extends Seat {
  /** Of a process. */
  readonly pid: number | undefined;
  /** The path of the child in the tree that has the worker to itself, if one has. */
  readonly owner: string | undefined;
  readonly memoryMb: number | undefined;
}

/** What happened to a worker, as the end of a sentence. */
export function describeDeath(
  { reason, exitCode, signal, cause }: Death,
  { worker: id, pid, pool, owner, memoryMb }: Scene,
): string {
  const worker = `worker ${id}${pid === undefined ? '' : ` (pid ${pid})`}`;
  const option = owner === undefined ? `pools.${pool}.memoryMb` : '"memoryMb"';
  switch (reason) {
    case 'exit':
      return `${worker} exited with code ${exitCode}.${cause ? ` ${messageOf(cause)}` : ''}`;
    case 'signal':
      return `${worker} was ended by ${signal}.`;
    case 'uncaught':
      return `an uncaught exception in ${worker}: ${cause ? messageOf(cause) : 'no details'}`;
    case 'bystander':
      if (owner !== undefined) return `it shared ${worker}, which died of another call's fault.`;
      return `it shared ${worker}, which died of another task's fault. Set pools.${pool}.concurrency to 1 to keep tasks apart.`;
    case 'memory':
      if (memoryMb === undefined)
        return `${worker} used up its heap. Run the task in a process pool with a larger "memoryMb".`;
      return `${worker} passed ${memoryMb} MB. Raise ${option}, or give the task a pool of its own.`;
  }
}

/** `stack` is where the task was shortly before. */
export function crashed(task: string, death: Death, scene: Scene, stack?: string): SupervisorError {
  const what = death.reason === 'memory' ? 'ran out of memory' : 'crashed';
  const lastSeen: Whereabouts | undefined = stack ? { activity: 'computing', stack } : undefined;
  const where = lastSeen ? ` ${inWords(lastSeen)}` : '';
  return new SupervisorError(
    'ERR_WORKER_CRASH',
    `Task "${task}" ${what}: ${describeDeath(death, scene)}${where}`,
    {
      task,
      ...death,
      worker: scene.worker,
      pool: scene.pool,
      ...(lastSeen && evidenceOf(lastSeen)),
    },
  );
}

export function cannotShare(task: string): SupervisorError {
  const message = `Task "${task}" has "dedupe", and a stream cannot be shared between calls. Have "dedupe" return undefined for this one.`;
  return new SupervisorError('ERR_INVALID_OPTION', message, { task });
}

export function stalled(task: string, on: 'reader' | 'input', ms: number): SupervisorError {
  const what = on === 'reader' ? "its stream's reader" : 'streamed input';
  const message = `Task "${task}" waited for ${what} longer than its stallTimeout of ${formatDuration(ms)}.`;
  return new SupervisorError('ERR_TASK_TIMEOUT', message, { task, stallTimeout: ms });
}

export function sharedWithoutModule(task: string): SupervisorError {
  const message = `Task "${task}" has "dedupe" and no "module", so it cannot leave its parent's worker to be shared. Add "module: import.meta.url", and export it.`;
  return new SupervisorError('ERR_INVALID_OPTION', message, { task });
}

export function noSignal(task: string, signal: string, timeout: number): SupervisorError {
  const message = `Task "${task}" waited for the signal "${signal}" longer than the timeout of ${formatDuration(timeout)}.`;
  return new SupervisorError('ERR_WAIT_TIMEOUT', message, { task, timeout });
}

export function leftToWait(task: string, wake: Wake): SupervisorError {
  const message = `Task "${task}" only waits, so its call has ended. It is called again when the wait is over.`;
  return new SupervisorError('ERR_RUN_WAITING', message, { task, wake });
}

/** What a call waits for, if it has ended only to wait. */
export function wakeOf({ status, error }: Outcome): Wake | undefined {
  return status === 'cancelled' && error.code === 'ERR_RUN_WAITING'
    ? (fieldOf(error, 'wake') as Wake)
    : undefined;
}

export function streamInRun(task: string): SupervisorError {
  const message = `Task "${task}" cannot be streamed in a run, as a journal records outcomes and not items. Call it with run(), and have it return its items or where they are stored.`;
  return new SupervisorError('ERR_INVALID_OPTION', message, { task });
}

export function tooManyMessages(task: string, most: number): SupervisorError {
  const message = `Task "${task}" has been sent ${most} messages, the most in a run, where they are kept in case it starts again.`;
  return new SupervisorError('ERR_QUEUE_FULL', message, { task });
}
