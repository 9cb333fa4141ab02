// Questions that several cards ask of a health snapshot.

const RECENT_MS = 5 * 60_000;
/** It is longer than the usual gap between retries or polls, so a cause does not come and go with each of them. */
const ONGOING_MS = 40_000;

/** The row that counts the tasks after the first 1,000. Their failures go by their own names. */
const OTHERS = '(other)';

/** A supervisor of an earlier release than its monitor gives no warnings, and only its latest failures, one by one. */
export function withDefaults(health) {
  const alone = ({ at, ...failure }) => ({
    ...failure,
    key: failure.id,
    kind: 'task',
    count: 1,
    firstAt: at,
    lastAt: at,
  });
  return {
    ...health,
    warnings: health.warnings ?? [],
    failureGroups: health.failureGroups ?? health.failures.map(alone),
  };
}

/** Whether trouble at `then` still counts as recent, in a snapshot that was taken `at`. */
export const isRecent = (then, at) => at - then < RECENT_MS;

/** Whether a cause of failure is still happening, in a snapshot that was taken `at`. */
export const isOngoing = ({ count, lastAt }, at) => count > 1 && at - lastAt < ONGOING_MS;

/** The failure groups of one child, or of one row of the tasks. */
export function failuresOf({ failureGroups, tasks }, { kind, name }) {
  const rowOf = (group) =>
    kind === 'child' || Object.hasOwn(tasks.byName, group.name) ? group.name : OTHERS;
  return failureGroups.filter(
    (group) => group.kind === kind && (group.name === name || rowOf(group) === name),
  );
}

/** Whether a pool is that of one child of the tree, and not one that tasks share. */
export const isChildPool = (name) => name.startsWith('child:');

/** Cancels are not failures. */
export const failed = ({ error, timeout, crashed, rejected }) => error + timeout + crashed + rejected;

/** The `[name, figures]` of each task, the most called first. */
export function busiest({ byName }) {
  const calls = (task) => task.ok + failed(task) + task.cancelled + task.running + task.queued;
  return Object.entries(byName).sort(([, a], [, b]) => calls(b) - calls(a));
}

/** The `{ pool, worker }` of a worker that is still there. */
export function findWorker({ pools }, id) {
  for (const pool of pools) {
    const worker = pool.workers.find((candidate) => candidate.id === id);
    if (worker) return { pool, worker };
  }
  return undefined;
}

/** The newest failure group of each task or child, by its name. */
export function latestFailures({ failureGroups }, kind) {
  const groups = failureGroups.filter((group) => group.kind === kind);
  return new Map(groups.reverse().map((group) => [group.name, group]));
}

/** Whether two snapshots, each `{ at, health }`, are of one run of one supervisor. */
export function isSameRun(before, after) {
  const startOf = ({ at, health }) => at - health.uptimeMs;
  return (
    before.health.name === after.health.name &&
    before.health.tasks.ok <= after.health.tasks.ok &&
    Math.abs(startOf(before) - startOf(after)) < 1000
  );
}
