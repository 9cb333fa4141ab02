import type { Attempt } from '../attempt/attempt.js';
import type { TaskStats } from './worker/measures/task-stats.js';
import type { Worker } from './worker/worker.js';

/**
 * The worker that should take `attempt` now, if any can: the least loaded. Among equals it is one that has the task
 * loaded, and then the one in the lowest slot, so that the others can idle out.
 */
export function choose(attempt: Attempt, stats: TaskStats, workers: readonly Worker[]): Worker | undefined {
  let best: Worker | undefined;
  let least = Infinity;
  for (const worker of workers) {
    const cost = worker.load + (worker.loader.has(stats) ? 0 : 0.5);
    if (cost >= least || worker.reservations > 0 || !worker.accepts(attempt, stats)) continue;
    best = worker;
    least = cost;
  }
  return best;
}
