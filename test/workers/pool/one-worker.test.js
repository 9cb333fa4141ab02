import { streamed, transfer } from 'overtree';
import t from 'tap';
import { code, deaf, echo, exit, fail, gate, script, where, whoAmI } from '../../fixtures/tasks.js';
import { on, seen, start, until, WORKERS } from '../../support/index.js';

async function withPool(t, settings, isolation = 'thread', defaults = {}) {
  const options = on(isolation, settings);
  const sup = await start(t, { ...options, defaults: { ...options.defaults, ...defaults } });
  const workers = () => sup.health().pools.find(({ name }) => name === isolation).workers;
  const hold = async () => {
    const handle = sup.spawn(gate);
    await seen(handle, 'waiting');
    return handle;
  };
  return { sup, broadcast: sup.pool(isolation).broadcast, workers, hold };
}

const field = (outcomes, name) => outcomes.map((outcome) => outcome[name]).sort();
const withChild = code((ctx, tasks) => ctx.run(tasks.echo, 'child', { isolation: 'thread' }));

for (const isolation of WORKERS) {
  t.test(`${isolation}: a broadcast runs once on each worker, and gives each outcome`, async (t) => {
    const { broadcast, workers } = await withPool(t, { size: 2, min: 2 }, isolation, {
      retry: { attempts: 3 },
    });
    t.strictSame(field(await broadcast(where), 'worker'), field(workers(), 'id'));
    t.match(
      await broadcast(whoAmI, undefined, { metadata: { a: 1 } }),
      Array(2).fill({ value: { metadata: { a: 1 } } }),
    );
    const bytes = new Uint8Array(100_000).fill(7);
    t.strictSame(field(await broadcast(echo, transfer(bytes, [bytes.buffer])), 'value'), [bytes, bytes]);
    t.match(
      await broadcast(fail),
      Array(2).fill({ status: 'error', attempts: 1, error: { code: 'E_PURPOSE' } }),
    );
    t.strictSame(field(await broadcast(echo, 1, { signal: AbortSignal.abort() }), 'status'), [
      'cancelled',
      'cancelled',
    ]);
    t.strictSame(field(await broadcast(exit, 1), 'status'), ['crashed', 'crashed']);
  });
}

t.test('it starts no worker, and goes ahead of the calls that wait, even in a full queue', async (t) => {
  const { sup, broadcast, hold } = await withPool(t, { maxQueue: 3 });
  t.strictSame(await broadcast(where), []);
  const held = await hold();
  const started = [];
  sup.on('task.start', ({ execution }) => started.push(execution.name));
  const waiting = [1, 2, 3].map((n) => sup.run(echo, n, { priority: 10 }));
  await t.rejects(sup.run(echo, 4), { code: 'ERR_QUEUE_FULL' });
  t.match(await broadcast(where, undefined, { deadline: 20 }), [{ status: 'timeout', attempts: 0 }]);
  const outcomes = broadcast(where);
  held.send('done');
  t.match(await outcomes, [{ status: 'ok' }]);
  t.strictSame(await Promise.all(waiting), [1, 2, 3]);
  t.strictSame(started, ['where', 'echo', 'echo', 'echo']);
});

t.test('on a shared worker it runs beside the other tasks', async (t) => {
  const { broadcast, hold } = await withPool(t, { concurrency: 2 });
  const held = await hold();
  t.match(await broadcast(echo, 1), [{ value: 1 }]);
  held.send('done');
});

t.test(
  'it reaches the workers of children, and may have children on each without the pool growing every time',
  async (t) => {
    const { sup, broadcast, workers } = await withPool(t, {});
    await sup.run(script, withChild);
    const count = code((ctx, tasks) => {
      const next = tasks.code(() => (globalThis.count = (globalThis.count ?? 0) + 1));
      return ctx.run(tasks.script, next, { isolation: 'thread' });
    });
    for (let round = 0; round < 3; round++)
      t.strictSame(
        field(await broadcast(script, count), 'value'),
        [1, 2],
        'no worker has missed a broadcast',
      );
    await until(() => workers().length === 3);
  },
);

t.test('it reaches a spare, which is not then taken for the child that it waits for', async (t) => {
  const { broadcast, workers } = await withPool(t, { min: 1, spare: 1 });
  await until(() => workers().every(({ state }) => state === 'idle'));
  t.strictSame(field(await broadcast(script, withChild), 'value'), ['child', 'child']);
});

t.test('a worker that dies or retires before it gets to the broadcast is left out', async (t) => {
  const { sup, broadcast, workers, hold } = await withPool(t, { size: 3 }, 'process');
  const held = await Promise.all([hold(), hold(), hold()]);
  const [stays, dies] = workers();
  const outcomes = broadcast(where);
  const shrunk = sup.pool('process').resize(2);
  process.kill(dies.pid, 'SIGKILL');
  await Promise.race(held.map(({ outcome }) => outcome));
  for (const handle of held) if (handle.status === 'running') handle.send('done');
  t.strictSame(field(await outcomes, 'worker'), [stays.id]);
  await shrunk;
});

t.test('its timeout stops a task that would not end', async (t) => {
  const { sup, broadcast } = await withPool(t, { min: 1 });
  t.match(await broadcast(deaf, undefined, { timeout: 20, grace: 0 }), [{ status: 'timeout' }]);
  t.equal(await sup.run(echo, 1), 1);
});

t.test('what cannot go to every worker is refused', async (t) => {
  const { broadcast } = await withPool(t, { min: 1 });
  await t.rejects(
    broadcast(echo, () => {}),
    { code: 'ERR_NOT_CLONEABLE' },
  );
  await t.rejects(broadcast(echo, { rows: streamed([1]) }), {
    code: 'ERR_NOT_CLONEABLE',
    message: /streamed/,
  });
  await t.rejects(broadcast(echo, 1, { retry: 2 }), { code: 'ERR_INVALID_OPTION', message: /retry/ });
});
