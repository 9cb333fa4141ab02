import { defineTask, importTask } from 'overtree';
import t from 'tap';
import { code, echo, script, where } from '../../../fixtures/tasks.js';
import { start } from '../../../support/index.js';

const local = defineTask({ name: 'local', run: () => 'here' });
const brief = ({ class: kind, isolation, pool }) => `${kind} ${isolation} ${pool}`;

t.test('the first match in the table wins', async (t) => {
  const sup = await start(t, { pools: { big: { isolation: 'process' } } });
  const [inline, thread] = ['simple inline undefined', 'complex thread thread'];
  const cases = [
    [echo, { pool: 'big', hints: { cpuMs: 0 } }, 'specialized process big', /pool is "big"/],
    [echo, { isolation: 'inline', hints: { requiresIsolation: true } }, inline, /isolation is 'inline'/],
    [
      echo,
      { hints: { requiresIsolation: true, cpuMs: 50 } },
      'specialized process process',
      /requiresIsolation/,
    ],
    [local, { hints: { cpuMs: 50 }, timeout: 5 }, inline, /no module/],
    [echo, { hints: { tools: 6 } }, thread, /tools 6 is over 5/],
    [echo, { hints: { tokens: 10_001 } }, thread, /tokens/],
    [echo, { hints: (input) => ({ cpuMs: input }) }, thread, /cpuMs 3 is over 2/],
    [echo, { hints: { tools: 5, tokens: 10_000, cpuMs: 2 }, timeout: 5 }, inline, /cheap/],
    [echo, { timeout: 5 }, thread, /timeout/],
    [echo, { deadline: 5, hints: {} }, thread, /deadline/],
    [echo, { timeout: Infinity }, inline, /nothing/],
    [importTask('/nowhere.js'), { hints: { cpuMs: 0 } }, thread, /importTask/],
  ];
  for (const [task, options, expected, reason] of cases) {
    const verdict = sup.explain(task, 3, options);
    t.match([brief(verdict), verdict.reason], [expected, reason]);
  }
  t.strictSame(
    sup.health().pools.flatMap(({ workers }) => workers),
    [],
    'explain runs nothing',
  );
  t.throws(() => sup.explain(local, 0, { hints: { requiresIsolation: true } }), {
    code: 'ERR_INVALID_OPTION',
    message: /"local".*module/,
  });
});

t.test(
  'the call overrides the task, which overrides the defaults; isolation and pool go as a pair',
  async (t) => {
    const sup = await start(t, { pools: { big: { isolation: 'process' } }, defaults: { pool: 'big' } });
    const threaded = defineTask({ name: 'threaded', module: import.meta.url, isolation: 'thread', run() {} });
    t.equal(sup.explain(echo).pool, 'big');
    t.equal(sup.explain(threaded).pool, 'thread');
    t.equal(sup.explain(threaded, 0, { pool: 'big' }).isolation, 'process');
    t.equal(sup.explain(threaded, 0, { isolation: 'auto' }).isolation, 'inline');
    t.equal(await sup.run(local), 'here', 'a task without a module ignores the default');
    await t.rejects(sup.run(local, 0, { pool: 'big' }), {
      code: 'ERR_INVALID_OPTION',
      message: /"local".*module/,
    });
  },
);

t.test('thresholds can be moved, and a function can overrule the verdict', async (t) => {
  t.equal(
    (await start(t, { classify: { cpuMs: 50 } })).explain(echo, 0, { hints: { cpuMs: 49 } }).class,
    'simple',
  );
  const answers = { a: 'process', b: { pool: 'thread', reason: 'because' } };
  const sup = await start(t, {
    classify: (verdict, { input }) => (input === 'c' ? { ...verdict, isolation: 'process' } : answers[input]),
  });
  t.strictSame(
    ['a', 'b', 'c', 'd'].map((input) => sup.explain(echo, input, { timeout: 5 }).isolation),
    ['process', 'thread', 'process', 'thread'],
  );
  t.equal(sup.explain(echo, 'b').reason, 'because');
  t.not((await sup.run(where, 'a')).pid, process.pid);
});

t.test('under auto a child is never less isolated than its parent', async (t) => {
  const sup = await start(t);
  const family = code(async (ctx, { where }) => {
    const calls = [{}, { hints: { cpuMs: 9 } }, { isolation: 'inline' }].map((options) =>
      ctx.spawn(where, 0, options),
    );
    return [await ctx.run(where), ...(await ctx.collect(calls))];
  });
  for (const isolation of ['thread', 'process']) {
    const [own, simple, complex, hosted] = await sup.run(script, family, { isolation });
    t.match(simple, { isolation, value: own });
    t.match(complex, { isolation });
    t.notSame(complex.value, own);
    t.notSame(own, hosted.value);
    t.strictSame(hosted.value, { pid: process.pid, threadId: 0 });
  }
});

t.test('a call at depth 2 is complex', async (t) => {
  const sup = await start(t);
  const grandchild = code((ctx, { script, code }) =>
    ctx.run(
      script,
      code((ctx, { where }) => ctx.spawn(where).outcome),
    ),
  );
  t.match(await sup.run(script, grandchild), { isolation: 'thread' });
});

t.test(
  'calls of one task that differ in their options never share a verdict that is wrong for one',
  async (t) => {
    const sup = await start(t, { pools: { own: { isolation: 'process' } } });
    const limited = defineTask({ name: 'limited', module: import.meta.url, timeout: '1s', run() {} });
    const ways = [
      [undefined, 'thread'],
      [{ timeout: Infinity }, undefined],
      [{ timeout: Infinity, deadline: 5 }, 'thread'],
      [{ timeout: Infinity, deadline: Infinity }, undefined],
      [{ timeout: 5, priority: 1 }, 'thread'],
      [{ isolation: 'inline' }, undefined],
      [{ isolation: 'process' }, 'process'],
      [{ isolation: 'auto' }, 'thread'],
      [{ pool: 'own' }, 'own'],
      [{ pool: 'process' }, 'process'],
      [{ hints: { cpuMs: 0 } }, undefined],
      [{ hints: { requiresIsolation: true } }, 'process'],
    ];
    for (const order of [ways, ways.toReversed()]) {
      t.strictSame(
        order.map(([options]) => sup.explain(limited, undefined, options).pool),
        order.map(([, pool]) => pool),
      );
    }
  },
);
