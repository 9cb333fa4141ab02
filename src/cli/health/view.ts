/** A snapshot as lines of text, one function for each section. */
import type { ChildHealth, Health, WorkerHealth } from '../../index.js';
import { isChildPool } from '../../shared/child-pool.js';
import { leftOut, table, type Cell, type Line, type Tone } from './table.js';
import { pickCauses, pickChildren } from './trouble-first.js';

type Counts = Pick<Health['tasks'], 'ok' | 'error' | 'timeout' | 'crashed' | 'rejected' | 'cancelled'>;

const TONES: Record<string, Tone> = {
  ok: 'green',
  running: 'green',
  busy: 'cyan',
  idle: 'dim',
  stopped: 'dim',
  degraded: 'yellow',
  restarting: 'yellow',
  starting: 'yellow',
  stopping: 'yellow',
  down: 'red',
  stuck: 'red',
};

/** In the order of the line of tasks, which is above theirs. */
const RUN_STATUSES = ['running', 'queued', 'waiting', 'ok', 'failed', 'cancelled'] as const;

const toned = (state: string): Cell => [state, TONES[state]];
const count = (value: number): string => value.toLocaleString('en-US', { maximumFractionDigits: 1 });
const alarming = (value: number, tone: Tone): Cell => [count(value), value > 0 ? tone : 'dim'];
const failed = ({ error, timeout, crashed, rejected }: Counts): number =>
  error + timeout + crashed + rejected;
const clock = (at: number): string => new Date(at).toLocaleTimeString('en-GB');
const causes = (messages: readonly string[]): string => messages.join(' ← ');
const settled = (counts: Counts): number => counts.ok + counts.cancelled + failed(counts);

export function time(ms: number): string {
  if (ms < 999.5) return `${Number(ms.toPrecision(ms < 100 ? 2 : 3))}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes}m${Math.floor(ms / 1000) % 60}s`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours}h${minutes % 60}m` : `${Math.floor(hours / 24)}d${hours % 24}h`;
}

/** Calls settled per second since `before`, if that is an earlier snapshot of the same run. */
function rate(health: Health, before: Health | undefined, name?: string): string | undefined {
  if (!before) return undefined;
  const total = ({ tasks }: Health): number => {
    if (name === undefined) return settled(tasks);
    return Object.hasOwn(tasks.byName, name) ? settled(tasks.byName[name]!) : 0;
  };
  const [calls, ms] = [total(health) - total(before), health.uptimeMs - before.uptimeMs];
  return ms > 0 && calls >= 0 ? count((1000 * calls) / ms) : undefined;
}

export function summary(health: Health, before?: Health): Line[] {
  const { name, status, uptimeMs, tasks, reasons, warnings = [] } = health;
  const warned =
    warnings.length === 0 ? '' : `, with ${warnings.length} warning${warnings.length > 1 ? 's' : ''}`;
  const perSecond = rate(health, before);
  const figures = [
    ...(perSecond === undefined ? [] : [`${perSecond}/s`]),
    `${count(tasks.running)} running`,
    `${count(tasks.queued)} queued`,
    `${count(tasks.ok)} ok`,
    `${count(failed(tasks))} failed`,
    `${count(tasks.cancelled)} cancelled`,
    `${count(tasks.retried)} retried`,
  ];
  return [
    [[name, 'bold'], ' is ', toned(status), [warned, 'yellow'], [`, up ${time(uptimeMs)}`, 'dim']],
    [`Tasks: ${figures.join(', ')}`],
    ...runs(health),
    ...reasons.map((reason): Line => [[`! ${reason}`, TONES[status]]]),
    ...warnings.map((warning): Line => [[`Warning: ${warning}`, 'yellow']]),
  ];
}

/** No line without a journal, or from a monitor of an earlier release. */
function runs({ runs }: Health): Line[] {
  if (!runs) return [];
  const figures = RUN_STATUSES.map((status) => `${count(runs[status])} ${status}`);
  return [[`Runs: ${figures.join(', ')}`]];
}

export function pools({ pools }: Health): Line[] {
  const rows = pools
    .filter(({ name }) => !isChildPool(name))
    .map(({ name, isolation, workers, queued, restarts }): Line => {
      const busy = workers.filter(({ state }) => state === 'busy').length;
      return [name, isolation, `${busy}/${workers.length}`, count(queued), alarming(restarts, 'yellow')];
    });
  return table(['POOL', 'KIND', '>BUSY', '>QUEUED', '>RESTARTS'], rows);
}

export function workers({ pools }: Health): Line[] {
  const doing = ({ tasks, spare }: WorkerHealth): Cell =>
    tasks.map(({ name, runningMs }) => `${name} ${time(runningMs)}`).join(', ') || [
      spare ? 'spare' : '',
      'dim',
    ];
  const rows = pools
    .flatMap(({ workers }) => workers)
    .sort((a, b) => Number(b.state === 'stuck') - Number(a.state === 'stuck'))
    .map((worker): Line => {
      const { id, state, utilization, memoryMb, completed } = worker;
      const figures = [`${Math.round(100 * utilization)}%`, count(Math.round(memoryMb)), count(completed)];
      return [id, toned(state), ...figures, doing(worker)];
    });
  return table(['WORKER', 'STATE', '>LOAD', '>MB', '>DONE', 'RUNNING'], rows);
}

export function tasks(health: Health, before?: Health): Line[] {
  const tripped = new Set(health.breakers.map(({ task }) => task));
  const trouble = (name: string, task: Counts): number => (tripped.has(name) ? 2 : Number(failed(task) > 0));
  const rows = Object.entries(health.tasks.byName)
    .sort((a, b) => trouble(...b) - trouble(...a) || settled(b[1]) - settled(a[1]))
    .map(([name, task]): Line => [
      name,
      rate(health, before, name) ?? '-',
      ...[task.running, task.queued, task.ok].map(count),
      alarming(failed(task), 'red'),
      ...[task.waitMs.p95, task.runMs.p50, task.runMs.p95].map(time),
    ]);
  return table(['TASK', '>/S', '>RUN', '>QUEUE', '>OK', '>FAILED', '>WAIT95', '>P50', '>P95'], rows);
}

export function tree({ tree }: Health): Line[] {
  const trouble = ({ error, lastCrash }: ChildHealth): Cell => {
    if (error !== undefined || !lastCrash) return [error ?? '', 'red'];
    return [`crashed at ${clock(lastCrash.at)}: ${causes(lastCrash.messages)}`, 'dim'];
  };
  const { shown, rest } = pickChildren(tree);
  const rows = shown.map(({ child, depth }): Line => {
    const { id, kind, state, restarts } = child;
    return ['  '.repeat(depth) + id, kind, toned(state), alarming(restarts, 'yellow'), trouble(child)];
  });
  const states = new Map<string, number>();
  for (const { child } of rest) states.set(child.state, (states.get(child.state) ?? 0) + 1);
  const detail = [...states].map(([state, children]) => `${children} ${state}`).join(', ');
  return [
    ...table(['CHILD', 'KIND', 'STATE', '>RESTARTS', ''], rows),
    ...leftOut(rest.length, `: ${detail}`),
  ];
}

export function failures({ failureGroups, failures, breakers }: Health): Line[] {
  // A monitor of an earlier release lists only single failures.
  const groups: readonly Omit<Health['failureGroups'][number], 'key' | 'firstAt' | 'varied'>[] =
    failureGroups ??
    failures.map((failure) => ({ ...failure, kind: 'task', lastAt: failure.at, count: 1, retried: 0 }));
  const rows = pickCauses(groups, breakers).map((group): Line => [
    clock(group.lastAt),
    count(group.count),
    [count(group.retried), group.retried > 0 ? undefined : 'dim'],
    group.kind === 'child' ? `child ${group.name}` : group.name,
    [group.activity ? `${group.status} (${group.activity})` : group.status, 'red'],
    group.worker ?? ['-', 'dim'],
    causes(group.messages),
  ]);
  const headings = ['FAILED', '>TIMES', '>RETRIED', 'WHAT', 'OUTCOME', 'WORKER', 'CAUSE'];
  return [...table(headings, rows), ...leftOut(groups.length - rows.length)];
}
