// Random tasks and calls on a real supervisor, judged by what their bodies have logged.
// MODEL_SEED is the first seed, and MODEL_RUNS says how many follow.
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { planOf } from '../../../../fixtures/keys/model-plan.js';
import { make, newLog, readLog } from '../../../../fixtures/keys/model-tasks.js';
import { start, until } from '../../../../support/index.js';

const FIRST = Number(process.env.MODEL_SEED ?? 1);
const RUNS = Number(process.env.MODEL_RUNS ?? 8);
/** With nothing logged for this long, it is a deadlock. */
const SILENCE_MS = 20_000;

function groups(items, by) {
  const found = new Map();
  for (const item of items) found.set(by(item), [...(found.get(by(item)) ?? []), item]);
  return [...found.values()];
}

/** The runs of bodies, in the order of their starts. One that was killed counts as having ended at once. */
function runsOf(rows, { calls }) {
  const ends = new Map(rows.filter(({ kind }) => kind === 'end').map(({ subject, row }) => [subject, row]));
  return rows
    .filter(({ kind }) => kind === 'start')
    .map((start) => ({ ...start, call: calls[start.subject], end: ends.get(start.row) ?? start.row }));
}

function* overLimit(runs, { concurrency = Infinity, rate } = {}, whose) {
  for (const { row, notBefore, call } of runs) {
    const running = runs.filter((other) => other.row <= row && other.end >= row).length;
    if (running > concurrency) yield `call ${call.id} made ${running} at once for its ${whose}`;
    // Only those that are sure to be in the period, however long a thread was held up before it could write.
    const within =
      rate && runs.filter((run) => run.notBefore >= notBefore && run.at < notBefore + rate.period);
    if (within?.length > rate?.limit)
      yield `call ${call.id} began a period of ${within.length} for its ${whose}`;
  }
}

/** Of one key that runs one call at a time. A retry that came after a later call would be out of order too. */
function* outOfOrder(runs, { top }) {
  const ofHost = runs.map(({ call }) => call).filter((call) => top.includes(call));
  for (const calls of groups(ofHost, ({ options }) => options.priority))
    for (const [index, { id }] of calls.entries())
      if (id < calls[index - 1]?.id) yield `call ${id} ran after call ${calls[index - 1].id}`;
}

/** The crowd came all at once, so no key may get far ahead of one that is waiting. */
function* overtaken(runs) {
  const served = new Map();
  for (const { call } of runs) {
    const own = served.get(call.key) ?? 0;
    if (Math.max(...served.values()) > own + 2) yield `call ${call.id} was overtaken too often`;
    served.set(call.key, own + 1);
  }
}

/** A call may be refused only if its task can make others wait, and may be among its own descendants. */
function* refusedWithoutCause(rows, { tasks, calls }) {
  for (const { subject } of rows.filter(({ kind }) => kind === 'refused')) {
    const { task } = calls[subject];
    const under = (above) => calls.flatMap((call) => (call.task === above ? call.children : []));
    const below = new Set(under(task).map((call) => call.task));
    for (const above of below) for (const call of under(above)) below.add(call.task);
    const { limit, perKey, dedupe } = tasks[task];
    if (!below.has(task) || !(limit?.concurrency ?? perKey?.concurrency ?? dedupe))
      yield `call ${subject} was refused`;
  }
}

function* faultsOf(plan, rows, outcomes) {
  const all = runsOf(rows, plan);
  for (const [index, { limit, perKey }] of plan.tasks.entries()) {
    const runs = all.filter(({ call }) => call.task === index);
    yield* overLimit(runs, limit, 'task');
    for (const ofKey of groups(runs, ({ call }) => call.key)) {
      yield* overLimit(ofKey, perKey, 'key');
      if (perKey?.concurrency === 1) yield* outOfOrder(ofKey, plan);
    }
    if (index === plan.tasks.length - 1) yield* overtaken(runs);
  }
  yield* refusedWithoutCause(rows, plan);
  for (const [index, { status, error }] of outcomes.entries()) {
    const { id, task } = plan.top[index];
    if (status === 'ok' && !plan.tasks[task].dedupe && !all.some(({ call }) => call.id === id))
      yield `call ${id} succeeded without running`;
    if (
      (status === 'error' && error.message !== 'planned') ||
      (status === 'rejected' && error.code !== 'ERR_LIMIT')
    )
      yield `call ${id} failed: ${error.stack}`;
  }
}

/** The outcomes of the host's calls, or undefined after a deadlock. */
async function play(sup, { tasks, top }, log) {
  const calls = [];
  for (const call of top) {
    if (call.after !== undefined) await sleep(call.after);
    calls.push(make(sup, { tasks, log }, call));
  }
  let watch;
  const silence = new Promise((resolve) => {
    let heard = -1;
    watch = setInterval(() => (heard === log.count[0] ? resolve() : (heard = log.count[0])), SILENCE_MS);
  });
  return Promise.race([Promise.all(calls), silence]).finally(() => clearInterval(watch));
}

function isIdle({ limits, pools, tasks }) {
  const counts = [...limits, ...pools, tasks].flatMap(({ admitted, queued, keys }) => [
    admitted,
    queued,
    keys,
  ]);
  return !counts.some(Boolean) && tasks.running === 0;
}

t.setTimeout(0);

t.test(
  'limits hold, keys take turns and keep their order, and every call settles',
  { timeout: 0 },
  async (t) => {
    const pools = { one: { isolation: 'thread', size: 1 }, two: { isolation: 'thread', size: 2 } };
    let sup;
    for (let seed = FIRST; seed < FIRST + RUNS; seed++) {
      if ((seed - FIRST) % 10 === 0) {
        await sup?.stop();
        sup = await start(t, { pools, classify: { blockMs: Infinity, depth: 9 } });
      }
      const plan = planOf(seed);
      const log = newLog();
      t.comment(`MODEL_SEED=${seed}`);
      const outcomes = await play(sup, plan, log);
      const about = { tasks: plan.tasks, limits: sup.health().limits.filter(({ keys }) => keys > 0) };
      if (!outcomes) return t.fail(`seed ${seed} is deadlocked`, about);
      await until(() => isIdle(sup.health()));
      t.strictSame([...faultsOf(plan, readLog(log), outcomes)], [], `seed ${seed}`, about);
    }
  },
);
