import t from 'tap';
import { relay } from '../../../fixtures/relay.js';
import { start, until } from '../../../support/index.js';

const startRelays = (t, ...ids) =>
  start(t, { pools: { thread: { size: 1 } }, children: ids.map((id) => ({ id, actor: relay, args: id })) });

t.test('actor → task → actor → task does not deadlock, at any length', async (t) => {
  const sup = await startRelays(t, 'a', 'b', 'c');
  t.equal(await sup.actor('a').pass(['b', 'c']), 'a b c');
  t.equal(await sup.actor('c').pass(['a']), 'c a');
});

t.test("nor does it if the second actor's task was already waiting behind the first's", async (t) => {
  const sup = await startRelays(t, 'a', 'b');
  const flag = new Int32Array(new SharedArrayBuffer(4));
  const first = sup.actor('a').pass(['b'], flag);
  await until(() => sup.health().tasks.byName.hop?.running === 1);
  const second = sup.actor('b').pass([]);
  await until(() => sup.health().tasks.byName.hop.queued === 1);
  Atomics.store(flag, 0, 1);
  Atomics.notify(flag, 0);
  t.strictSame(await Promise.all([first, second]), ['a b', 'b']);
});

t.test('an actor that calls others itself holds no lane, so they still share theirs', async (t) => {
  const sup = await startRelays(t, 'router', 'a', 'b');
  t.strictSame(await sup.actor('router').ask(['a', 'b']), ['a', 'b']);
  t.equal(sup.health().pools[0].workers.length, 1);
  t.equal(await sup.actor('a').askThrough('router', 'b'), 'b', 'unless a task is waiting for it');
});

t.test('actors that do not call one another share their workers', async (t) => {
  const sup = await startRelays(t, 'a', 'b', 'c');
  t.strictSame(await Promise.all(['a', 'b', 'c'].map((id) => sup.actor(id).pass([]))), ['a', 'b', 'c']);
  t.equal(sup.health().pools[0].workers.length, 1);
});
