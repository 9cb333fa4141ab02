import { now } from '../../../supervisor/base/clock.js';
import { summaryOf } from '../../../supervisor/base/errors.js';
import type { ChildHealth } from '../../../supervisor/directory.js';
import type { Execution, Place } from '../../../workers/task/execution.js';
import type { PoolHealth } from '../../../workers/attempt/pool-health.js';
import { OUTLETS } from '../../../workers/util/outlet.js';
import type { RunCounts } from '../../runs.js';
import type { FailureGroup } from './failure-groups.js';
import type { Failure } from './failures.js';
import { noCounts, type Counts, type Stats } from './stats.js';
import type { Percentiles } from './times.js';
import { restartWarnings } from './warnings.js';

const MOST_LISTED = 200;

/** A call that is running, with its children, which may be queued. */
export interface RunningTask {
  readonly id: string;
  readonly name: string;
  readonly status: 'queued' | 'running';
  readonly isolation: Place;
  readonly attempt: number;
  /** Since it was submitted. */
  readonly ageMs: number;
  readonly children: readonly RunningTask[];
}

/** The limits of one task. It names no key. */
export interface LimitHealth {
  readonly task: string;
  /** Calls that its limits have let through, and whose code has not stopped. */
  readonly admitted: number;
  /** Calls that they hold back. */
  readonly queued: number;
  /** Keys that have calls, or whose rate or breaker has something to remember. */
  readonly keys: number;
}

export interface KeyedActorHealth {
  readonly path: string;
  /** How many objects its workers last said that they have. */
  readonly active: number;
  /** How many of its workers have been lost, and their objects with them. */
  readonly workersLost: number;
}

/** Plain data, with no inputs, results or stacks in it. */
export interface Health {
  readonly name: string;
  /** `'down'` from when it begins to stop. */
  readonly status: 'ok' | 'degraded' | 'down';
  /** Why the status is not `'ok'`. */
  readonly reasons: readonly string[];
  /** Trouble that does not change the status, such as a task whose recent calls mostly fail. At most 200. */
  readonly warnings: readonly string[];
  readonly state: 'running' | 'stopping' | 'stopped';
  readonly uptimeMs: number;
  readonly tasks: Readonly<Counts> & {
    /** The percentiles are of each task's latest 512 calls. */
    readonly byName: Readonly<
      Record<string, Readonly<Counts> & { readonly waitMs: Percentiles; readonly runMs: Percentiles }>
    >;
  };
  readonly pools: readonly PoolHealth[];
  readonly tree: readonly ChildHealth[];
  /** At most 200 calls in all. */
  readonly running: readonly RunningTask[];
  /** The latest 20, newest first. */
  readonly failures: readonly Failure[];
  /** Every failed attempt and crashed child since the start, by task and cause. At most 500, newest first. */
  readonly failureGroups: readonly FailureGroup[];
  /** Those that are not closed. */
  readonly breakers: readonly { readonly task: string; readonly state: 'open' | 'half-open' }[];
  /** Of the tasks with `limit` or `perKey` that have been called. */
  readonly limits: readonly LimitHealth[];
  readonly keyedActors: readonly KeyedActorHealth[];
  /** With a journal: how many runs it has of each status, on all hosts, as last counted. */
  readonly runs?: RunCounts;
  /** Attempts and in-process children that were told to stop and have not. For a child, `id` is its path. */
  readonly abandoned: readonly {
    readonly kind: 'task' | 'child';
    readonly id: string;
    readonly name: string;
    readonly forMs: number;
  }[];
}

/** A call, as health lists it. */
interface CallView {
  readonly state: 'queued' | 'running' | 'settled';
  readonly submittedAt: number;
  readonly brief: { readonly execution: Execution; readonly attempt: number };
  readonly route: { readonly role: { readonly reported: boolean } };
  readonly executor: { readonly isolation: Place };
  readonly parent: object | undefined;
  readonly children: Iterable<CallView> | undefined;
}

/** What a snapshot is made from. */
export interface Vitals extends Pick<Health, 'limits' | 'keyedActors'> {
  readonly name: string;
  readonly startedAt: number;
  readonly state: Health['state'];
  /** Why it is stopping, if it was not asked to. */
  readonly failure: Error | undefined;
  readonly stats: Stats;
  readonly pools: readonly PoolHealth[];
  readonly tree: readonly ChildHealth[];
  /** Lists of top-level calls. */
  readonly calls: readonly Iterable<CallView>[];
  readonly breakers: Iterable<{ readonly task: string; readonly state: 'closed' | 'open' | 'half-open' }>;
  readonly journal: Pick<Health, 'runs' | 'reasons' | 'warnings'> | undefined;
  readonly abandonedTasks: Iterable<{ readonly execution: Execution; readonly since: number }>;
  readonly abandonedChildren: Iterable<{ readonly path: string; readonly since: number }>;
}

export function snapshot(vitals: Vitals): Health {
  const { name, state, stats, pools, tree, journal } = vitals;
  const at = now();
  const breakers = [...vitals.breakers].flatMap(({ task, state }) =>
    state === 'closed' ? [] : [{ task, state }],
  );
  const abandoned = [
    ...[...vitals.abandonedTasks].map(({ execution: { id, name }, since }) => ({
      kind: 'task' as const,
      id,
      name,
      since,
    })),
    ...[...vitals.abandonedChildren].map(({ path, since }) => ({
      kind: 'child' as const,
      id: path,
      name: path,
      since,
    })),
  ].map(({ since, ...what }) => ({ ...what, forMs: Math.round(at - since) }));

  const reasons = [
    ...(state === 'running'
      ? []
      : [
          vitals.failure
            ? summaryOf(vitals.failure)
            : `The supervisor ${state === 'stopped' ? 'has stopped' : 'is stopping'}.`,
        ]),
    ...(state === 'running' ? troubledChildren(tree) : []),
    ...pools.flatMap(({ problems }) => problems),
    ...(journal?.reasons ?? []),
    ...Object.values(OUTLETS).flatMap(({ problem }) => problem ?? []),
    ...breakers
      .filter((breaker) => breaker.state === 'open')
      .map(({ task }) => `The breaker of task "${task}" is open.`),
    ...new Set(
      abandoned.map(
        ({ kind, name }) =>
          `${kind === 'task' ? 'Task' : 'Child'} "${name}" was abandoned and is still running.`,
      ),
    ),
  ];
  const warnings = [
    ...(journal?.warnings ?? []),
    ...restartWarnings(tree, Date.now()),
    ...[...stats.tallies].flatMap(([task, { trend, counts }]) => trend.warnings(task, counts.queued, at)),
  ];
  const room = { left: MOST_LISTED };
  return {
    name,
    status: state !== 'running' ? 'down' : reasons.length > 0 ? 'degraded' : 'ok',
    reasons,
    warnings: warnings.slice(0, MOST_LISTED),
    state,
    uptimeMs: Math.round(at - vitals.startedAt),
    tasks: countTasks(stats),
    pools,
    tree,
    running: vitals.calls.flatMap((calls) => listCalls(calls, room, at)),
    failures: [...stats.failures.latest],
    failureGroups: stats.failures.groups.list(),
    breakers,
    limits: vitals.limits,
    keyedActors: vitals.keyedActors,
    ...(journal && { runs: journal.runs }),
    abandoned: abandoned.slice(0, MOST_LISTED),
  };
}

function countTasks(stats: Stats): Health['tasks'] {
  const totals = noCounts();
  const byName = [...stats.tallies].map(([name, { counts, waitMs, runMs }]) => {
    for (const key of Object.keys(totals) as (keyof Counts)[]) totals[key] += counts[key];
    return [name, { ...counts, waitMs: waitMs.percentiles(), runMs: runMs.percentiles() }] as const;
  });
  return { ...totals, byName: Object.fromEntries(byName) };
}

/** A child that was stopped on purpose, or has finished, is no trouble. */
function troubledChildren(children: readonly ChildHealth[]): string[] {
  return children.flatMap(({ path, state, error, children = [] }) => {
    if (state === 'running') return troubledChildren(children);
    if (state === 'stopped' && error === undefined) return [];
    return [`Child "${path}" is ${state}${error === undefined ? '.' : `: ${error}`}`];
  });
}

/** Calls that have started are at the front of their list, so a million that wait behind them cost nothing here. */
function listCalls(calls: Iterable<CallView> | undefined, room: { left: number }, at: number): RunningTask[] {
  const listed: RunningTask[] = [];
  let passed = 0;
  for (const call of calls ?? []) {
    const { state, route, parent } = call;
    if (room.left === 0 || passed > MOST_LISTED) break;
    if (state === 'settled' || (state === 'queued' && !parent)) passed++;
    else if (!route.role.reported) listed.push(...listCalls(call.children, room, at));
    else {
      room.left--;
      const {
        execution: { id, name },
        attempt,
      } = call.brief;
      const about = {
        id,
        name,
        status: state,
        isolation: call.executor.isolation,
        attempt,
        ageMs: Math.round(at - call.submittedAt),
      };
      listed.push({ ...about, children: listCalls(call.children, room, at) });
    }
  }
  return listed;
}
