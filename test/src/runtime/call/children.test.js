import { currentContext, defineTask } from 'overtree';
import t from 'tap';
import { fibonacci, relay, runaway } from '../../../fixtures/family.js';
import { code, script, whoAmI } from '../../../fixtures/tasks.js';
import { failure, isAlive, next, on, PLACES, seen, start, until, WORKERS } from '../../../support/index.js';

t.test(
  'a child knows its place in the tree and inherits metadata, from every place to every place',
  async (t) => {
    const sup = await start(t, { pools: { thread: { size: 1 }, process: { size: 1 } } });
    for (const first of PLACES) {
      for (const second of [...PLACES, 'auto']) {
        const handle = sup.spawn(
          relay,
          { places: [second, first], leaf: 'whoAmI' },
          { isolation: first, metadata: { tenant: 7n } },
        );
        const { execution, metadata } = await handle.result;
        const starts = [];
        for await (const event of handle.events())
          if (event.type === 'task.start') starts.push(event.execution);
        t.strictSame(starts[0], {
          id: handle.id,
          name: 'relay',
          parentId: undefined,
          chain: ['relay'],
          depth: 0,
        });
        t.strictSame([starts[1].parentId, starts[2]], [handle.id, execution]);
        t.strictSame(execution, {
          id: execution.id,
          name: 'whoAmI',
          parentId: starts[1].id,
          chain: ['relay', 'relay', 'whoAmI'],
          depth: 2,
        });
        t.strictSame(metadata, { tenant: 7n }, `${first} → ${second} → ${first}`);
      }
    }
  },
);

for (const place of PLACES) {
  t.test(`${place}: a top-level task sees the id that its handle has`, async (t) => {
    const sup = await start(t, on(place));
    const handle = sup.spawn(whoAmI);
    const execution = { id: handle.id, name: 'whoAmI', parentId: undefined, chain: ['whoAmI'], depth: 0 };
    t.strictSame(await handle.result, { execution, metadata: {}, attempt: 1 });
  });

  t.test(
    `${place}: a parent's handle hears its descendants, and can send to and cancel its child`,
    async (t) => {
      const sup = await start(t);
      const parent = async (ctx, { gate, script, code }) => {
        const child = ctx.spawn(
          script,
          code((ctx, { gate }) => ctx.run(gate, 0, { isolation: 'thread' })),
          { metadata: { b: 2 } },
        );
        const sibling = ctx.spawn(gate, 0, { isolation: 'thread' });
        sibling.send('hello');
        const heard = [];
        for await (const { type, name, execution, metadata } of child.events()) {
          if (name === 'waiting') (heard.push(execution.chain, metadata), child.cancel('enough'));
          if (type === 'task.end') heard.push(execution.name);
        }
        return [heard, (await child.outcome).error.cause, await sibling.result];
      };
      const result = await sup.run(script, code(parent), { isolation: place, metadata: { a: 1 } });
      t.strictSame(result, [
        [['script', 'script', 'gate'], { a: 1, b: 2 }, 'gate', 'script'],
        'enough',
        'hello',
      ]);
    },
  );

  t.test(
    `${place}: a child's timeout is the parent's error, and a parent's success cancels its children`,
    async (t) => {
      const sup = await start(t);
      const impatient = code((ctx, { gate }) => ctx.run(gate, 0, { timeout: 20 }));
      t.match(await sup.spawn(script, impatient, { isolation: place }).outcome, {
        status: 'error',
        error: { code: 'ERR_TASK_TIMEOUT' },
      });

      const ended = [];
      sup.on('task.end', ({ execution, outcome }) => ended.push(`${execution.name} ${outcome.status}`));
      const careless = (ctx, { gate }) => {
        ctx.run(gate);
        ctx.run(gate, 0, { isolation: 'thread' });
      };
      await sup.run(script, code(careless), { isolation: place });
      t.strictSame(ended, ['gate cancelled', 'gate cancelled', 'script ok']);
      await sup.stop();
      t.strictSame(sup.health().abandoned, []);
    },
  );

  t.test(
    `${place}: a child without a module runs beside its parent and shares references with it`,
    async (t) => {
      const sup = await start(t, on(place));
      const parent = async (ctx, { defineTask, currentContext }) => {
        const value = { method() {} };
        const nested = defineTask({
          name: 'nested',
          setup: () => 5,
          run: async (given) => [given, currentContext().execution.depth, currentContext().resource],
        });
        const [same, ...rest] = await ctx.run(nested, value);
        const refused = await ctx.run(nested, 0, { isolation: 'thread' }).catch(({ code }) => code);
        return [same === value, ...rest, refused, currentContext() === ctx];
      };
      t.strictSame(await sup.run(script, code(parent)), [true, 1, 5, 'ERR_INVALID_OPTION', true]);
    },
  );
}

for (const place of WORKERS) {
  t.test(`${place}: nesting cannot deadlock a pool of size 1`, async (t) => {
    const sup = await start(t, on(place));
    t.strictSame(await Promise.all([sup.run(fibonacci, 5), sup.run(fibonacci, 4)]), [5, 3]);
  });

  t.test(`${place}: a worker reaches the host's objects through an in-process child`, async (t) => {
    const sup = await start(t, { children: [{ id: 'db', start: () => ({ query: () => 'rows' }) }] });
    const parent = (ctx, { script, code }) =>
      ctx.run(
        script,
        code((ctx) => ctx.get('db').query()),
        { isolation: 'inline' },
      );
    t.equal(await sup.run(script, code(parent), { isolation: place }), 'rows');
    await t.rejects(
      sup.run(
        script,
        code((ctx) => ctx.get('db')),
        { isolation: place },
      ),
      { code: 'ERR_INVALID_OPTION', message: /isolation: 'inline'/ },
    );
  });

  t.test(`${place}: a child that spins in its parent's worker goes with the parent's timeout`, async (t) => {
    const sup = await start(t, { pools: on(place).pools });
    const handle = sup.spawn(
      script,
      code((ctx, { spin }) => ctx.run(spin)),
      { isolation: place },
    );
    await seen(handle, 'spinning');
    handle.cancel();
    t.match(await next(sup, 'worker.exit'), { reason: 'killed' });
    t.has(sup.health(), { status: 'ok', tasks: { running: 0, cancelled: 2 } });
  });
}

t.test('a cancel, a timeout and a crash each reach the last descendant', async (t) => {
  const sup = await start(t);
  const ends = {
    cancelled: (handle) => handle.cancel(),
    timeout() {},
    crashed: (handle) =>
      process.kill(
        sup.health().pools[1].workers.find(({ tasks }) => tasks[0]?.id === handle.id).pid,
        'SIGKILL',
      ),
  };
  for (const [status, end] of Object.entries(ends)) {
    const options = { isolation: 'process', timeout: status === 'timeout' ? '5s' : '1m' };
    const handle = sup.spawn(relay, { places: ['inline', 'thread', 'process'], leaf: 'spin' }, options);
    const { data } = await seen(handle, 'spinning');
    end(handle);
    t.match(await handle.outcome, { status });
    t.equal(sup.health().tasks.running, 0);
    await until(() => !isAlive(data.pid));
  }
});

t.test('limits stop runaway recursion and runaway fan-out, and say which to raise', async (t) => {
  const sup = await start(t, { limits: { maxDepth: 3, maxDescendants: 5 } });
  const deep = await failure(sup.run(runaway));
  t.match(deep, {
    code: 'ERR_LIMIT',
    message: /runaway → runaway → runaway → runaway → runaway nests deeper than 3.*limits.maxDepth/,
  });
  const wide = async (ctx, { echo }) => {
    const burst = await ctx.collect(Array.from({ length: 6 }, () => ctx.spawn(echo, 1)));
    return [burst.map(({ status }) => status), burst[5].error.message, await ctx.run(echo, 'room again')];
  };
  t.match(await sup.run(script, code(wide)), [
    [...Array(5).fill('ok'), 'rejected'],
    /limits.maxDescendants/,
    'room again',
  ]);
});

t.test('currentContext() ends with the attempt, and sup.run() inside a task is top-level', async (t) => {
  const sup = await start(t);
  let later;
  const outer = defineTask({
    name: 'outer',
    run() {
      later = sup.done.then(currentContext);
      return sup.run(whoAmI);
    },
  });
  t.equal(currentContext(), undefined);
  t.match(await sup.run(outer), { execution: { depth: 0 } });
  await sup.stop();
  t.equal(await later, undefined);
});
