import { now } from '../../../supervisor/base/clock.js';
import type { WorkerHealth } from '../../index.js';
import type { NodeRecord } from '../census.js';
import type { RemoteNode } from './remote-node.js';

/** A node as one of a pool's workers. Its record is a moment old, so `caller`'s own tasks are taken from `nodes`. */
export function describeNode(record: NodeRecord, caller: string, nodes: readonly RemoteNode[]): WorkerHealth {
  const { id, pid, draining, completed, memoryMb, utilization } = record;
  const own = nodes
    .flatMap((node) => (node.id === id ? node.attempts : []))
    .filter(({ attempt }) => attempt.state !== 'gone' && !Number.isNaN(attempt.startedAt))
    .map(({ attempt: { job, name, startedAt } }) => ({
      id: job.brief.execution.id,
      name,
      runningMs: Math.round(now() - startedAt),
    }));
  const others = record.tasks
    .filter((task) => task.caller !== caller)
    .map(({ id, name, runningMs }) => ({ id, name, runningMs }));
  const tasks = [...own, ...others];
  const state = draining ? 'stopping' : tasks.length > 0 ? 'busy' : 'idle';
  return { id, pid, threadId: undefined, state, spare: false, tasks, completed, memoryMb, utilization };
}
