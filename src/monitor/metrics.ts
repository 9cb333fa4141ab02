/** Prometheus metrics. They are worked out at each scrape from what the supervisor counts anyway. */
import type { Health, PoolHealth } from '../index.js';
import { isChildPool } from '../shared/child-pool.js';
import { pace } from '../shared/pace.js';
import { lazyPeer } from '../shared/peer.js';
import { histogramTexts, type Histograms } from './histograms.js';
import type { HttpReply } from './reply.js';
import { flatten, OTHERS, type ChildRestarts } from './restarts.js';
import type { Streams } from './streams.js';

const STATUSES = ['ok', 'degraded', 'down'] as const;
const OUTCOMES = ['ok', 'error', 'timeout', 'cancelled', 'crashed', 'rejected'] as const;
const WORKER_STATES = ['starting', 'idle', 'busy', 'stopping', 'stuck'] as const;
const CHILD_STATES = ['running', 'restarting', 'stopped'] as const;
const PERCENTILES = ['p50', 'p95', 'p99'] as const;

/** The label of all the `child:PATH` pools, which come and go with their children. */
const CHILD_POOLS = '(children)';

const importClient = lazyPeer('/metrics', ['prom-client'], () => import('prom-client'));

interface Sources {
  readonly health: Health;
  /** A supervisor of an earlier release has none. */
  readonly histograms: Histograms | undefined;
  readonly restarts: ChildRestarts;
  readonly streams: Streams;
}

/** Declares a metric, a counter if its name ends in `_total`. It gives a function that adds to one of its series. */
type Declare = (
  name: string,
  help: string,
  ...labels: string[]
) => (value: number, ...labels: string[]) => void;

export async function renderMetrics(sources: Sources): Promise<HttpReply> {
  const { Counter, Gauge, Registry } = await importClient();
  const registry = new Registry();
  registry.setDefaultLabels({ supervisor: sources.health.name });
  const declare: Declare = (name, help, ...labelNames) => {
    const options = { name: `overtree_${name}`, help, labelNames, registers: [registry] };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    return (value, ...labels) => metric.labels(...labels).inc(value);
  };

  measureSupervisor(declare, sources);
  await measureTasks(declare, sources.health);
  measureKeys(declare, sources.health);
  measureRuns(declare, sources.health);
  await measurePools(declare, sources.health.pools);
  // One by one, as the series of a thousand tasks take over 100 ms to write.
  const texts: string[] = [];
  for (const { name } of registry.getMetricsAsArray()) {
    await pace();
    texts.push(await registry.getSingleMetricAsString(name));
  }
  if (sources.histograms) texts.push(...(await histogramTexts(sources.histograms, sources.health.name)));
  const body = Buffer.from(`${texts.join('\n\n')}\n`);
  return { status: 200, body, headers: { 'content-type': registry.contentType } };
}

function measureSupervisor(declare: Declare, { health, restarts, streams }: Sources): void {
  const status = declare('status', '1 for the status that the supervisor has, 0 for the others.', 'status');
  for (const name of STATUSES) status(Number(name === health.status), name);
  // A supervisor of an earlier release gives no warnings.
  const { warnings = [] } = health;
  declare('warnings', 'Warnings in health, which leave the status as it is.')(warnings.length);
  declare('uptime_seconds', 'Time since the supervisor started.')(health.uptimeMs / 1000);
  declare('abandoned', 'Attempts and children that were told to stop and have not.')(health.abandoned.length);

  const children = declare('children', 'Children in the supervision tree.', 'state');
  const all = flatten(health.tree);
  for (const state of CHILD_STATES) children(all.filter((child) => child.state === state).length, state);
  const restarted = declare('child_restarts_total', 'Times that a child was started again.', 'child');
  for (const [child, count] of restarts.counts) restarted(count, child);

  declare('event_clients', 'Open event streams.')(streams.clients);
  declare('events_dropped_total', 'Events not sent because a client was slow.')(streams.dropped);
}

async function measureTasks(declare: Declare, { tasks: { byName }, breakers }: Health): Promise<void> {
  const settled = declare('tasks_total', 'Calls that have settled.', 'task', 'status');
  const retried = declare('task_retries_total', 'Attempts after the first.', 'task');
  const queued = declare('tasks_queued', 'Calls that wait to start or to be retried.', 'task');
  const running = declare('tasks_running', 'Calls that are running.', 'task');
  const wait = declare(
    'task_wait_seconds',
    'Time in the queue, over the latest calls.',
    'task',
    'percentile',
  );
  const run = declare('task_run_seconds', 'Time of an attempt, over the latest calls.', 'task', 'percentile');
  for (const [task, figures] of Object.entries(byName)) {
    await pace();
    for (const status of OUTCOMES) settled(figures[status], task, status);
    retried(figures.retried, task);
    queued(figures.queued, task);
    running(figures.running, task);
    for (const percentile of PERCENTILES) {
      wait(figures.waitMs[percentile] / 1000, task, percentile);
      run(figures.runMs[percentile] / 1000, task, percentile);
    }
  }

  const tripped = declare('breakers', 'Circuit breakers that are not closed.', 'task', 'state');
  for (const { task, state } of breakers) tripped(1, Object.hasOwn(byName, task) ? task : OTHERS, state);
}

/** No key is ever a label. A supervisor of an earlier release has neither list. */
function measureKeys(declare: Declare, { tasks, limits = [], keyedActors = [] }: Health): void {
  const held = declare('tasks_held', 'Queued calls that a limit holds back.', 'task');
  for (const { task, queued } of limits) held(queued, Object.hasOwn(tasks.byName, task) ? task : OTHERS);
  const objects = declare('keyed_actor_objects', 'The objects of all keyed actors.');
  objects(keyedActors.reduce((sum, { active }) => sum + active, 0));
}

/** A gauge even for the runs that have ended, since they leave the journal after its `retention`. */
function measureRuns(declare: Declare, { runs }: Health): void {
  if (!runs) return;
  const stored = declare(
    'runs',
    'Runs in the journal. Hosts that share one report the same totals.',
    'status',
  );
  for (const [status, count] of Object.entries(runs)) stored(count, status);
}

async function measurePools(declare: Declare, pools: readonly PoolHealth[]): Promise<void> {
  const by = ['pool', 'isolation'];
  const queued = declare('pool_queued', 'Attempts that wait for a worker.', ...by);
  const queuedBytes = declare('pool_queued_bytes', 'The inputs of those attempts.', ...by);
  const restarts = declare('pool_restarts_total', 'Workers that crashed or were killed.', ...by);
  const workers = declare('pool_workers', "Workers, or a remote pool's nodes.", ...by, 'state');
  const memory = declare('pool_memory_bytes', "The memory of the pool's workers.", ...by);
  const busy = declare('pool_busy_workers', "The sum of the workers' recent utilization.", ...by);
  for (const pool of pools) {
    await pace();
    const owned = isChildPool(pool.name);
    const labels = [owned ? CHILD_POOLS : pool.name, pool.isolation];
    queued(pool.queued, ...labels);
    queuedBytes(Math.round(pool.queuedMb * 2 ** 20), ...labels);
    // A child's pool takes its count with it when it goes. Those are in child_restarts_total.
    if (!owned) restarts(pool.restarts, ...labels);
    for (const state of WORKER_STATES)
      workers(pool.workers.filter((worker) => worker.state === state).length, ...labels, state);
    memory(Math.round(pool.workers.reduce((sum, { memoryMb }) => sum + memoryMb, 0) * 2 ** 20), ...labels);
    busy(
      pool.workers.reduce((sum, { utilization }) => sum + utilization, 0),
      ...labels,
    );
  }
}
