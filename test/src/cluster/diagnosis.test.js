import t from 'tap';
import { caller, nodeProcess, redis, skip } from '../../fixtures/cluster/support.js';
import { exit, fails, spins, waits } from '../../fixtures/cluster/tasks.js';
import { seen, until } from '../../support/index.js';
import { heard, lineOf } from '../../support/stacks.js';

t.test('a task on a node', { skip }, async (t) => {
  const { at } = await redis(t);
  await nodeProcess(t, at, '--concurrency', '1');
  const sup = await caller(t, at);
  const { id: worker } = await until(() => sup.health().pools.find(({ name }) => name === 'far').workers[0]);
  const seat = { worker, pool: 'far' };

  for (const options of [{ timeout: 100 }, { timeout: 200, grace: 0 }, { deadline: 1500 }]) {
    await t.test(`shows where it was, with ${JSON.stringify(options)}`, async (t) => {
      const outcome = await heard(() => sup.spawn(spins, { doc: 7 }, options).outcome);
      t.match(outcome, { status: 'timeout', ...seat });
      t.match(outcome.error, { ...seat, activity: 'computing', taskStack: lineOf('spins'), about: 7 });
      t.match(outcome.error.message, ` on ${worker}. It was computing, in:\n${outcome.error.taskStack}`);
    });
  }

  await t.test('says that it was waiting', async (t) => {
    const { error } = await heard(() => sup.spawn(waits, undefined, { timeout: 100 }).outcome);
    t.match(error, { activity: 'waiting', taskStack: undefined });
  });

  await t.test('names the node when it throws or crashes', async (t) => {
    t.match(await sup.spawn(fails, { message: 'no', doc: 7 }).outcome, { ...seat, error: { about: 7 } });
    t.match(await sup.spawn(exit, 3).outcome, { ...seat, error: { ...seat, exitCode: 3 } });
  });

  await t.test('is reported as slow by its caller', async (t) => {
    const handle = sup.spawn(waits, undefined, { slowAfter: 20 });
    t.match(await seen(handle, 'task.slow'), { ...seat, activity: undefined });
    handle.cancel();
  });

  await t.test('cannot be inspected from here', async (t) => {
    const refusal = { code: 'ERR_INVALID_OPTION', message: /is a node of pool "far". Ask that node's own/ };
    await t.rejects(sup.inspect(worker), refusal);
    await t.rejects(sup.profile(worker), refusal);
  });
});
