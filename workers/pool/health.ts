import { now } from '../../supervisor/base/clock.js';
import { summaryOf } from '../../supervisor/base/errors.js';
import type { Attempt } from '../attempt/attempt.js';
import type { PoolHealth, WorkerHealth } from '../attempt/pool-health.js';
import type { Staffing } from './staffing.js';
import type { TaskStats } from './worker/measures/task-stats.js';
import type { Tickets } from './worker/tickets.js';
import type { Worker } from './worker/worker.js';

const MOST_LISTED = 200;

/** `queued` counts the attempts that no worker has been given. */
export function describePool(
  { name, isolation, queued, queuedMb, restarts }: Omit<PoolHealth, 'workers' | 'problems'>,
  staffing: Pick<Staffing, 'size' | 'workers' | 'spares' | 'bootError'>,
  tasks: Iterable<TaskStats>,
): PoolHealth {
  const workers = [...staffing.workers].map((worker) => describeWorker(worker, staffing.spares.has(worker)));
  for (const { loader, tickets } of staffing.workers)
    queued += loader.waiting + tickets.own().filter(({ state }) => state === 'waiting').length;

  const problems = workers
    .filter(({ state }) => state === 'stuck')
    .map(({ id }) => `Worker ${id} is stuck in a native call and cannot be killed.`);
  for (const { id, alive, silent, loader } of staffing.workers) {
    if (alive && silent) problems.push(`Worker ${id} has no task, and does not answer.`);
    else if (loader.deserted)
      problems.push(
        `Task "${loader.loading!.address.name}" is still loading on worker ${id}, and its callers have left.`,
      );
  }
  if (staffing.bootError)
    problems.push(`Pool "${name}" cannot start workers. ${summaryOf(staffing.bootError)}`);
  for (const { address, error, resting } of tasks) {
    if (error && resting)
      problems.push(`Task "${address.name}" does not load in pool "${name}": ${summaryOf(error)}`);
  }
  return { name, isolation, size: staffing.size, queued, queuedMb, workers, restarts, problems };
}

function describeWorker(worker: Worker, spare: boolean): WorkerHealth {
  const { id, link, tickets } = worker;
  return {
    id,
    pid: link.pid,
    threadId: link.threadId,
    state: stateOf(worker),
    spare,
    tasks: workOf(tickets).map(describeAttempt),
    completed: tickets.completed,
    memoryMb: Math.round(10 * (link.measure() ?? worker.memoryMb)) / 10,
    utilization: Math.round(1000 * tickets.utilization.value) / 1000,
  };
}

export function describeAttempt({ job: { brief, task }, startedAt }: Attempt): WorkerHealth['tasks'][number] {
  const runningMs = Math.max(0, Math.round(now() - startedAt) || 0);
  return { id: brief.execution.id, name: task.address.name, runningMs };
}

/** What has started. For an actor, its oldest call stands in its place, from the moment that it is sent. */
export function workOf(tickets: Tickets): Attempt[] {
  const started = tickets.all().filter(({ startedAt }) => !Number.isNaN(startedAt));
  const work = tickets.resident
    ? [...tickets.queued().slice(0, 1), ...started.filter(({ local }) => local)]
    : started;
  return work.slice(0, MOST_LISTED);
}

function stateOf({ state, tickets, loader }: Worker): WorkerHealth['state'] {
  if (state === 'starting' || state === 'stuck') return state;
  if (state !== 'ready' && state !== 'retiring') return 'stopping';
  if (tickets.busy > 0) return 'busy';
  return loader.loading ? 'starting' : 'idle';
}
