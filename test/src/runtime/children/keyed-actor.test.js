import t from 'tap';
import * as actors from '../../../fixtures/keyed-actors.js';
import { failure, next } from '../../../support/index.js';
import { settled, withLists } from '../actors/keyed/support.js';

const workersOf = (sup) => sup.health().pools.flatMap(({ workers }) => workers);
const hold = ({ gate, note }) => (note('held'), gate('go').then(() => 'finished'));

t.test('terminateChild, restartChild and deleteChild treat it as one child', async (t) => {
  const { sup, list, run, noted, notes, open } = await withLists(t, { keyed: { workers: 2 } });
  await Promise.all(['a', 'b', 'c'].map((key) => list(key).add(1)));
  const calls = settled([run('a', hold), list('a').add(2)]);
  await noted('held a');
  const terminated = sup.terminateChild('lists');
  open('go');
  await terminated;
  t.equal((await calls)[0], 'finished');
  t.equal(notes().filter((note) => note.startsWith('disposed')).length, 3);
  t.strictSame(workersOf(sup), []);
  await t.rejects(list('a').add(1), { code: 'ERR_NOT_RUNNING' });

  await sup.restartChild('lists');
  t.strictSame(await list('a').add(3), [3]);
  await sup.terminateChild('lists');
  await sup.deleteChild('lists');
  await t.rejects(list('a').add(1), { message: /lists/ });
  t.strictSame(sup.health().keyedActors, []);
});

for (const shutdown of ['60s', 0]) {
  t.test(
    `with a shutdown of ${shutdown}, calls that wait through a group's restart keep their order`,
    async (t) => {
      const { sup, list, run, noted, open } = await withLists(t, {
        strategy: 'one_for_all',
        intensity: 1,
        spec: { shutdown },
        after: [{ id: 'sibling', start: (ctx) => ctx }],
      });
      await list('a').add(0);
      const calls = settled([run('a', hold), list('a').add(1), list('a').add(2)]);
      await noted('held a');
      const restarted = next(sup, 'child.start', ({ path }) => path === 'sibling');
      sup.get('sibling').exit(new Error('lost'));
      const { threadId } = workersOf(sup)[0];
      if (shutdown !== 0) await new Promise((resolve) => setImmediate(resolve)).then(() => open('go'));
      await restarted;
      t.strictSame(await calls, [shutdown === 0 ? 'ERR_NOT_RUNNING' : 'finished', [1], [1, 2]]);
      t.equal(workersOf(sup).length, 1);
      t.not(workersOf(sup)[0].threadId, threadId);
    },
  );
}

t.test('once it has been killed, no call brings a worker back', async (t) => {
  const { sup, list, run, noted } = await withLists(t, { spec: { shutdown: 0 } });
  const calls = settled([run('a', hold), list('a').add(1)]);
  await noted('held a');
  await sup.terminateChild('lists');
  t.strictSame(await calls, ['ERR_NOT_RUNNING', 'ERR_NOT_RUNNING']);
  await t.rejects(list('b').add(1), { code: 'ERR_NOT_RUNNING' });
  t.strictSame(workersOf(sup), []);
});

t.test('a dispose that hangs is killed at the shutdown of the child', async (t) => {
  const { sup, list } = await withLists(t, {
    actor: actors.process,
    spec: { shutdown: 100 },
    onDispose: ({ gate }) => gate('never'),
  });
  await list('a').add(1);
  const exited = next(sup, 'child.exit');
  await sup.stop();
  t.match(await exited, { path: 'lists', reason: 'killed' });
  t.strictSame(workersOf(sup), []);
});

t.test(
  'stop() answers the calls that wait, and at its timeout fails them and leaves no worker',
  async (t) => {
    const drained = await withLists(t);
    const calls = settled([drained.run('a', hold), drained.list('a').add(1)]);
    const stopped = drained.sup.stop();
    drained.open('go');
    await stopped;
    t.strictSame(await calls, ['finished', [1]]);
    t.ok(drained.notes().includes('disposed a'));

    const { sup, list, run, noted } = await withLists(t);
    const errors = Promise.all([run('a', hold), list('a').add(1)].map(failure));
    await noted('held a');
    await sup.stop({ timeout: 20 });
    t.match(await errors, [{ code: 'ERR_NOT_RUNNING' }, { code: 'ERR_NOT_RUNNING' }]);
    t.strictSame(workersOf(sup), []);
  },
);

t.test('it can be stopped while it replaces a worker', async (t) => {
  const { sup, list, run } = await withLists(t);
  const calls = settled([run('a', () => process.exit(1)), list('a').add(1)]);
  await next(sup, 'worker.start');
  await sup.terminateChild('lists');
  t.strictSame(await calls, ['ERR_WORKER_CRASH', 'ERR_NOT_RUNNING']);
  t.strictSame(workersOf(sup), []);
});
