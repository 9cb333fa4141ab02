import { importTask } from 'overtree';
import t from 'tap';
import { code, echo, gate, script } from '../../fixtures/tasks.js';
import { on, seen, start, until, WORKERS } from '../../support/index.js';
import { underLoad } from './editions.js';

async function withPool(t, settings, isolation = 'thread') {
  const sup = await start(t, on(isolation, settings));
  const health = () => sup.health().pools.find(({ name }) => name === isolation);
  const hold = async (count) => {
    const handles = Array.from({ length: count }, () => sup.spawn(gate));
    await Promise.all(handles.map((handle) => seen(handle, 'waiting')));
    return () =>
      Promise.all(handles.map(async (handle) => (handle.send('done'), (await handle.outcome).value)));
  };
  return { sup, pool: sup.pool(isolation), health, hold };
}

for (const [isolation, concurrency] of [...WORKERS.map((place) => [place, 1]), ['thread', 2]]) {
  t.test(
    `${isolation}, concurrency ${concurrency}: growing serves waiting calls, and shrinking lets tasks finish`,
    async (t) => {
      const { sup, pool, health, hold } = await withPool(t, { concurrency }, isolation);
      const holding = hold(3 * concurrency);
      await until(() => sup.health().tasks.running === concurrency);
      await pool.resize(3);
      const release = await holding;
      t.match(health(), { size: 3, workers: { length: 3 } });

      let shrunk = 0;
      const shrinking = [pool.resize(1), pool.resize(1)].map((resized) => resized.then(() => shrunk++));
      await sup.inspect(health().workers[0].id);
      t.match([shrunk, health()], [0, { size: 1, workers: { length: 3 } }]);
      t.strictSame(await release(), Array(3 * concurrency).fill('done'));
      await Promise.all(shrinking);
      t.match(health(), { restarts: 0, workers: { length: 1 } });
    },
  );
}

t.test(
  'no call fails or is repeated while the size keeps changing, and the lanes of children follow it',
  async (t) => {
    const { sup, pool, health } = await withPool(t, { size: 2 });
    const nested = code((ctx, tasks) => ctx.run(tasks.echo, 'child', { isolation: 'thread' }));
    const finish = [underLoad(() => sup.run(echo, 'top'), 20), underLoad(() => sup.run(script, nested))];
    for (const size of [1, 3, 2, 1]) {
      await pool.resize(size);
      await until(() => health().workers.filter(({ completed }) => completed > 0).length > size);
      t.ok(health().workers.length <= 2 * size);
    }
    t.strictSame(await Promise.all(finish.map((each) => each())), [['top'], ['child']]);
    t.match(health(), { restarts: 0, workers: { length: 2 } });
  },
);

t.test('the size caps min until it grows again, and leaves the spares alone', async (t) => {
  const { pool, health } = await withPool(t, { size: 2, min: 2, spare: 1 });
  const spares = () => health().workers.map(({ spare }) => spare);
  await pool.resize(1);
  t.strictSame(spares().sort(), [false, true]);
  await pool.resize(4);
  await until(() => spares().length === 3);
  t.strictSame(spares().sort(), [false, false, true]);
});

t.test('when a pool grows by one, sticky keys stay or move to the new worker, and move back', async (t) => {
  const { sup, pool } = await withPool(t, { size: 2 });
  const sticky = importTask(new URL('../../fixtures/modules/thread-id.js', import.meta.url), {
    sticky: true,
  });
  const place = (_, key) => sup.run(sticky, undefined, { key });
  const places = () => Promise.all(Array.from({ length: 90 }, place));
  const before = await places();
  await pool.resize(3);
  const moved = (await places()).filter((threadId, key) => threadId !== before[key]);
  t.ok(moved.length > 15 && moved.length < 45, `${moved.length} of 90 moved`);
  t.notOk(moved.some((threadId) => before.includes(threadId)));
  await pool.resize(2);
  t.strictSame(await places(), before);
});
