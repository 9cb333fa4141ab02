import { createHook } from 'node:async_hooks';
import { toError } from '../../../supervisor/base/errors.js';
import { contexts } from '../../context/context.js';
import { isDismissal } from '../../context/dismissals.js';
import type { ToHost } from '../../wire/to-host.js';
import type { GuestAttempt } from '../attempt.js';
import type { LoadedTasks } from '../loaded-tasks.js';

/** The worker in which something has gone astray. */
interface StrayedWorker {
  readonly tasks: Pick<LoadedTasks, 'loading' | 'fail'>;
  /** Whether any attempt is running. */
  isRunning(): boolean;
  /** It is unfit to start another task. */
  taint(): void;
  /** What is running has crashed. */
  crash(): void;
}

/** The attempt whose code is running, or whose timer or promise this is. */
export function currentAttempt(): GuestAttempt | undefined {
  return contexts.getStore()?.owner as GuestAttempt | undefined;
}

/** Tells when code that a finished task has left begins to run, and when it returns, until the result is called. */
export function watchLeftovers(report: (running: boolean) => void): () => void {
  let running: number | undefined;
  const hook = createHook({
    before(id) {
      if (running !== undefined || !contexts.getStore()?.ended) return;
      running = id;
      report(true);
    },
    after(id) {
      if (id !== running) return;
      running = undefined;
      report(false);
    },
  }).enable();
  return () => void hook.disable();
}

/** Whether Node's flags leave an unhandled rejection to end the process. The last one counts. */
function rejectionsAreFatal(): boolean {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
  const [, mode = 'throw'] = /.*--unhandled[-_]rejections[= ]+"?(\w+)/s.exec(flags) ?? [];
  return mode === 'throw' || mode === 'strict';
}

/** Finds whom to blame for an uncaught exception, an unhandled rejection or a `process.exit`. */
export function catchStrays(toHost: ToHost, worker: StrayedWorker): void {
  let latest: { thrown: unknown } | undefined;
  const report = (thrown: unknown): void => {
    const error = toError(thrown);
    const attempt = currentAttempt();
    // In a thread, Node 22 reports a timer's exception a second time, without its context.
    const repeated = !attempt && latest !== undefined && latest.thrown === thrown;
    latest = repeated ? undefined : { thrown };
    if (repeated) return;
    worker.taint();
    if (attempt ? !attempt.context.ended : worker.isRunning()) {
      worker.crash();
      // With no owner to be found, it may have been what a running task was waiting for.
      toHost.uncaught(attempt?.culprit ?? 0, error);
    } else if (!attempt && worker.tasks.loading) worker.tasks.fail(error);
    else toHost.stray({ error, execution: attempt?.execution, metadata: attempt?.metadata });
  };
  process.on('uncaughtException', report);
  // A rejection that would not have ended the host does not crash a task.
  if (rejectionsAreFatal())
    process.on(
      'unhandledRejection',
      (reason) => process.listenerCount('unhandledRejection') > 1 || isDismissal(reason) || report(reason),
    );

  const exit = process.exit.bind(process);
  process.exit = (code) => {
    const attempt = currentAttempt();
    // The worker is no longer that task's to end. Thrown, this is reported as a stray.
    if (attempt?.context.ended)
      throw new Error(`Task "${attempt.name}" called process.exit(${code ?? ''}) after it had ended.`);
    toHost.exiting(attempt?.culprit ?? 0, Number(code ?? process.exitCode ?? 0));
    return exit(code);
  };
}
