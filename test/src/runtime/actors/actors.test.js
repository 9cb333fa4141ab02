import { setImmediate as nextTurn } from 'node:timers/promises';
import { transfer } from 'overtree';
import t from 'tap';
import * as actors from '../../../fixtures/actors.js';
import { busy, code, script } from '../../../fixtures/tasks.js';
import { failure, memoryLogger, PLACES, start, WORKERS } from '../../../support/index.js';

async function withCounter(t, actor, spec = {}, options = {}) {
  const sup = await start(t, {
    children: [{ id: 'counter', actor, args: { start: 10 }, ...spec }],
    ...options,
  });
  return { sup, counter: sup.actor('counter') };
}

const exited = (exitCode) => ({ code: 'ERR_WORKER_CRASH', reason: 'exit', exitCode });

const settled = async (calls) =>
  (await Promise.allSettled(calls)).map(({ value, reason }) => reason?.code ?? value);

for (const place of WORKERS) {
  t.test(`${place}: calls run one at a time, in order, on a worker of the actor's own`, async (t) => {
    const { counter } = await withCounter(t, actors[place]);
    t.strictSame(
      await Promise.all([counter.add(1), counter.overlap(), counter.overlap(), counter.add(2)]),
      [11, 1, 1, 13],
    );
    const { pid, threadId } = await counter.where();
    t.strictSame([pid !== process.pid, threadId !== 0], [place === 'process', place === 'thread']);
    t.strictSame(await counter.echo(new Map([[1n, Buffer.from('x')]])), new Map([[1n, Buffer.from('x')]]));
    t.equal(await counter.delegate(2, 3), 5);
  });

  t.test(`${place}: an error goes to the caller intact, and the actor lives`, async (t) => {
    const { counter } = await withCounter(t, actors[place]);
    await counter.add(1);
    const error = await failure(counter.fail());
    t.ok(error instanceof RangeError);
    t.match(error, { code: 'E_FAR', limit: 7, cause: { message: 'root' }, stack: /actors\.js/ });
    await t.rejects(counter.uncloneable(), { code: 'ERR_NOT_CLONEABLE', path: 'result.rows[0]' });
    await t.rejects(counter.echo({ f() {} }), { code: 'ERR_NOT_CLONEABLE', path: 'arguments[0].f' });
    await t.rejects(counter.ad(1), {
      code: 'ERR_INVALID_OPTION',
      message: /no method "ad". Did you mean "add"/,
    });
    t.equal(await counter.add(1), 12);
  });

  t.test(
    `${place}: when the worker dies the running call rejects, and those that wait go to the successor`,
    async (t) => {
      const { sup, counter } = await withCounter(t, actors[place]);
      t.strictSame(await settled([counter.add(5), counter.exit(), counter.add(1), counter.add(1)]), [
        15,
        'ERR_WORKER_CRASH',
        11,
        12,
      ]);
      t.match(sup.whichChildren(), [{ kind: 'actor', state: 'running', restarts: 1 }]);
    },
  );
}

t.test('with no successor to come, waiting calls reject', async (t) => {
  for (const [spec, options] of [[{ restart: 'temporary' }], [{}, { intensity: 0 }]]) {
    const { sup, counter } = await withCounter(t, actors.thread, spec, options);
    sup.done.catch(() => {});
    t.strictSame(await settled([counter.exit(), counter.add(1)]), ['ERR_WORKER_CRASH', 'ERR_NOT_RUNNING']);
  }
});

t.test('waiting calls outlast a backoff, and the restart of the supervisor above', async (t) => {
  const leaf = { id: 'counter', actor: actors.thread };
  const sup = await start(t, {
    children: [{ id: 'shard', intensity: 0, backoff: { initial: 20 }, children: [leaf] }],
  });
  const counter = sup.actor('shard/counter');
  t.strictSame(await settled([counter.exit(), counter.add(1)]), ['ERR_WORKER_CRASH', 1]);
});

t.test('a call past the timeout rejects, and the actor is killed and restarted', async (t) => {
  const { sup, counter } = await withCounter(t, actors.hasty);
  const [spun, after] = await Promise.allSettled([counter.spin(), counter.add(1)]);
  t.match([spun.reason, after.value], [{ code: 'ERR_TASK_TIMEOUT', message: /"counter.spin"/ }, 11]);
  t.equal(sup.whichChildren()[0].restarts, 1);
});

t.test('an actor in a process keeps to memoryMb', async (t) => {
  const { counter } = await withCounter(t, actors.process);
  await t.rejects(counter.hog(), { code: 'ERR_WORKER_CRASH', reason: 'memory' });
  t.equal(await counter.add(1), 11);
});

t.test('the mailbox is bounded', async (t) => {
  const { counter } = await withCounter(t, actors.cramped);
  t.strictSame(await settled([1, 1, 1, 1].map((n) => counter.add(n))), [11, 12, 13, 'ERR_QUEUE_FULL']);
});

t.test('arguments are as they were at the call, and can be transferred', async (t) => {
  const { counter } = await withCounter(t, actors.thread);
  const [box, bytes] = [{ n: 1 }, new Uint8Array([1, 2])];
  const calls = [counter.overlap(), counter.echo(box), counter.echo(transfer(bytes, [bytes.buffer]))];
  box.n = 2;
  t.strictSame([await Promise.all(calls), bytes.length], [[1, { n: 1 }, new Uint8Array([1, 2])], 0]);
});

t.test(
  'terminating an actor lets its running call finish and disposes of it; the proxy works again after a restart',
  async (t) => {
    const logger = memoryLogger();
    const { sup, counter } = await withCounter(t, actors.thread, {}, { logger });
    const running = counter.overlap();
    await sup.terminateChild('counter');
    t.equal(await running, 1);
    t.match(
      logger.lines.find(({ message }) => message === 'disposed'),
      { count: 10 },
    );
    await t.rejects(counter.add(1), { code: 'ERR_NOT_RUNNING' });
    await sup.restartChild('counter');
    t.equal(await counter.add(1), 11);
    await t.rejects(sup.actor('nobody').add(1), { code: 'ERR_CHILD_NOT_FOUND' });
  },
);

t.test('an actor that spins is killed at its shutdown, and with 0 gets no clean-up', async (t) => {
  const logger = memoryLogger();
  const { sup, counter } = await withCounter(t, actors.thread, { shutdown: 50 }, { logger });
  const calls = settled([counter.spin(), counter.add(1)]);
  await sup.terminateChild('counter');
  t.strictSame(await calls, ['ERR_NOT_RUNNING', 'ERR_NOT_RUNNING']);
  await sup.startChild({ id: 'brutal', actor: actors.thread, shutdown: 0 });
  await sup.terminateChild('brutal');
  t.notOk(logger.lines.some(({ message }) => message === 'disposed'));
  t.strictSame(
    sup.health().pools.map(({ name }) => name),
    ['thread', 'process'],
  );
});

t.test('a create that throws fails the start', async (t) => {
  await t.rejects(withCounter(t, actors.thread, { args: { broken: true } }), {
    code: 'ERR_CHILD_START',
    cause: { message: 'cannot create' },
  });
});

t.test('tasks in every place can call an actor, and a service can while it starts', async (t) => {
  const sup = await start(t, {
    children: [
      { id: 'counter', actor: actors.thread },
      { id: 'seed', start: (ctx) => ctx.actor('counter').add(100) },
    ],
  });
  for (const isolation of PLACES)
    await sup.run(
      script,
      code((ctx) => ctx.actor('counter').add(1)),
      { isolation },
    );
  await t.rejects(
    sup.run(
      script,
      code((ctx) => ctx.actor('counter').fail()),
      { isolation: 'process' },
    ),
    { code: 'E_FAR' },
  );
  t.equal(await sup.actor('counter').add(0), 103);
});

t.test('a starting service does not wait for a restart that its own start holds up', async (t) => {
  const seed = (ctx) => settled([ctx.actor('counter').exit(), ctx.actor('counter').add(1)]);
  const sup = await start(t, {
    children: [
      { id: 'counter', actor: actors.thread },
      { id: 'seed', start: seed },
    ],
  });
  t.strictSame(sup.get('seed'), ['ERR_WORKER_CRASH', 'ERR_NOT_RUNNING']);
});

t.test("nor does an actor's create, or a task that a starting service runs", async (t) => {
  const counter = { id: 'counter', actor: actors.thread, backoff: { initial: '1h', max: '1h' } };
  const sup = await start(t, { children: [counter, { id: 'dependent', actor: actors.dependent }] });
  await t.rejects(sup.actor('counter').exit(), exited(3));
  await t.rejects(sup.actor('dependent').exit(), exited(1));
  t.equal(await sup.actor('dependent').count(), 'ERR_NOT_RUNNING');
  const seed = (ctx) =>
    ctx.run(
      script,
      code((ctx) => ctx.actor('counter').add(1)),
      { isolation: 'thread' },
    );
  await t.rejects(sup.startChild({ id: 'seed', start: seed }), { cause: { code: 'ERR_NOT_RUNNING' } });
});

t.test('a blocked host does not time out a call that was answered in time', async (t) => {
  const { sup, counter } = await withCounter(t, actors.hasty);
  for (const pause of [() => {}, nextTurn]) {
    const call = counter.overlap();
    await pause();
    busy(1000);
    t.equal(await call, 1);
  }
  t.equal(sup.whichChildren()[0].restarts, 0);
});

t.test('a waiting call is withdrawn if the task that made it fails, but not if it succeeds', async (t) => {
  // The actor stays down for as long as the sibling before it takes to start again.
  let opened = Promise.resolve();
  let reopen;
  const sup = await start(t, {
    strategy: 'one_for_all',
    children: [
      { id: 'door', start: () => opened },
      { id: 'counter', actor: actors.thread, args: { start: 10 } },
    ],
  });
  const counter = sup.actor('counter');
  opened = new Promise((resolve) => (reopen = resolve));
  await t.rejects(counter.exit(), exited(3));
  const leave = (ctx, _, fails) => (ctx.actor('counter').add(fails ? 100 : 1), fails && JSON.parse('{'));
  await sup.collect([true, false].map((fails) => sup.spawn(script, code(leave, fails))));
  reopen();
  t.equal(await counter.add(0), 11);
});
