import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineTask } from 'overtree';
import t from 'tap';
import { failure, next, seen, tempDir, until } from '../../support/index.js';
import { underLoad, withEditions } from './editions.js';

t.jobs = 2;

const ids = (workers) => workers.map(({ id }) => id);
/** A `setup` that says that it has begun, and waits. */
const waitingSetup = ({ gate }) =>
  `(appears) => (fs.writeFileSync(${JSON.stringify(gate('loading'))}, ''), appears(${JSON.stringify(gate('loaded'))}))`;
function publishSlow(app, edition) {
  app.publish(edition, { before: "import fs from 'node:fs';", setup: waitingSetup(app) });
  return () => until(() => existsSync(app.gate('loading')));
}

for (const [isolation, format] of [
  ['thread', 'mjs'],
  ['process', 'cjs'],
]) {
  t.test(
    `${isolation}, ${format}: under load, broken code is refused and good code takes over`,
    async (t) => {
      const app = await withEditions(t, { isolation, format, min: 2 });
      const { sup, pool, tasks, publish, workers, journal } = app;
      await pool.broadcast(tasks.edition);
      const old = ids(workers());
      const finish = underLoad(() => sup.run(tasks.edition));

      for (const [breakIt, message] of [
        [() => publish('('), /Unexpected token/],
        [() => publish(2, { before: 'throw new Error("no config");' }), /no config/],
        [() => publish(2, { before: 'process.exit(7);' }), /code 7/],
        [() => publish(2, { setup: '() => Promise.reject(new Error("no database"))' }), /no database/],
        [() => (publish(2), app.unexport()), /export/],
      ]) {
        breakIt();
        const error = await failure(pool.reload());
        t.match(error, { code: 'ERR_WORKER_START', pool: 'work', task: 'edition', message });
        t.match(sup.health(), { status: 'ok', warnings: { length: 0 } });
      }
      await until(() => workers().length === 2);
      t.strictSame([ids(workers()), await sup.run(tasks.edition), journal()], [old, 1, []]);

      publish(3);
      await pool.reload();
      const after = await Promise.all(Array.from({ length: 20 }, () => sup.run(tasks.edition)));
      t.strictSame(after, Array(20).fill(3));
      t.strictSame(await finish(), [1, 3]);
      await until(() => workers().length === 2);
      t.strictSame(journal(), ['teardown 1', 'teardown 1']);
    },
  );
}

t.test("an import that hangs is refused at the pool's startTimeout", async (t) => {
  const { sup, pool, tasks, publish, workers } = await withEditions(t, { size: 1, startTimeout: '2s' });
  await until(() => sup.run(tasks.edition).catch(() => {}));
  publish(2, { before: 'await new Promise(() => setInterval(() => {}, 1000));' });
  await t.rejects(pool.reload(), { code: 'ERR_WORKER_START', message: /2s/ });
  t.equal(await sup.run(tasks.edition), 1);
  await until(() => workers().length === 1);
});

for (const concurrency of [1, 4]) {
  t.test(
    `concurrency ${concurrency}: a long task and a stream finish on the old code, and hold up nothing`,
    async (t) => {
      const { sup, pool, tasks, publish, gate, open, workers } = await withEditions(t, {
        size: 1,
        concurrency,
      });
      const long = sup.spawn(tasks.held, gate('go'));
      const items = sup.stream(tasks.items, gate('go'))[Symbol.asyncIterator]();
      await Promise.all([seen(long, 'held'), items.next()]);
      const old = ids(workers());
      publish(2);
      await pool.reload();
      t.equal(await sup.run(tasks.edition), 2);
      for await (const item of sup.stream(tasks.items, gate('go'))) {
        t.equal(item, 2);
        break;
      }
      open('go');
      t.match(
        [await long.outcome, await items.next(), await items.next()],
        [{ value: 1 }, { value: 1 }, { done: true }],
      );
      await until(() => !ids(workers()).some((id) => old.includes(id)));
    },
  );
}

t.test('spares and the workers of children are replaced too', async (t) => {
  const { sup, pool, tasks, publish, workers } = await withEditions(t, { size: 1, spare: 1 });
  const ready = () => until(() => workers().length === 3 && workers().every(({ state }) => state === 'idle'));
  await sup.run(tasks.nested);
  await ready();
  const old = ids(workers());
  publish(2);
  await pool.reload();
  t.equal(await sup.run(tasks.nested), 2);
  await until(() => !ids(workers()).some((id) => old.includes(id)));
  await ready();
  t.match(await pool.broadcast(tasks.edition), [{ value: 2 }, { value: 2 }, { value: 2 }]);
});

t.test(
  'a pool that has no worker left still tries the code, and a task that never loaded gets a new chance',
  async (t) => {
    const { sup, pool, tasks, publish, workers } = await withEditions(t, { idleTimeout: 0 });
    await sup.run(tasks.edition);
    await until(() => workers().length === 0);
    publish('(');
    await t.rejects(pool.reload(), { code: 'ERR_WORKER_START' });
    await until(async () => (await failure(sup.run(tasks.nested)), sup.health().status === 'degraded'));
    publish(2);
    await pool.reload();
    t.strictSame([sup.health().status, await sup.run(tasks.nested)], ['ok', 2]);
  },
);

t.test('reloads that are asked for during one share the next, which reads the disk again', async (t) => {
  const app = await withEditions(t, { size: 1 });
  const { sup, pool, tasks, publish, open } = app;
  await sup.run(tasks.edition);
  let started = 0;
  sup.on('worker.start', () => started++);
  const loading = publishSlow(app, 2);
  const first = pool.reload();
  await loading();
  publish(3);
  const later = [pool.reload(), pool.reload(), pool.reload()];
  open('loaded');
  await Promise.all([first, ...later]);
  t.strictSame([await sup.run(tasks.edition), started], [3, 2]);
});

for (const [what, meanwhile, size] of [
  ['shrinks', ({ pool }) => pool.resize(1), 1],
  ['grows', ({ pool }) => pool.resize(3), 3],
  ['loses a worker', ({ sup, tasks }) => failure(sup.run(tasks.exit)), 2],
]) {
  t.test(`a pool that ${what} during a reload ends with new code and no worker too many`, async (t) => {
    const app = await withEditions(t, { min: 2 });
    const { sup, pool, tasks, open, workers } = app;
    await pool.broadcast(tasks.edition);
    const old = ids(workers());
    const loading = publishSlow(app, 2);
    const reloaded = pool.reload();
    await loading();
    await meanwhile(app);
    const finish = underLoad(() => sup.run(tasks.edition));
    open('loaded');
    await reloaded;
    t.equal(await sup.run(tasks.edition), 2);
    t.notOk((await finish()).some((result) => result !== 1 && result !== 2));
    await until(() => workers().length <= size && !ids(workers()).some((id) => old.includes(id)));
  });
}

t.test('a new worker that is killed while it loads fails the reload, and no call', async (t) => {
  const app = await withEditions(t, { isolation: 'process', size: 1 });
  const { sup, pool, tasks } = app;
  await sup.run(tasks.edition);
  const loading = publishSlow(app, 2);
  const [reloaded, started] = [failure(pool.reload()), next(sup, 'worker.start')];
  await loading();
  process.kill((await started).worker.pid, 'SIGKILL');
  t.match(await reloaded, { code: 'ERR_WORKER_START' });
  t.strictSame([await sup.run(tasks.edition), sup.health().status], [1, 'ok']);
});

t.test('stop() ends a reload, and leaves no worker', async (t) => {
  const app = await withEditions(t, { size: 1 });
  const { sup, pool, tasks, workers } = app;
  await sup.run(tasks.edition);
  const loading = publishSlow(app, 2);
  const reloads = [failure(pool.reload())];
  await loading();
  reloads.push(failure(pool.reload()));
  await sup.stop();
  t.match(await Promise.all(reloads), [{ code: 'ERR_STOPPED' }, { code: 'ERR_STOPPED' }]);
  t.strictSame(workers(), []);
});

for (const [how, before] of [
  ['throws', 'throw new Error("no config");'],
  ['exits', 'process.exit(7);'],
]) {
  t.test(
    `a pool that grows while the module on disk ${how} gives its calls to the worker that has it`,
    async (t) => {
      const { sup, pool, tasks, publish, gate, open } = await withEditions(t, { size: 1 });
      await sup.run(tasks.edition);
      const long = sup.spawn(tasks.held, gate('go'));
      await seen(long, 'held');
      publish(2, { before });
      await pool.resize(3);
      let started = 0;
      sup.on('worker.start', () => started++);
      const finish = underLoad(() => sup.run(tasks.edition), 2);
      await until(() => started >= 2 && sup.health().status === 'degraded');
      open('go');
      t.strictSame(await finish(), [1]);
    },
  );
}

t.test('a new worker that cannot even start fails the reload, and no call', async (t) => {
  const preload = join(tempDir(t), 'preload.cjs');
  writeFileSync(preload, '');
  const { sup, pool, tasks } = await withEditions(t, { size: 1, execArgv: ['--require', preload] });
  await sup.run(tasks.edition);
  writeFileSync(preload, 'throw new Error("no agent");');
  await t.rejects(pool.reload(), { code: 'ERR_WORKER_START', message: /no agent/ });
  t.equal(await sup.run(tasks.edition), 1);
  await until(() => sup.health().status === 'ok');
});

t.test('a call made after a reload does not share work that runs the old code', async (t) => {
  const { sup, pool, tasks, publish, gate, open } = await withEditions(t);
  const before = sup.spawn(tasks.shared, gate('go'));
  await seen(before, 'held');
  publish(2);
  await pool.reload();
  const after = sup.run(tasks.shared, gate('go'));
  open('go');
  t.strictSame([await before.result, await after], [1, 2]);
});

t.test('nor does it share work on the host, whose child runs the old code', async (t) => {
  const { sup, pool, tasks, publish, gate, open } = await withEditions(t);
  const page = defineTask({
    name: 'page',
    dedupe: () => 1,
    run: (_, ctx) => ctx.run(tasks.held, gate('go')),
  });
  const before = sup.spawn(page);
  await seen(before, 'held');
  publish(2);
  await pool.reload();
  const after = sup.run(page);
  open('go');
  t.strictSame([await before.result, await after], [1, 2]);
});

t.test(
  'a broadcast that waits for a reload keeps its deadline and its signal, and ends with a stop',
  async (t) => {
    const app = await withEditions(t, { size: 1, min: 1 });
    const { sup, pool, tasks } = app;
    await sup.run(tasks.edition);
    const loading = publishSlow(app, 2);
    const reloaded = failure(pool.reload());
    await loading();
    const broadcast = (options) => pool.broadcast(tasks.edition, undefined, options);
    t.has(await broadcast({ deadline: 20 }), [{ status: 'timeout', attempts: 0, error: { deadline: 20 } }]);
    for (const signal of [AbortSignal.abort(), AbortSignal.timeout(20)])
      t.has(await broadcast({ signal }), [{ status: 'cancelled', attempts: 0 }]);
    const last = failure(broadcast());
    await sup.stop();
    t.has([await last, await reloaded], [{ code: 'ERR_STOPPED' }, { code: 'ERR_STOPPED' }]);
  },
);

t.test('a broadcast during a reload reaches the workers that take over', async (t) => {
  const app = await withEditions(t, { min: 2 });
  await app.sup.run(app.tasks.edition);
  const loading = publishSlow(app, 2);
  const reloaded = app.pool.reload();
  await loading();
  const outcomes = app.pool.broadcast(app.tasks.edition);
  app.open('loaded');
  await reloaded;
  t.strictSame(
    (await outcomes).map(({ value }) => value),
    [2, 2],
  );
});
