import type { Attempt } from '../../attempt/attempt.js';
import type { ExitReport } from './blame.js';
import type { TaskStats } from './measures/task-stats.js';

/** What a worker tells, and asks of, whoever keeps it. */
export interface WorkerOwner<Worker> {
  booted(worker: Worker): void;
  bootFailed(error: Error, bySignal: boolean): void;
  loaded(): void;
  /** Whether another worker in its lane has the task loaded. */
  loadedElsewhere(worker: Worker, stats: TaskStats): boolean;
  /** Its actor has been created. */
  serving(worker: Worker): void;
  /** It may have room for more. */
  changed(worker: Worker): void;
  /** It will take no more tasks, so its slot is free. May be called again. */
  dismissed(worker: Worker): void;
  exited(worker: Worker, report: ExitReport): void;
  /** Whether something more urgent than `attempt` is waiting for it. */
  hasMoreUrgent(worker: Worker, attempt: Attempt): boolean;
  /** Whether it may retire, now that it has been idle for long. */
  canSpare(worker: Worker): boolean;
}
