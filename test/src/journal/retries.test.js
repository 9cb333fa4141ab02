import { writeFileSync } from 'node:fs';
import { defineTask } from 'overtree';
import t from 'tap';
import { becomes, host, scratch, sqliteAt } from '../../fixtures/journal/support.js';
import * as tasks from '../../fixtures/journal/tasks.js';
import { failure, next, PLACES } from '../../support/index.js';

const { script } = tasks;
const TWICE = { attempts: 2, backoff: { initial: 0 } };

/** Runs `steps` until they fail, opens the gate `mended`, and gives what a retry comes to after `signals`. */
async function retried(t, steps, signals = []) {
  const { file } = scratch(t);
  const sup = await host(t, sqliteAt(t), tasks);
  const first = await sup.runs.start(script, { file, steps });
  t.not((await first.outcome).status, 'ok');
  writeFileSync(`${file}.mended`, '');
  const second = await sup.runs.retry(first.id);
  for (const signal of signals) await second.signal(...signal);
  return second.result;
}

const flaky = ['effect', 'flaky', { unless: 'mended' }];
const impatient = ['catch', ['waitFor', 'x', { timeout: 0 }]];

t.test('a retry does not open a wait again that the body had gone on from', async (t) => {
  t.same(await retried(t, [impatient, ['within', 0, 'x'], flaky, ['waitFor', 'x']], [['x', 'kept']]), [
    'ERR_WAIT_TIMEOUT',
    'none',
    'flaky',
    'kept',
  ]);
});

t.test('but it does open the wait that it failed by, and no earlier one', async (t) => {
  let last = 0;
  const body = defineTask({
    name: 'body',
    run: async (_, ctx) => [
      await ctx.waitFor('x', { timeout: 0 }).catch(() => 'none'),
      await ctx.waitFor('x', { timeout: last }),
    ],
  });
  const sup = await host(t, sqliteAt(t), { body });
  const { id, result } = await sup.runs.start(body);
  t.match(await failure(result), { code: 'ERR_WAIT_TIMEOUT' });
  last = '1h';
  const second = await sup.runs.retry(id);
  await second.signal('x', 'at last');
  t.same(await second.result, ['none', 'at last']);
});

t.test('nor one that it had gone on from to a wait that is still open', async (t) => {
  const sup = await host(t, sqliteAt(t), tasks);
  const { id } = await sup.runs.start(script, {
    steps: [
      ['catch', ['waitFor', 'x', { timeout: 0 }]],
      ['waitFor', 'x'],
    ],
  });
  await becomes(sup, id, 'waiting');
  await sup.runs.cancel(id);
  const second = await sup.runs.retry(id);
  await second.signal('x', 'escalated');
  t.same(await second.result, ['ERR_WAIT_TIMEOUT', 'escalated']);
});

for (const isolation of PLACES) {
  t.test(`${isolation}: a retry does not start a child that the body cancels again`, async (t) => {
    const { file, lines } = scratch(t);
    const sup = await host(t, sqliteAt(t), tasks);
    const approval = [
      ['waitFor', 'x'],
      ['effect', 'paid'],
    ];
    const steps = [['beside', approval, ...Array(50).fill(['sleep', 0])], flaky, ['waitFor', 'x']];
    const first = await sup.runs.start(script, { file, steps }, { isolation });
    await first.outcome;
    writeFileSync(`${file}.mended`, '');
    const started = [];
    sup.on('task.start', ({ execution }) => execution.depth > 0 && started.push(execution.name));
    const second = await sup.runs.retry(first.id);
    await second.signal('x', 'kept');
    t.same(await second.result, ['cancelled', 'flaky', 'kept']);
    t.same([started, lines()], [['effect'], ['flaky', 'flaky']]);
  });
}

t.test('but it does start one that the body no longer cancels', async (t) => {
  const child = defineTask({ name: 'child', run: (_, ctx) => ctx.waitFor('x') });
  let signal = AbortSignal.abort();
  const body = defineTask({ name: 'body', run: (_, ctx) => ctx.run(child, undefined, { signal }) });
  const at = sqliteAt(t);
  const first = await host(t, at, { body });
  const { id, result } = await first.runs.start(body);
  t.match(await failure(result), { code: 'ERR_TASK_CANCELLED' });
  signal = undefined;
  await first.runs.retry(id);
  await becomes(first, id, 'waiting');
  await first.stop();
  const second = await (await host(t, at, { body })).runs.get(id);
  await second.signal('x', 'this time');
  t.equal(await second.result, 'this time');
});

t.test('a child that starts again gets its messages as they were sent', async (t) => {
  const child = defineTask({
    name: 'child',
    async run(_, ctx) {
      const message = await ctx.receive();
      message.n++;
      await ctx.waitFor('x');
      return message;
    },
  });
  const body = defineTask({
    name: 'body',
    async run(_, ctx) {
      const [handle, message] = [ctx.spawn(child), { n: 1 }];
      handle.send(message);
      message.n = 100;
      // The parent stays while the child leaves and comes back.
      await ctx.step('hold', () => handle.outcome.then(() => {}));
      return handle.result;
    },
  });
  const sup = await host(t, sqliteAt(t), { body });
  const left = next(sup, 'task.end', ({ outcome }) => outcome.error?.code === 'ERR_RUN_WAITING');
  const run = await sup.runs.start(body);
  await left;
  await run.signal('x');
  t.same(await run.result, { n: 2 });
});

t.test("collect's timeout begins again with a retry", async (t) => {
  t.same(await retried(t, [['collect', [['effect', 'slow', { until: 'mended' }]], '1s']]), [['slow']]);
});

t.test('a long backoff is a wait, and the count of attempts outlasts a restart', async (t) => {
  const [at, { file, lines }] = [sqliteAt(t), scratch(t)];
  const retry = { attempts: 3, backoff: { initial: '1100ms', factor: 3000, max: '1h', jitter: 0 } };
  const steps = [['attempt'], flaky];
  const first = await host(t, at, tasks);
  await first.runs.start(script, { file, steps: [['script', steps, { retry }]] }, { runId: 'r' });
  await next(first, 'task.retry');
  await first.stop({ timeout: Infinity });

  const second = await host(t, at, tasks);
  await next(second, 'task.retry');
  await second.runs.signal('r', 'for nobody');
  const { wakeAt } = await becomes(second, 'r', 'waiting');
  t.equal(Math.round((wakeAt - Date.now()) / 600_000), 5, 'in 55 minutes');
  t.same(lines(), ['attempt 1', 'flaky', 'attempt 2', 'flaky']);
});

t.test("a parent's retry never calls a task with rerun: false twice", async (t) => {
  const { file, lines } = scratch(t);
  const sup = await host(t, sqliteAt(t), tasks);
  for (const [say, more, options] of [
    ['threw', { unless: 'never' }],
    ['timed out', { until: 'never' }, { timeout: '1s', isolation: 'inline' }],
  ]) {
    const { outcome } = await sup.runs.start(
      script,
      { file, steps: [['once', say, more, options]] },
      { retry: TWICE },
    );
    t.match(await outcome, { status: 'error', attempts: 2 });
  }
  t.same(lines(), ['threw', 'timed out']);
});

t.test('a child that had begun is not refused when it wakes, but waits for room', async (t) => {
  const breaker = { failures: 1, period: '1h', cooldown: '1500ms' };
  const run = (fails, ctx) => (fails ? Promise.reject(new Error('Down.')) : ctx.waitFor('x'));
  const child = defineTask({ name: 'child', breaker, run });
  const body = defineTask({ name: 'body', run: (_, ctx) => ctx.run(child, false) });
  const sup = await host(t, sqliteAt(t), { body });
  const handle = await sup.runs.start(body);
  await becomes(sup, handle.id, 'waiting');
  await t.rejects(sup.run(child, true), { message: 'Down.' });
  await handle.signal('x', 'shipped');
  t.equal(await handle.result, 'shipped');
});
