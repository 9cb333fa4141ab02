import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import * as tasks from '../../fixtures/programs.js';
import { code, gate, script, where } from '../../fixtures/tasks.js';
import { isAlive, on, seen, start, tempDir, until, WORKERS } from '../../support/index.js';

const { pidsIn } = tasks;
const RETRY = { attempts: 2, backoff: { initial: 0 } };
const pidFile = (t) => join(tempDir(t), 'pids');

for (const isolation of WORKERS) {
  t.test(`${isolation}: what a stopped attempt has started is gone when the attempt is`, async (t) => {
    for (const way of Object.keys(tasks.WAYS)) {
      const sup = await start(t, on(isolation, { size: 1 }));
      const file = pidFile(t);
      const call = sup.spawn(tasks.start, { file, way }, { grace: 50 });
      await seen(call, 'started');
      t.ok(pidsIn(file).every(isAlive));
      call.cancel();
      await sup.stop();
      t.strictSame(pidsIn(file).filter(isAlive), [], way);
    }
  });

  t.test(`${isolation}: a retry starts only when the programs of the attempt before are gone`, async (t) => {
    const sup = await start(t, on(isolation));
    const way = 'a grandchild, with the signal passed on';
    for (const [then, timeout] of [['throw'], ['exit'], [undefined, 500]]) {
      const file = pidFile(t);
      t.strictSame(await sup.run(tasks.start, { file, way, then }, { retry: RETRY, timeout }), [], then);
      t.equal(pidsIn(file).length, 1);
    }
  });

  t.test(`${isolation}: so does the retry of an ancestor`, async (t) => {
    const sup = await start(t, on(isolation));
    const parent = async (ctx, _, { module, file, place }) => {
      const { start, pidsIn } = await import(module);
      if (ctx.attempt === 1) await ctx.run(start, { file, then: 'throw' }, { isolation: place });
      return pidsIn(file);
    };
    for (const place of ['auto', isolation]) {
      const input = { module: import.meta.resolve('../../fixtures/programs.js'), file: pidFile(t), place };
      t.strictSame((await sup.run(script, code(parent, input), { retry: RETRY })).map(isAlive), [false]);
    }
  });

  t.test(
    `${isolation}: a library's background helper outlives the failed call that started it`,
    async (t) => {
      const sup = await start(t, on(isolation));
      const before = await sup.run(where);
      t.match((await sup.spawn(tasks.compile, 'let let', { retry: RETRY }).outcome).error, {
        message: /Transform failed/,
      });
      t.strictSame([await sup.run(tasks.compile, 'f( 1 )'), await sup.run(where)], ['f(1);\n', before]);
    },
  );

  t.test(`${isolation}: many tasks that stop together with their programs keep their retries`, async (t) => {
    const sup = await start(t, on(isolation, { concurrency: 40 }));
    const way = 'a grandchild, with the signal passed on';
    const options = { retry: RETRY, timeout: '2s', grace: '1s' };
    const calls = Array.from({ length: 40 }, () => sup.run(tasks.start, { file: pidFile(t), way }, options));
    t.strictSame((await Promise.all(calls)).flat(), []);
  });

  t.test(`${isolation}: on a shared worker, only the stopped task's programs die`, async (t) => {
    const sup = await start(t, on(isolation, { concurrency: 3 }));
    const [ours, abandoned, theirs] = [pidFile(t), pidFile(t), pidFile(t)];
    const calls = [{ file: ours, then: 'listen' }, { file: abandoned }, { file: theirs, then: 'listen' }].map(
      (input) => sup.spawn(tasks.start, input, { grace: 50 }),
    );
    for (const call of calls) await seen(call, 'started');
    calls[0].cancel();
    calls[1].cancel();
    await until(() => ![...pidsIn(ours), ...pidsIn(abandoned)].some(isAlive));
    t.strictSame([pidsIn(theirs).map(isAlive), calls[2].status], [[true], 'running']);
    calls[2].cancel();
  });

  t.test(
    `${isolation}: what setup or a successful call has started lives as long as the worker`,
    async (t) => {
      const sup = await start(t, on(isolation));
      const file = pidFile(t);
      const helper = await sup.run(tasks.withHelper, false);
      await sup.run(tasks.start, { file, then: 'return' });
      const stopped = sup.spawn(tasks.withHelper, true, { grace: '1m' });
      await seen(stopped, 'started');
      stopped.cancel();
      t.equal(await sup.run(tasks.withHelper, false), helper);
      const pids = [helper, ...pidsIn(file)];
      t.strictSame(pids.map(isAlive), [true, true]);
      await sup.stop();
      t.strictSame(pids.map(isAlive), [false, false]);
    },
  );

  t.test(`${isolation}: a worker whose module may still count on a killed program is replaced`, async (t) => {
    const sup = await start(t, on(isolation));
    const before = await sup.run(where);
    const call = sup.spawn(tasks.start, { file: pidFile(t), then: 'listen' }, { grace: '1m' });
    await seen(call, 'started');
    call.cancel();
    t.notSame(await sup.run(where), before);
    t.equal(sup.health().pools.find(({ name }) => name === isolation).restarts, 0);
  });

  t.test(`${isolation}: a detached program with an empty OVERTREE_OWNER is left running`, async (t) => {
    const sup = await start(t, on(isolation));
    const pid = await sup.run(tasks.letGo);
    await sup.stop();
    t.ok(isAlive(pid));
    process.kill(pid, 'SIGKILL');
  });
}

t.test(
  'process: a program that was started synchronously, in a group of its own, dies in the kill',
  async (t) => {
    const sup = await start(t, on('process'));
    const file = pidFile(t);
    const call = sup.spawn(tasks.startBlocking, file, { grace: 0 });
    await until(() => pidsIn(file).length > 0);
    call.cancel();
    await sup.stop();
    t.strictSame(pidsIn(file).filter(isAlive), []);
  },
);

t.test('the keeper is there only while there is something to keep', async (t) => {
  const children = () => readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').match(/\d+/g) ?? [];
  const keepers = () =>
    children().filter((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('overtree-keeper'));
  const sup = await start(t);
  await sup.run(where, undefined, { isolation: 'thread' });
  t.equal(keepers().length, 0);
  const calls = [1, 2].map(() => sup.spawn(gate, undefined, { isolation: 'process' }));
  await seen(calls[0], 'waiting');
  t.equal(keepers().length, 1);
  await sup.stop({ timeout: 0 });
  await t.resolves(until(() => keepers().length === 0));
});
