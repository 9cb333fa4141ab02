import { defineTask } from 'overtree';
import t from 'tap';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import { gate, where } from '../../fixtures/tasks.js';
import { node, on, seen, start } from '../../support/index.js';

t.test('a wrong name, size or task is refused, and so is a pool on other machines', async (t) => {
  const sup = await start(t, { pools: { far: remotePool } });
  const refused = (message) => ({ code: 'ERR_INVALID_OPTION', message });
  t.throws(() => sup.pool('threads'), refused(/Did you mean "thread"/));
  t.throws(() => sup.pool('far'), refused(/on other machines/));
  const { resize, broadcast } = sup.pool('thread');
  for (const size of [0, 1.5, '2', Infinity, undefined]) await t.rejects(resize(size), refused(/"size"/));
  await t.rejects(broadcast(defineTask({ name: 'local', run() {} })), refused(/no "module"/));
});

t.test('in serial mode no worker starts, and a broadcast runs once, on this thread', async (t) => {
  const sup = await start(t, { serial: true, pools: { thread: { size: 1, spare: 1 } } });
  const pool = sup.pool('thread');
  await pool.resize(3);
  await pool.reload();
  t.match(await pool.broadcast(where), { length: 1, 0: { value: { pid: process.pid, threadId: 0 } } });
  // A worker of a real pool takes longer to start than a refill waits.
  await (await start(t, on('process', { min: 1 }))).run(where);
  t.match(sup.health().pools[0], { size: 3, workers: { length: 0 } });
});

for (const serial of [false, true]) {
  t.test(`after stop() everything is refused${serial ? ', in serial mode too' : ''}`, async (t) => {
    const sup = await start(t, { serial });
    const { resize, reload, broadcast } = sup.pool('thread');
    await sup.stop();
    for (const act of [() => resize(2), reload, () => broadcast(where)])
      await t.rejects(act(), { code: 'ERR_STOPPED' });
  });
}

t.test('during the drain a broadcast is rejected like any call', async (t) => {
  const sup = await start(t, on('thread'));
  const held = sup.spawn(gate);
  await seen(held, 'waiting');
  const stopped = sup.stop();
  t.match(await sup.pool('thread').broadcast(where), [
    { status: 'rejected', error: { code: 'ERR_STOPPED' } },
  ]);
  held.send('done');
  await stopped;
});

t.test('a process waits for a reload or a resize that it awaits, and then ends by itself', async (t) => {
  const program = `
    import { createSupervisor } from 'overtree';
    import { where } from './test/fixtures/tasks.js';
    const sup = await createSupervisor({ pools: { thread: { size: 2, min: 2 }, process: { size: 2, min: 2 } } });
    for (const pool of [sup.pool('thread'), sup.pool('process')]) {
      await pool.broadcast(where);
      await Promise.all([pool.reload(), pool.resize(2)]);
      await pool.resize(1);
    }
    console.log('done');`;
  t.match(await node(['--input-type=module', '-e', program]), { code: 0, stdout: 'done' });
});
