import { defineTask } from 'overtree';
import sinon from 'sinon';
import t from 'tap';
import { codesOf, limitOf, manual, times } from '../../../../fixtures/keys/support.js';
import { startedAt, visit, withOptions } from '../../../../fixtures/keys/tasks.js';
import { settle } from '../../../../support/clock.js';
import { failure, next, on, seen, start, until } from '../../../../support/index.js';

const NOTHING = { admitted: 0, queued: 0, keys: 0 };
const ONE = { concurrency: 1 };
const DOWN = new Error('down');

const sup = await start(t, on('thread'));
const spawnAll = (task, ids, options) => ids.split(' ').map((id) => sup.spawn(task, id, options));

/** Only timers and `Date` are faked, so that the tests' own waits go on. */
function fakeTime(t) {
  const clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'], now: Date.now() });
  t.teardown(() => clock.restore());
  return async (ms) => (clock.tick(ms), settle());
}

t.test('a call starts only when both its task and its key have room', async (t) => {
  const { task, end, startedBy } = manual({ limit: { concurrency: 3 }, perKey: { concurrency: 2 } });
  const calls = spawnAll(task, 'a1 a2 a3 b1 b2');
  t.strictSame((await startedBy(3)).sort(), ['a1', 'a2', 'b1']);
  t.strictSame([calls[2].status, limitOf(sup, task)], ['queued', { admitted: 3, queued: 2, keys: 2 }]);
  await end('b1');
  t.strictSame((await startedBy(4)).slice(3), ['b2'], 'a full key holds up no other');
  for (const id of ['a1', 'a2', 'a3', 'b2']) await end(id);
  t.strictSame(limitOf(sup, task), NOTHING);
});

t.test('the call option overrides the key, a number is its digits, and no key is one key', async (t) => {
  const { task, end, startedBy } = manual({ key: (id) => (id[0] === 'n' ? undefined : id[0]), perKey: ONE });
  spawnAll(task, '71 n1 n2');
  sup.spawn(task, 'x1', { key: 7 });
  sup.spawn(task, '72', { key: '' });
  t.strictSame(await startedBy(3), ['71', 'n1', '72']);
  for (const id of ['71', 'n1', '72', 'n2', 'x1']) await end(id);
});

t.test('a deadline, a signal and a cancel each end a call that is held back', async (t) => {
  const { task, end, startedBy } = manual({ limit: ONE });
  const controller = new AbortController();
  sup.spawn(task, 'a1');
  const held = [{ deadline: 1 }, { signal: controller.signal }, {}].map((each) =>
    sup.spawn(task, 'b1', each),
  );
  sup.spawn(task, 'b2');
  controller.abort();
  held[2].cancel();
  t.has(
    await sup.collect(held),
    ['timeout', 'cancelled', 'cancelled'].map((status) => ({ status, attempts: 0 })),
  );
  await end('a1');
  await end('b2');
  t.strictSame([await startedBy(2), limitOf(sup, task)], [['a1', 'b2'], NOTHING]);
});

t.test('held-back calls take no worker, and count in health and in the limits of their pool', async (t) => {
  const sup = await start(t, on('thread', { size: 2, maxQueue: 3, maxQueueMb: 1 }));
  const task = withOptions(visit, { limit: ONE });
  const ahead = sup.spawn(task, { wait: true });
  await seen(ahead, 'waiting');
  const large = times(2, () => sup.spawn(task, { bytes: Buffer.alloc(600_000) }));
  const small = times(3, () => sup.spawn(task));
  const { tasks, pools } = sup.health();
  const pool = pools.find(({ name }) => name === 'thread');
  t.has([tasks, pool.queued, pool.workers.length], [{ running: 1, queued: 3 }, 3, 1]);
  t.ok(pool.queuedMb > 0.5);
  t.ok(await sup.run(withOptions(visit)), 'a free worker still takes another task');
  ahead.send('go');
  const outcomes = await sup.collect([...large, ...small]);
  t.strictSame(codesOf(outcomes), ['ok', 'ERR_QUEUE_FULL', 'ok', 'ok', 'ERR_QUEUE_FULL']);
  t.has(
    sup.health().pools.find(({ name }) => name === 'thread'),
    { queued: 0, queuedMb: 0 },
  );
});

t.test('a drain waits for held-back calls, and cancels those that outlast it', async (t) => {
  for (const [period, timeout, last] of [
    [30, '60s', 'ok'],
    ['1h', 100, 'cancelled'],
  ]) {
    const sup = await start(t);
    const task = defineTask({ name: 'paced', limit: { rate: { limit: 1, period } }, run() {} });
    await sup.run(task);
    const calls = times(2, () => sup.spawn(task));
    await sup.stop({ timeout });
    t.has(await sup.collect(calls), [{ status: last }, { status: last }]);
  }
});

t.test('a place is kept through the grace, and while the code is abandoned', async (t) => {
  for (const option of ['limit', 'perKey']) {
    const { task, end, startedBy } = manual({ [option]: ONE });
    const [graced, abandoned] = [sup.spawn(task, 'a1', { grace: '1h' }), sup.spawn(task, 'a2', { grace: 1 })];
    sup.spawn(task, 'a3');
    await startedBy(1);
    graced.cancel();
    t.strictSame(await startedBy(1), ['a1']);
    await end('a1');
    await startedBy(2);
    abandoned.cancel();
    await until(() => sup.health().abandoned.length === 1);
    t.strictSame(await startedBy(2), ['a1', 'a2']);
    await end('a2');
    await end('a3');
    t.strictSame(limitOf(sup, task), NOTHING);
  }
});

t.test("through its backoff a call keeps its key's place, and gives up its task's", async (t) => {
  const tick = fakeTime(t);
  const retry = { attempts: 2, backoff: { initial: '1h', max: '1h', jitter: 0 } };
  const { task, end, startedBy } = manual({ limit: ONE, perKey: ONE, retry });
  spawnAll(task, 'a1 a2 b1');
  await end('a1', DOWN);
  await end('b1');
  t.strictSame(await startedBy(2), ['a1', 'b1']);
  await tick(3_600_000);
  await end('a1');
  await end('a2');
  t.strictSame(await startedBy(4), ['a1', 'b1', 'a1', 'a2']);
});

t.test('a rate is a sliding window over attempts, which fake timers drive', async (t) => {
  const tick = fakeTime(t);
  const { task, end, startedBy } = manual({
    limit: { rate: '2/h' },
    retry: { attempts: 2, backoff: { initial: 0 } },
  });
  sup.spawn(task, 'a1');
  await startedBy(1);
  await tick(1_800_000);
  await end('a1', DOWN);
  await end('a1');
  spawnAll(task, 'a2 a3');
  await tick(1_000_000);
  t.strictSame(await startedBy(2), ['a1', 'a1']);
  await tick(800_000);
  t.strictSame((await startedBy(3)).slice(2), ['a2']);
  await tick(1_800_000);
  await end('a2');
  await end('a3');
  t.strictSame(limitOf(sup, task), NOTHING);
});

t.test("a key's rate holds up no other key, and its state goes a period after its last start", async (t) => {
  const tick = fakeTime(t);
  const { task, end, startedBy } = manual({ perKey: { rate: '1/h' } });
  spawnAll(task, 'a1 b1');
  await end('a1');
  await end('b1');
  spawnAll(task, 'a2 c1');
  await end('c1');
  t.strictSame([await startedBy(3), limitOf(sup, task).keys], [['a1', 'b1', 'c1'], 3]);
  await tick(3_600_000);
  await end('a2');
  t.equal(limitOf(sup, task).keys, 1);
  await tick(3_600_000);
  t.strictSame(limitOf(sup, task), NOTHING);
});

t.test('a call that is cancelled before it reaches a worker uses none of the rate', async (t) => {
  const task = withOptions(visit, { limit: { rate: '1/h' }, perKey: { rate: '1/h' } });
  sup.spawn(task).cancel();
  t.ok(await sup.run(task));
});

t.test('calls that a blocked pool has held up do not start in a burst above the rate', async (t) => {
  const blocker = sup.spawn(withOptions(visit), { wait: true });
  await seen(blocker, 'waiting');
  const task = withOptions(startedAt, { limit: { rate: { limit: 2, period: 40 } } });
  const calls = times(6, () => sup.run(task));
  await sup.spawn(task, undefined, { deadline: 150 }).outcome;
  const freedAt = startedAt();
  blocker.send('go');
  const periods = (await Promise.all(calls)).map((at) => Math.floor((at - freedAt) / 40));
  t.ok(
    periods.every((period, index) => period >= Math.floor(index / 2)),
    { periods },
  );
});

t.test("a key's maxQueue refuses only that key's calls, and names it in a field", async (t) => {
  for (const maxQueue of [0, 1]) {
    const { task, end } = manual({ perKey: { concurrency: 1, maxQueue } });
    const ids = ['a1', 'a2'].slice(0, maxQueue + 1).concat('b1');
    const calls = spawnAll(task, ids.join(' '));
    t.has(await sup.spawn(task, 'a3').outcome, {
      status: 'rejected',
      error: { code: 'ERR_QUEUE_FULL', key: 'a', limit: 'perKey.maxQueue' },
    });
    for (const id of ids) await end(id);
    t.ok((await sup.collect(calls)).every(({ status }) => status === 'ok'));
  }
});

t.test('with no other limit on the key, maxQueue counts the calls that wait in the pool', async (t) => {
  const task = withOptions(visit, { perKey: { maxQueue: 2 } });
  const running = sup.spawn(task, { wait: true }, { key: 'a' });
  await seen(running, 'waiting');
  const calls = [...'aaab'].map((key) => sup.spawn(task, {}, { key }));
  running.send('go');
  t.strictSame(codesOf(await sup.collect(calls)), ['ok', 'ok', 'ERR_QUEUE_FULL', 'ok']);
});

t.test(
  'each key has a breaker of its own, which probes after its cooldown and is then forgotten',
  async (t) => {
    const tick = fakeTime(t);
    const { task, end } = manual({ perKey: { breaker: { failures: 2, period: '1h', cooldown: '1h' } } });
    const call = async (id, error) => {
      const { outcome } = sup.spawn(task, id);
      await end(id, error);
      return (await outcome).status;
    };
    for (const id of ['a1', 'b1', 'a2']) await call(id, DOWN);
    t.has(await failure(sup.run(task, 'a3')), { code: 'ERR_CIRCUIT_OPEN', key: 'a', cause: DOWN });
    t.equal(await call('b2'), 'ok');
    await tick(3_600_000);
    const probe = call('a4', DOWN);
    t.has(await failure(sup.run(task, 'a5')), { code: 'ERR_CIRCUIT_OPEN' }, 'one probe at a time');
    t.equal(await probe, 'error');
    t.has(await failure(sup.run(task, 'a6')), { code: 'ERR_CIRCUIT_OPEN' });
    await tick(3_600_000);
    t.strictSame([await call('a7'), await call('a8')], ['ok', 'ok']);
    await tick(3_600_000);
    t.strictSame(limitOf(sup, task), NOTHING);
  },
);

t.test('twenty thousand keys leave nothing behind', async (t) => {
  const task = defineTask({
    name: 'many',
    isolation: 'inline',
    key: (n) => n,
    limit: { concurrency: 4 },
    perKey: { concurrency: 1, rate: { limit: 1, period: 20 } },
    run() {},
  });
  await Promise.all(times(20_000, (n) => sup.run(task, n)));
  await until(() => limitOf(sup, task).keys === 0);
  t.strictSame(limitOf(sup, task), NOTHING);
});

t.test("a crash gives the place back, and each supervisor's limits are its own", async (t) => {
  const task = withOptions(visit, { limit: ONE, perKey: ONE });
  const calls = [sup.spawn(task, { exit: true }), sup.spawn(task)];
  t.strictSame(codesOf(await sup.collect(calls)), ['ERR_WORKER_CRASH', 'ok']);
  const started = next(sup, 'task.start');
  const holder = sup.spawn(task, { wait: true });
  await started;
  t.ok(await (await start(t)).run(task));
  holder.send('go');
  await holder.result;
});

for (const [mode, options] of Object.entries({
  'on processes': on('process', { size: 2 }),
  'in serial mode': { ...on('thread'), serial: true },
})) {
  t.test(`a limit holds ${mode}`, async (t) => {
    const sup = await start(t, options);
    const task = withOptions(visit, { perKey: ONE });
    const [first, second] = [{ wait: true }, {}].map((input) => sup.spawn(task, input, { key: 'a' }));
    await seen(first, 'waiting');
    await sup.run(task, {}, { key: 'b' });
    t.equal(second.status, 'queued');
    first.send('go');
    t.ok(await second.result);
  });
}
