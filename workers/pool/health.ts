import { now } from '../../supervisor/base/clock.js';
import { messageOf } from '../../supervisor/base/errors.js';
import type { Place } from '../task/execution.js';
import type { Pool } from './pool.js';
import type { Worker } from './worker/worker.js';

export interface WorkerHealth {
  readonly id: string;
  readonly pid: number | undefined;
  readonly threadId: number | undefined;
  /** `'stuck'`: told to die and still alive. */
  readonly state: 'starting' | 'idle' | 'busy' | 'stopping' | 'stuck';
  /** Whether it is a standby. */
  readonly spare: boolean;
  readonly tasks: readonly { readonly id: string; readonly name: string; readonly runningMs: number }[];
  readonly completed: number;
  /** A process's resident memory, or a thread's heap and buffers as it last reported them. */
  readonly memoryMb: number;
  /** The share of about the last 10 s for which it had work, from 0 to 1. */
  readonly utilization: number;
}

export interface PoolHealth {
  readonly name: string;
  readonly isolation: Place;
  /** Attempts that have not started. */
  readonly queued: number;
  /** Their inputs, as `maxQueueMb` counts them. */
  readonly queuedMb: number;
  readonly workers: readonly WorkerHealth[];
  /** How many workers have crashed or been killed. */
  readonly restarts: number;
  /** What is wrong with it. Each makes the supervisor's status `'degraded'`. */
  readonly problems: readonly string[];
}

export function describePool(pool: Pool): PoolHealth {
  const { name, isolation, restarts, bootError } = pool;
  const workers = [...pool.workers].map(describeWorker);
  let queued = 0;
  for (const lane of pool.lanes.values()) queued += lane.queue.size;
  for (const { loader, tickets } of pool.workers) {
    queued += loader.waiters.size + tickets.held.values().filter(({ state }) => state === 'waiting').length;
  }

  const problems = workers
    .filter(({ state }) => state === 'stuck')
    .map(({ id }) => `Worker ${id} is stuck in a native call and cannot be killed.`);
  if (bootError) problems.push(`Pool "${name}" cannot start workers. ${bootError.message}`);
  for (const { address, error, resting } of pool.tasks.values()) {
    if (error && resting)
      problems.push(`Task "${address.name}" does not load in pool "${name}": ${messageOf(error)}`);
  }
  return { name, isolation, queued, queuedMb: pool.queuedBytes.mb, workers, restarts, problems };
}

function describeWorker(worker: Worker): WorkerHealth {
  const { id, link, tickets } = worker;
  const { activity } = worker.pool;
  const at = now();
  const tasks = tickets.held
    .values()
    .filter(({ startedAt, ticket }) => !Number.isNaN(startedAt) && (ticket < 0 || activity?.busy !== false))
    .map(({ job, name, startedAt }) => ({
      id: job.execution.id,
      name,
      runningMs: Math.max(0, Math.round(at - Math.max(startedAt, activity?.since ?? 0))),
    }));
  return {
    id,
    pid: link.pid,
    threadId: link.threadId,
    state: stateOf(worker),
    spare: worker.pool.spares.has(worker),
    tasks,
    completed: activity?.spells ?? tickets.completed,
    memoryMb: Math.round(10 * (link.measure() ?? worker.memoryMb)) / 10,
    utilization: Math.round(1000 * (activity ?? worker.utilization).value) / 1000,
  };
}

function stateOf({ state, tickets, loader, pool }: Worker): WorkerHealth['state'] {
  if (state === 'starting' || state === 'stuck') return state;
  if (state !== 'ready' && state !== 'retiring') return 'stopping';
  if (pool.activity?.busy ?? tickets.held.size > 0) return 'busy';
  return loader.loading ? 'starting' : 'idle';
}
