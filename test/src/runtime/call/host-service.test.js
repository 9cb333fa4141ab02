import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { deferred } from '#dist/supervisor/base/deferred.js';
import { ask, record } from '../../../fixtures/host-service.js';
import { next, node, PLACES, seen, start, until, WORKERS } from '../../../support/index.js';

/** Starts a task whose handler lingers, and gives a function that lets that return. */
async function lingering(sup, options, service) {
  const { promise, resolve } = deferred();
  Object.assign(record, { lines: [], leave: promise });
  const handle = sup.spawn(ask, { service, method: 'linger' }, options);
  await seen(handle, 'lingering');
  return [handle, resolve];
}

t.test('a service is one for each supervisor, on its thread, and is no task', async (t) => {
  const [sup, other] = [await start(t), await start(t)];
  for (const [index, isolation] of PLACES.entries()) {
    const answer = await sup.run(ask, { method: 'count' }, { isolation });
    t.strictSame(answer, { calls: index + 1, pid: process.pid, threadId: 0 });
    await t.rejects(sup.run(ask, { method: 'fail' }, { isolation }), { name: 'RangeError', code: 'E_ROOM' });
  }
  t.has(await other.run(ask, { method: 'count' }), { calls: 1 });
  t.strictSame(Object.keys(sup.health().tasks.byName), ['ask']);
});

t.test('the host imports a service that only a worker knows', async (t) => {
  const program = `
    import { createSupervisor, importTask } from 'overtree';
    const sup = await createSupervisor();
    console.log((await sup.run(importTask(${JSON.stringify(import.meta.resolve('../../../fixtures/host-service.js'))}))).threadId);
    await sup.stop();`;
  t.has(await node(['--input-type=module', '--eval', program]), { code: 0, stdout: '0\n' });
});

for (const isolation of WORKERS) {
  t.test(`${isolation}: a handler hears of its caller's death, and the retry waits for it`, async (t) => {
    const sup = await start(t);
    const retry = { attempts: 2, backoff: { initial: 0 } };
    const [handle, leave] = await lingering(sup, { isolation, retry });
    sup.on('task.start', () => record.lines.push('started'));
    handle.send();
    await next(sup, 'worker.exit');
    // This one would have been behind the retry.
    await sup.run(ask, { method: 'count' }, { isolation });
    leave();
    t.equal(await handle.result, 'again');
    t.strictSame(record.lines, ['aborted: ERR_WORKER_CRASH', 'started', 'left', 'started']);
  });
}

t.test('a handler speaks for its caller until that ends, and stop() waits for it', async (t) => {
  const sup = await start(t);
  const [handle, leave] = await lingering(sup);
  const names = [];
  sup.on('task.event', ({ name }) => names.push(name));
  handle.cancel();
  await t.rejects(handle.result, { code: 'ERR_TASK_CANCELLED', seat: 7 });
  const stopped = sup.stop();
  await nextTurn();
  leave();
  await stopped;
  t.strictSame([record.lines, names], [['aborted: ERR_TASK_CANCELLED', 'left', 'disposed'], []]);
});

t.test('a handler that outlives its grace is abandoned, until it returns', async (t) => {
  const sup = await start(t);
  const [handle, leave] = await lingering(sup, {}, 'hasty');
  handle.cancel();
  t.has(await until(() => sup.health().abandoned[0]), { kind: 'task', id: handle.id, name: 'ask' });
  leave();
  await until(() => record.lines.includes('left'));
  t.has(sup.health(), { status: 'ok', abandoned: { length: 0 } });
});

t.test("stop()'s timeout cuts a handler's grace short", async (t) => {
  const sup = await start(t);
  const [handle, leave] = await lingering(sup);
  await sup.stop({ timeout: 1 });
  t.has([handle.status, sup.health().abandoned], ['cancelled', [{ id: handle.id }]]);
  leave();
});
