import { AsyncLocalStorage } from 'node:async_hooks';
import { defineTask } from 'overtree';
import t from 'tap';
import { code, exit, fail, flaky, script } from '../../../fixtures/tasks.js';
import { next, on, PLACES, start, until, WORKERS } from '../../../support/index.js';

const quick = { initial: 1, jitter: 0 };

for (const place of PLACES) {
  t.test(`${place}: a body runs once, unless retry says otherwise`, async (t) => {
    const sup = await start(t, on(place));
    const retries = [];
    sup.on('task.retry', ({ attempt, delayMs, error }) => retries.push([attempt, delayMs, error.message]));
    t.match(await sup.spawn(flaky, { until: 2 }).outcome, { status: 'error', attempts: 1 });
    t.match(await sup.spawn(flaky, { until: 3 }, { retry: { attempts: 3, backoff: quick } }).outcome, {
      value: 3,
      attempts: 3,
    });
    t.strictSame(retries, [
      [2, 1, 'attempt 1'],
      [3, 2, 'attempt 2'],
    ]);
    t.match(await sup.spawn(flaky, { until: 9 }, { retry: { attempts: 2, backoff: quick } }).outcome, {
      attempts: 2,
      error: { message: 'attempt 2' },
    });
    t.match(sup.health().tasks, { retried: 3, ok: 1, error: 2, queued: 0, running: 0 });
  });

  t.test(`${place}: retry.on may be a function, also for a child`, async (t) => {
    const sup = await start(t, on(place));
    const parent = (ctx, { flaky }) => {
      const retry = { attempts: 9, backoff: { initial: 0 }, on: ({ message }) => message !== 'attempt 3' };
      return Promise.all(
        ['auto', 'thread'].map((isolation) => ctx.spawn(flaky, { until: 9 }, { retry, isolation }).outcome),
      );
    };
    t.match(await sup.run(script, code(parent)), [{ attempts: 3 }, { attempts: 3 }]);
  });

  t.test(`${place}: listeners see the AsyncLocalStorage store of the call's own caller`, async (t) => {
    const sup = await start(t, on(place));
    const storage = new AsyncLocalStorage();
    const seen = [];
    sup.on(
      '*',
      ({ type, metadata }) => type.startsWith('task.') && seen.push(metadata.caller === storage.getStore()),
    );
    const call = (caller) =>
      sup.run(flaky, { until: 2 }, { metadata: { caller }, retry: { attempts: 2, backoff: quick } });
    await Promise.all([1, 2, 3].map((caller) => storage.run(caller, call, caller)));
    t.ok(seen.length >= 12 && seen.every(Boolean));
  });
}

for (const place of WORKERS) {
  t.test(`${place}: crashes and timeouts are retried, unless "on" leaves them out`, async (t) => {
    const sup = await start(t, on(place));
    const retry = { attempts: 2, backoff: quick };
    t.equal(await sup.run(flaky, { until: 2, by: 'exit' }, { retry }), 2);
    t.equal(await sup.run(flaky, { until: 2, by: 'spin' }, { retry, timeout: 500 }), 2);
    t.match(await sup.spawn(exit, 1, { retry: { ...retry, on: ['error', 'timeout'] } }).outcome, {
      attempts: 1,
    });
  });
}

t.test("queued in-process tasks and their retries see their own caller's store", async (t) => {
  const sup = await start(t);
  const storage = new AsyncLocalStorage();
  const read = defineTask({
    name: 'read',
    retry: { attempts: 2, backoff: quick },
    run: (_, { attempt }) => (attempt > 1 ? storage.getStore() : JSON.parse('{')),
  });
  t.strictSame(await Promise.all(['a', 'b', 'c'].map((store) => storage.run(store, () => sup.run(read)))), [
    'a',
    'b',
    'c',
  ]);
});

t.test("a retry waits for the earlier attempt's children to stop", async (t) => {
  const sup = await start(t);
  const order = [];
  sup.on(
    '*',
    ({ type, execution }) =>
      (type === 'worker.exit' || (type === 'task.start' && execution.depth === 0)) && order.push(type),
  );
  const parent = async (ctx, { spin }) => {
    if (ctx.attempt > 1) return;
    for await (const { name } of ctx.spawn(spin, undefined, { isolation: 'thread' }).events())
      if (name) throw new Error('leaving');
  };
  await sup.run(script, code(parent), { retry: { attempts: 2, backoff: { initial: 0 } } });
  t.strictSame(order, ['task.start', 'worker.exit', 'task.start']);
});

t.test('a deadline or a cancel ends a call that is backing off', async (t) => {
  const sup = await start(t, {
    defaults: { isolation: 'inline', retry: { attempts: 5, backoff: { initial: '1h', max: '1h' } } },
  });
  t.match(await sup.spawn(fail, undefined, { deadline: 300 }).outcome, { status: 'timeout', attempts: 1 });
  const handle = sup.spawn(fail);
  await next(sup, 'task.retry');
  handle.cancel();
  t.match(await handle.outcome, { status: 'cancelled', attempts: 1 });
});

t.test('defaults.retry covers top-level calls only', async (t) => {
  const sup = await start(t, { defaults: { retry: { attempts: 3, backoff: quick } } });
  t.match(await sup.spawn(fail).outcome, { attempts: 3 });
  t.match(
    await sup.run(
      script,
      code((ctx, { fail }) => ctx.spawn(fail).outcome),
    ),
    { attempts: 1 },
  );
});

t.test(
  'a breaker opens after its failures, lets one call probe after the cooldown, and closes if that succeeds',
  async (t) => {
    const sup = await start(t);
    const guarded = defineTask({
      name: 'guarded',
      breaker: { failures: 2, period: '1m', cooldown: 500 },
      run: (ok) => ok || JSON.parse('{'),
    });
    const statuses = async (...inputs) =>
      (await sup.collect(inputs.map((ok) => sup.spawn(guarded, ok)))).map(({ status }) => status);
    const cooled = () => until(() => sup.health().breakers[0].state === 'half-open');

    t.strictSame(await statuses(false, true, false), ['error', 'ok', 'error']);
    t.match(sup.health(), { status: 'degraded', breakers: [{ task: 'guarded', state: 'open' }] });
    await t.rejects(sup.run(guarded, true), { code: 'ERR_CIRCUIT_OPEN', cause: { name: 'SyntaxError' } });
    await cooled();
    t.strictSame(await statuses(false, true), ['error', 'rejected']);
    t.strictSame(await statuses(true), ['rejected'], 'a failed probe opens it again');
    await cooled();
    t.strictSame(await statuses(true, true), ['ok', 'rejected']);
    t.strictSame(await statuses(true, true), ['ok', 'ok']);
  },
);

t.test('a parent is retried once its abandoned child has gone with the worker', async (t) => {
  const sup = await start(t);
  const parent = async (ctx, { defineTask }) => {
    if (ctx.attempt > 1) return 'retried';
    await ctx.spawn(defineTask({ name: 'deaf', timeout: 5, grace: 5, run: () => new Promise(() => {}) }))
      .outcome;
    await ctx.receive();
    throw new Error('failed');
  };
  const handle = sup.spawn(script, code(parent), {
    isolation: 'thread',
    retry: { attempts: 2, backoff: { initial: 0 } },
  });
  await until(() => sup.health().abandoned.some(({ name }) => name === 'deaf'));
  handle.send('fail now');
  t.equal(await handle.result, 'retried');
});
