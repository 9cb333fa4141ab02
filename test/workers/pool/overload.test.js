import t from 'tap';
import { isTooLate } from '#dist/workers/pool/shedding.js';
import { RunTimes } from '#dist/workers/pool/worker/measures/run-times.js';
import { now } from '#dist/supervisor/base/clock.js';
import { thread as counter } from '../../fixtures/actors.js';
import { add, busy, code, echo, fail, gate, nap, script } from '../../fixtures/tasks.js';
import { failure, memoryLogger, next, on, seen, start, until, WORKERS } from '../../support/index.js';

const megabyte = () => Buffer.alloc(2 ** 20);
const queuedMb = (sup) => Math.round(sup.health().pools[0].queuedMb);

t.test(
  'while others wait, a call that has less time left than its task takes is shed unstarted',
  async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, { ...on('thread'), logger });
    await Promise.all([1, 2, 3, 4].map(() => sup.run(nap, 400)));
    sup.spawn(nap, 400);
    const [doomed, also, ample] = [790, 790, '1h'].map((deadline) => sup.spawn(nap, 1, { deadline }));
    t.match(await doomed.outcome, {
      status: 'timeout',
      attempts: 0,
      error: {
        code: 'ERR_TASK_TIMEOUT',
        deadline: 790,
        shed: true,
        message: /was not started: it usually runs for \d{3} ms/,
      },
    });
    t.match(await sup.collect([also, ample]), [{ status: 'timeout' }, { status: 'ok' }]);
    t.strictSame(
      logger.lines.filter(({ event }) => event === 'task.end').map(({ level }) => level),
      ['warn', 'debug'],
    );
  },
);

t.test('one cold start is not taken for the rule', async (t) => {
  const sup = await start(t, on('thread'));
  await sup.run(add, [1, 2]);
  const calls = [2000, 1, 1].map((ms) => sup.run(nap, ms, { deadline: 3900 }));
  t.strictSame(await Promise.all(calls), ['rested', 'rested', 'rested']);
});

t.test('even in overload, a call that has a free worker and nobody behind it gets its chance', async (t) => {
  const sup = await start(t, on('thread', { size: 2, min: 2 }));
  await sup.run(nap, 1500);
  await sup.spawn(nap, 1000, { deadline: 100 }).outcome;
  await until(() => sup.health().pools[0].workers.every(({ state }) => state === 'idle'));
  t.strictSame(await Promise.all([1, 2].map(() => sup.run(nap, 1, { deadline: 1400 }))), [
    'rested',
    'rested',
  ]);
});

t.test('in overload, a call that the queue is too long for keeps no input, and is shed', async (t) => {
  const sup = await start(t, on('thread'));
  const slowly = (ms, data) => code((_, { sleep }, { ms }) => sleep(ms), { ms, data });
  await sup.run(script, slowly(1000));
  const running = sup.spawn(gate);
  await seen(running, 'waiting');
  await sup.spawn(script, slowly(0), { deadline: 1 }).outcome;

  const spawn = (options) => sup.spawn(script, slowly(0, megabyte()), { deadline: '10s', ...options });
  const calls = Array.from({ length: 30 }, () => spawn());
  const kept = queuedMb(sup);
  t.ok(kept >= 2 && kept <= 10, `${kept} are kept`);
  t.equal(calls.at(-1).status, 'queued', 'a caller that tries again at once must not spin');
  const urgent = spawn({ priority: 1 });
  for (const { outcome } of calls.slice(kept)) t.match(await outcome, { attempts: 0, error: { shed: true } });
  running.send('go');
  t.ok((await sup.collect([urgent, ...calls.slice(0, kept)])).every(({ status }) => status === 'ok'));
  t.equal((await spawn().outcome).status, 'ok');
});

t.test('a margin is asked for only while calls miss their deadlines', async (t) => {
  const seconds = (...all) => all.reduce((times, each) => (times.add(each * 1000), times), new RunTimes());
  const late = (times, left, deadline) =>
    isTooLate({ dueAt: now() + left * 1000, submittedAt: now() + (left - deadline) * 1000 }, times);
  const steady = seconds(100, 100, 100, 100);
  t.strictSame(
    [late(steady, 99, 1000), late(steady, 101, 1000), late(new RunTimes(), 1, 1000)],
    [true, false, false],
  );
  t.notOk(late(seconds(100, 100, 1, 100), 10, 1000), 'one quick run shows that this one may be quick too');
  t.notOk(late(steady, 90, 90), 'one that never had that long may have a smaller input');
  steady.missed();
  t.ok(late(steady, 90, 90));
  t.strictSame([late(steady, 149, 1000), late(steady, 151, 1000)], [true, false]);
  t.notOk(late(steady, 119, 120), 'one that has hardly waited needs none');

  const slowing = seconds(100, 100, 100, 100);
  for (let call = 0; call < 8; call++) slowing.missed(now() - 200_000);
  t.ok(late(slowing, 250, 1000), 'calls that were cut short count for as long as they ran');
});

t.test('a full queue refuses new work, and not the children of what it has admitted', async (t) => {
  const sup = await start(t, on('thread', { maxQueue: 1, maxQueueMb: 4 }));
  const body = async (ctx, { echo }) => {
    ctx.emit('waiting');
    await ctx.receive();
    const children = Array.from({ length: 3 }, () =>
      ctx.run(echo, Buffer.alloc(2 ** 20), { isolation: 'thread' }),
    );
    return (await Promise.all(children)).length;
  };
  const parent = sup.spawn(script, code(body));
  await seen(parent, 'waiting');
  const waiting = sup.spawn(echo, Buffer.alloc(3.9 * 2 ** 20));
  t.match(await failure(sup.run(add, [1, 2])), { code: 'ERR_QUEUE_FULL' });
  parent.send('go');
  t.equal(await parent.result, 3);
  t.equal((await waiting.outcome).status, 'ok');
});

t.test('the inputs of calls that wait for a retry count towards maxQueueMb', async (t) => {
  const sup = await start(t, on('thread', { maxQueueMb: 2.5 }));
  const retry = { attempts: 2, backoff: { initial: '1h', max: '1h' } };
  const calls = [];
  for (let call = 0; call < 2; call++) {
    calls.push(
      sup.spawn(
        script,
        code(() => JSON.parse('{'), megabyte()),
        { retry },
      ),
    );
    await next(sup, 'task.retry');
  }
  const running = sup.spawn(gate);
  t.match(await failure(sup.run(fail, megabyte())), { code: 'ERR_QUEUE_FULL', limit: 'maxQueueMb' });
  t.equal(queuedMb(sup), 2);
  for (const call of [...calls, running]) call.cancel();
  t.equal(queuedMb(sup), 0);
});

t.test('and a free worker is no way round that', async (t) => {
  const sup = await start(t, on('thread', { maxQueueMb: 2.5 }));
  const retry = { attempts: 2, backoff: { initial: '1h', max: '1h' } };
  const calls = [];
  do
    calls.push(
      sup.spawn(
        script,
        code(() => JSON.parse('{'), megabyte()),
        { retry },
      ),
    );
  while (calls.at(-1).status !== 'rejected' && calls.length < 9 && (await next(sup, 'task.retry')));
  t.equal(calls.length, 4);
  for (const call of calls) call.cancel();
});

t.test("unread messages, and an actor's waiting calls, are bounded in bytes", async (t) => {
  const sup = await start(t, {
    ...on('thread', { maxQueueMb: 1.25 }),
    children: [{ id: 'counter', actor: counter }],
  });
  const call = sup.spawn(nap, 1e6);
  call.send(megabyte());
  t.throws(() => call.send(megabyte()), { code: 'ERR_QUEUE_FULL', limit: 'maxQueueMb' });
  call.cancel();

  const echoes = () => Promise.allSettled([1, 2, 3].map(() => sup.actor('counter').echo(megabyte())));
  const refusedLast = [
    { status: 'fulfilled' },
    { status: 'fulfilled' },
    { reason: { limit: 'maxQueueMb', path: 'counter' } },
  ];
  t.match(await echoes(), refusedLast);
  t.match(await echoes(), refusedLast);
});

for (const isolation of WORKERS) {
  t.test(
    `${isolation}: a slow logger gets every line, in order, while the host's timers keep their turn`,
    async (t) => {
      const lines = [];
      let [turn, inOneTurn, most] = [undefined, 0, 0];
      const info = (_, line) => {
        busy(2);
        lines.push(Number(line));
        turn ??= setImmediate(() => ([turn, inOneTurn] = [undefined, 0]));
        most = Math.max(most, ++inOneTurn);
      };
      const sup = await start(t, { ...on(isolation), logger: { ...memoryLogger(), info } });
      const body = (ctx) => {
        for (let line = 0; line < 300; line++) ctx.log.info(`${line}`);
      };
      await sup.run(script, code(body));
      t.strictSame(lines, [...Array(300).keys()]);
      t.ok(most <= 40, `${most} lines in one turn`);
    },
  );

  t.test(
    `${isolation}: a task that ended in time is not late because its events are still being heard`,
    async (t) => {
      const sup = await start(t, on(isolation));
      const body = (ctx, _, count) => {
        for (let event = 0; event < count; event++) ctx.emit('row');
      };
      await sup.run(script, code(body, 1));
      sup.on('task.event', () => busy(20));
      const call = sup.spawn(script, code(body, 100), { timeout: '1s' });
      // The worker writes them all before the host can tell it to wait.
      setImmediate(busy, 300);
      t.match(await call.outcome, { status: 'ok' });
    },
  );

  t.test(
    `${isolation}: nor does it crash with the task behind it, while its result waits to be heard`,
    async (t) => {
      const sup = await start(t, on(isolation));
      const body = (ctx, _, { count, spins }) => {
        for (let event = 0; event < count; event++) ctx.emit('row');
        while (spins);
      };
      await Promise.all(Array.from({ length: 300 }, () => sup.run(script, code(body, { count: 0 }))));
      sup.on('task.event', () => busy(20));
      const talker = sup.spawn(script, code(body, { count: 100 }));
      sup.spawn(script, code(body, { count: 0, spins: true }), { deadline: 400, grace: 0 });
      setImmediate(busy, 300);
      t.match(await talker.outcome, { status: 'ok' });
    },
  );

  t.test(`${isolation}: a shared worker that the host makes wait is not taken for deaf`, async (t) => {
    const sup = await start(t, on(isolation, { concurrency: 2 }));
    const stopped = sup.spawn(nap, 1e6, { grace: 0 });
    await seen(stopped, 'task.start');
    sup.on('task.event', () => (busy(10), stopped.cancel()));
    const body = (ctx, { busy }) => {
      for (let event = 0; event < 200; event++) (ctx.emit('row'), busy(0.5));
    };
    t.match(await sup.spawn(script, code(body)).outcome, { status: 'ok' });
  });

  t.test(`${isolation}: a loop that spawns or asks without yielding is refused in its worker`, async (t) => {
    const sup = await start(t, { ...on(isolation), limits: { maxDescendants: 50 } });
    const spawning = (ctx, { echo }) =>
      Array.from({ length: 60 }, () => ctx.spawn(echo).status).filter((status) => status === 'rejected')
        .length;
    t.equal(await sup.run(script, code(spawning)), 10);
    if (isolation === 'process') return;
    const asking = (ctx) => Promise.race(Array.from({ length: 100_001 }, () => ctx.receive()));
    t.match(await failure(sup.run(script, code(asking))), {
      code: 'ERR_QUEUE_FULL',
      message: /100000 answers/,
    });
  });
}

t.test('a loop that prints without yielding does not grow its worker', async (t) => {
  const sup = await start(t, on('thread'));
  const body = () => {
    let [ticks, calls] = [0, 0];
    const { nextTick } = process;
    process.nextTick = (...args) => (ticks++, nextTick(...args));
    const written = () => calls++;
    for (let line = 0; line < 1000; line++) process.stdout.write('', written);
    process.nextTick = nextTick;
    return new Promise((resolve) => setImmediate(() => resolve({ ticks, calls })));
  };
  t.strictSame(await sup.run(script, code(body)), { ticks: 1, calls: 1000 });
});

t.test("children's events that their parent's worker does not read are bounded in bytes", async (t) => {
  const sup = await start(t, on('thread'));
  const flag = new Int32Array(new SharedArrayBuffer(4));
  const body = async (ctx, { script, code }, flag) => {
    const emitting = (ctx) => {
      for (let event = 0; event < 100; event++) ctx.emit('frame', Buffer.alloc(2 ** 20));
    };
    const child = ctx.spawn(script, code(emitting), { isolation: 'thread' });
    Atomics.wait(flag, 0, 0);
    await child.result;
    return child.droppedEvents;
  };
  const parent = sup.run(script, code(body, flag));
  await until(() => sup.health().tasks.ok === 1);
  Atomics.store(flag, 0, 1);
  Atomics.notify(flag, 0);
  t.ok((await parent) >= 36);
});
