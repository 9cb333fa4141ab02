import t from 'tap';
import { betweenExits, threadHasEnded, threadIsEnding } from '#dist/workers/pool/link/thread-exits.js';
import { deaf, gate } from '../../fixtures/tasks.js';
import { next, on, seen, start, until } from '../../support/index.js';

t.test('what waits for threads to end is called when the last has, in order', async (t) => {
  const called = [];
  betweenExits(() => called.push('at once'));
  for (const id of [1, 2, 1]) threadIsEnding(id);
  for (const name of ['first', 'second']) betweenExits(() => called.push(name));
  threadHasEnded(1);
  t.strictSame(called, ['at once']);
  threadHasEnded(2);
  t.strictSame(called, ['at once', 'first', 'second']);
});

t.test('a thread that never ends holds it up only for a while', async (t) => {
  let called = false;
  threadIsEnding(3);
  betweenExits(() => (called = true));
  t.notOk(called);
  await until(() => called);
});

t.test('a thread is inspected over and over while others are killed', async (t) => {
  const sup = await start(t, on('thread', { size: 2 }));
  const waiting = sup.spawn(gate);
  await seen(waiting, 'waiting');
  const [{ id }] = sup.health().pools.find(({ name }) => name === 'thread').workers;
  for (let round = 0; round < 10; round++) {
    const victim = sup.spawn(deaf, undefined, { grace: 0 });
    await seen(victim, 'task.start');
    let exited = false;
    void next(sup, 'worker.exit').then(() => (exited = true));
    victim.cancel();
    while (!exited) await sup.inspect(id);
  }
  waiting.send('done');
  t.has(await waiting.outcome, { status: 'ok', worker: id });
});
