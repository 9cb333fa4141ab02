import { importTask } from 'overtree';
import t from 'tap';
import { add, echo, gate, spin, tidy } from '../../../fixtures/tasks.js';
import { memoryLogger, next, PLACES, start, until, WORKERS } from '../../../support/index.js';

for (const isolation of PLACES) {
  t.test(`${isolation}: a task child has started when its body has, and is signalled to stop`, async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, {
      logger,
      defaults: { timeout: 1 },
      children: [{ id: 'poll', task: tidy, isolation }],
    });
    t.match(sup.health(), { tasks: { running: 1 }, tree: [{ kind: 'task', state: 'running' }] });
    await sup.stop();
    t.ok(logger.lines.some(({ message }) => message === 'cleaned up'));
    t.match(sup.health().tasks, { cancelled: 1, timeout: 0 }, 'the default timeout is for calls');
  });
}

for (const isolation of WORKERS) {
  t.test(`${isolation}: it has a worker of its own, which is killed at its shutdown`, async (t) => {
    const sup = await start(t, {
      pools: { [isolation]: { size: 1 } },
      children: [{ id: 'loop', task: spin, isolation, shutdown: 20 }],
    });
    t.equal(await sup.run(add, [1, 2], { isolation }), 3);
    const exited = next(sup, 'child.exit');
    await sup.terminateChild('loop');
    t.match(await exited, { path: 'loop', reason: 'killed' });
    t.equal(sup.health().pools.length, 2);
  });
}

t.test('it is restarted when its worker dies or its own timeout passes', async (t) => {
  const sup = await start(t, { children: [{ id: 'poll', task: gate, isolation: 'process' }] });
  const [exited, restarted] = [next(sup, 'child.exit'), next(sup, 'child.start')];
  process.kill(sup.health().pools.find(({ name }) => name === 'child:poll').workers[0].pid, 'SIGKILL');
  t.match(
    [await exited, await restarted],
    [{ reason: 'crashed', error: { signal: 'SIGKILL' } }, { restarts: 1 }],
  );
  await sup.startChild({ id: 'slow', task: gate, isolation: 'inline', timeout: 50 });
  t.match(await next(sup, 'child.exit'), { path: 'slow', error: { code: 'ERR_TASK_TIMEOUT' } });
});

t.test('a transient task that returns stays down, and one that cannot load fails to start', async (t) => {
  const sup = await start(t, { children: [{ id: 'once', task: echo, input: 1, restart: 'transient' }] });
  await until(() => sup.whichChildren()[0].state === 'stopped');
  t.equal(sup.health().status, 'ok');
  await t.rejects(sup.startChild({ id: 'lost', task: importTask('/no/such/file.js') }), {
    code: 'ERR_CHILD_START',
    cause: { code: 'ERR_WORKER_START' },
  });
});
