import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { countCpus } from '#dist/workers/pool/cpus.js';
import { processEnv, withoutHostFlags } from '#dist/workers/pool/link/flags.js';
import { createSupervisor, importTask } from 'overtree';
import t from 'tap';
import { connected, shaky } from '../../fixtures/modules/resourceful.js';
import { code, gate, script, where } from '../../fixtures/tasks.js';
import { next, on, PLACES, seen, start, tempDir, until, WORKERS } from '../../support/index.js';

const workersOf = (sup, pool) => sup.health().pools.find(({ name }) => name === pool).workers;
const fixture = (name) => new URL(`../../fixtures/modules/${name}`, import.meta.url);

for (const place of WORKERS) {
  t.test(`${place}: min workers start with the supervisor and stay; the others idle out`, async (t) => {
    const sup = await start(t, on(place, { size: 3, min: 1, idleTimeout: 100 }));
    t.match(workersOf(sup, place), [{ state: 'idle' }]);
    const handles = [1, 2, 3, 4].map(() => sup.spawn(gate));
    await until(() => sup.health().tasks.running === 3);
    t.equal(workersOf(sup, place).length, 3);
    for (const handle of handles) handle.send();
    await until(() => workersOf(sup, place).length === 1);
    t.match(await sup.collect(handles), Array(4).fill({ status: 'ok' }));
  });

  t.test(`${place}: maxTasks replaces a worker after exactly that many`, async (t) => {
    const sup = await start(t, on(place, { maxTasks: 3 }));
    const homes = (await sup.map(where, Array(7).fill(0)).toArray()).map(({ value }) =>
      JSON.stringify(value),
    );
    t.strictSame(
      [...new Set(homes)].map((home) => homes.filter((other) => other === home).length),
      [3, 3, 1],
    );
  });

  t.test(`${place}: concurrency runs that many at once on one worker`, async (t) => {
    const sup = await start(t, on(place, { concurrency: 3 }));
    const handles = [1, 2, 3, 4].map(() => sup.spawn(gate));
    await Promise.all(handles.slice(0, 3).map((handle) => seen(handle, 'waiting')));
    t.match([workersOf(sup, place).length, sup.health().tasks], [1, { running: 3, queued: 1 }]);
    for (const handle of handles) handle.send();
  });

  t.test(`${place}: env, execArgv and workerData reach the worker`, async (t) => {
    const sup = await start(
      t,
      on(place, { env: { ONLY: 'this' }, execArgv: ['--no-deprecation'], workerData: { shard: 2n } }),
    );
    const look = () => [process.env.ONLY, process.env.HOME, process.execArgv];
    t.strictSame(await sup.run(script, code(look)), ['this', undefined, ['--no-deprecation']]);
    t.strictSame(await sup.run(importTask(fixture('piscina-worker.cjs'), { export: 'workerData' })), {
      shard: 2n,
    });
  });

  t.test(`${place}: piscina's worker files run unchanged`, async (t) => {
    const sup = await start(t, on(place));
    t.equal(await sup.run(importTask(fixture('piscina-worker.cjs')), { a: 1, b: 2 }), 3);
    t.strictSame(
      await sup.run(importTask(fixture('piscina-worker.cjs'), { export: 'moved' })),
      new Uint8Array([1, 2, 3]),
    );
    t.equal(await sup.run(importTask(fixture('deferred.js')), 4), 8);
  });
}

for (const place of PLACES) {
  t.test(`${place}: setup runs once per worker, and teardown when it retires`, async (t) => {
    process.env.JOURNAL = join(tempDir(t), 'journal');
    const sup = await start(t, on(place));
    t.strictSame(await Promise.all([sup.run(connected), sup.run(connected)]), [1, 2]);
    await sup.stop();
    t.equal(readFileSync(process.env.JOURNAL, 'utf8'), 'setup\nteardown after 2\n');
  });

  t.test(`${place}: a setup that failed is tried again by the next call`, async (t) => {
    const sup = await start(t, on(place));
    await t.rejects(sup.run(shaky), { code: 'ERR_WORKER_START', cause: { message: 'no connection' } });
    t.equal(await sup.run(shaky), 'connected');
  });
}

t.test('a named pool has workers of its own', async (t) => {
  const sup = await start(t, { pools: { images: { isolation: 'process', size: 1 } } });
  const started = next(sup, 'worker.start');
  const { pid } = await sup.run(where, undefined, { pool: 'images' });
  t.match(await started, { pool: 'images', worker: { pid } });
});

t.test('bad pool options are refused, by name', async (t) => {
  const cases = [
    [{ thread: { memoryMb: 100 } }, /pools.thread.memoryMb" cannot be kept on threads/],
    [{ images: { size: 2 } }, /"pools.images.isolation" must be 'thread' or 'process'/],
    [{ thread: { isolation: 'process' } }, /"pools.thread.isolation" must be 'thread'/],
    [{ thread: { size: 0 } }, /"pools.thread.size" must be a whole number, 1 or more; got 0/],
    [{ thread: { size: 1, min: 2 } }, /"pools.thread.min" must be at most/],
    [{ thread: { maxQeue: 1 } }, /Did you mean "maxQueue"/],
    [{ thread: { workerData: { f() {} } } }, /workerData/],
    [{ process: { workerData: { f() {} } } }, /workerData/],
    [{ inline: { isolation: 'thread' } }, /reserved/],
  ];
  for (const [pools, message] of cases)
    await t.rejects(createSupervisor({ pools }), { code: 'ERR_INVALID_OPTION', message });
});

t.test("the default size follows the container's CPU quota", async (t) => {
  const cpus = (files) => {
    const root = tempDir(t);
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), `${text}\n`);
    }
    return countCpus(root, 64);
  };
  t.equal(cpus({}), 64);
  t.equal(cpus({ 'sys/fs/cgroup/cpu.max': 'max 100000' }), 64);
  t.equal(cpus({ 'sys/fs/cgroup/cpu.max': '50000 100000' }), 1);
  t.equal(cpus({ 'proc/self/cgroup': '0::/pod/app', 'sys/fs/cgroup/pod/cpu.max': '400000 100000' }), 4);
  t.equal(
    cpus({ 'sys/fs/cgroup/cpu/cpu.cfs_quota_us': 200000, 'sys/fs/cgroup/cpu/cpu.cfs_period_us': 100000 }),
    2,
  );
  t.equal(
    cpus({ 'sys/fs/cgroup/cpu/cpu.cfs_quota_us': -1, 'sys/fs/cgroup/cpu/cpu.cfs_period_us': 100000 }),
    64,
  );
});

t.test("a process gets the host's flags, but not those that only one process may have", async (t) => {
  const flags = [
    '--inspect-port',
    '9',
    '--import',
    'tsx',
    '--watch-path=src',
    '-e',
    'main()',
    '--expose-gc',
    '--inspect-brk',
  ];
  t.strictSame(withoutHostFlags(flags), ['--import', 'tsx', '--expose-gc']);
  t.strictSame(processEnv({ NODE_OPTIONS: '--inspect=0 --require "/a b/c.js"' }), {
    NODE_OPTIONS: '--require "/a b/c.js"',
  });
});
