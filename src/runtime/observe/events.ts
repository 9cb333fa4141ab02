import type { TreeEvent } from '../../../supervisor/child.js';
import type { StrayEvent, TaskEvent, WorkerEvent } from '../../../workers/task/execution.js';

export type SupervisorEvent = TaskEvent | StrayEvent | WorkerEvent | TreeEvent;

export const EVENT_TYPES: readonly (SupervisorEvent['type'] | '*')[] = [
  ...([
    'task.start',
    'task.retry',
    'task.slow',
    'task.end',
    'task.event',
    'task.stray',
    'task.blocking',
  ] as const),
  ...(['worker.start', 'worker.exit', 'child.start', 'child.exit', 'supervisor.giveUp', '*'] as const),
];
