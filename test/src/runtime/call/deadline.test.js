import { AsyncLocalStorage } from 'node:async_hooks';
import t from 'tap';
import { echo, gate } from '../../../fixtures/tasks.js';
import { start } from '../../../support/index.js';

const inline = (deadline) => ({ deadline, isolation: 'inline' });

t.test('deadlines pass in their own order, whatever the order of the calls', async (t) => {
  const sup = await start(t);
  const ends = [];
  sup.on('task.end', ({ outcome }) => ends.push(outcome.error?.deadline));
  const distant = sup.spawn(gate, undefined, inline('1h'));
  const finished = sup.spawn(gate, undefined, inline('30m'));
  finished.send();
  await finished.result;
  await sup.collect([600, 1, 300].map((ms) => sup.spawn(gate, undefined, inline(ms))));
  t.strictSame([ends, distant.status], [[undefined, 1, 300, 600], 'running']);
  distant.cancel();
});

t.test('a deadline still passes after an earlier one was met, and after there were none', async (t) => {
  const sup = await start(t);
  const met = sup.spawn(echo, 1, inline(200));
  const missed = sup.spawn(gate, undefined, inline(400));
  t.has(await sup.collect([met, missed]), [{ status: 'ok' }, { status: 'timeout' }]);
  await t.rejects(sup.run(gate, undefined, inline(1)), { code: 'ERR_TASK_TIMEOUT', deadline: 1 });
});

t.test("each call is stopped in its own caller's asynchronous context", async (t) => {
  const sup = await start(t);
  const storage = new AsyncLocalStorage();
  const stores = {};
  sup.on('task.end', ({ metadata }) => (stores[metadata.caller] = storage.getStore()));
  const call = (caller) => sup.spawn(gate, undefined, { ...inline(50), metadata: { caller } });
  await sup.collect(['a', 'b'].map((caller) => storage.run(caller, call, caller)));
  t.strictSame(stores, { a: 'a', b: 'b' });
});
