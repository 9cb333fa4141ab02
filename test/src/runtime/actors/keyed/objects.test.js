import t from 'tap';
import { thread as counter } from '../../../../fixtures/actors.js';
import { hasty, Refusal, TIMEOUT_MS } from '../../../../fixtures/keyed-actors.js';
import { failure, isAlive, next, until } from '../../../../support/index.js';
import { settled, withLists } from './support.js';

t.jobs = 2;

t.test(
  'an idle object is disposed of, one that has a call is not, and the key comes back empty',
  async (t) => {
    const { list, run, noted, notes, open, census } = await withLists(t, { keyed: { idleTimeout: 20 } });
    const busy = run('busy', ({ gate }) => gate('go'));
    await list('idle').add(1);
    await noted('disposed idle');
    t.notOk(notes().includes('disposed busy'));
    open('go');
    await busy;
    await noted('disposed busy');
    await until(() => census().active === 0);
    t.strictSame(await list('idle').add(2), [2]);
  },
);

t.test('at maxActive the least recently used object makes room', async (t) => {
  const { list, notes } = await withLists(t, { keyed: { maxActive: 2 } });
  for (const key of ['a', 'b', 'a', 'c', 'b']) await list(key).add(1);
  t.strictSame(notes(), ['create a', 'create b', 'disposed b', 'create c', 'disposed a', 'create b']);
});

for (const maxActive of [1, 5]) {
  t.test(`under load there are never more than ${maxActive} objects, nor two for one key`, async (t) => {
    const { run, notes } = await withLists(t, {
      keyed: { maxActive, idleTimeout: 2 },
      onCreate: ({ ctx, sleep }) => ctx.key % 4 === 0 && sleep(1),
      onDispose: ({ ctx, sleep }) => ctx.key % 3 === 0 && sleep(2),
    });
    const work = ({ sleep }, slow) => slow && sleep(1);
    await Promise.all(Array.from({ length: 200 }, (_, i) => run((i * i + 7 * i) % 23, work, i % 5 === 0)));
    const alive = new Set();
    const offences = notes().filter((note) => {
      const [what, key] = note.split(' ');
      return what === 'create' ? alive.has(key) || alive.add(key).size > maxActive : !alive.delete(key);
    });
    t.ok(notes().length > 20);
    t.strictSame(offences, []);
  });
}

t.test("a key's next object waits until the last has been disposed of, and other keys do not", async (t) => {
  const { list, noted, notes, open } = await withLists(t, {
    keyed: { idleTimeout: 0 },
    onDispose: ({ ctx, gate, note }) => ctx.key === 'a' && (note('saving'), gate('saved')),
  });
  await list('a').add(1);
  await noted('saving a');
  const again = list('a').add(2);
  t.strictSame(await list('b').add(1), [1]);
  open('saved');
  t.strictSame(await again, [2]);
  t.strictSame(
    notes()
      .filter((note) => note.endsWith(' a'))
      .slice(0, 4),
    ['create a', 'saving a', 'disposed a', 'create a'],
  );
});

t.test(
  'a call that waits for room takes the first that comes, however slow another disposal is',
  async (t) => {
    const { list, run, noted, open } = await withLists(t, {
      keyed: { maxActive: 2, idleTimeout: 0 },
      onDispose: ({ ctx, gate, note }) => (note('saving'), ctx.key === 'slow' && gate('saved')),
    });
    await list('slow').add(1);
    await noted('saving slow');
    const busy = run('busy', ({ gate, note }) => (note('held'), gate('go')));
    await noted('held busy');
    const waiting = list('new').add(1);
    open('go');
    await busy;
    t.strictSame(await waiting, [1]);
    open('saved');
  },
);

t.test('a slow create holds up only its key, and a failing one fails only its call', async (t) => {
  const { list, open, census } = await withLists(t, {
    keyed: { maxActive: 2 },
    onCreate: ({ ctx, gate, Refusal }) => {
      if (ctx.key === 'slow') return gate('go');
      if (!globalThis.failed) throw (globalThis.failed = new Refusal('not yet'));
    },
  });
  const slow = list('slow').add(1);
  const [first, second] = [failure(list('a').add(1)), list('a').add(2)];
  t.ok((await first) instanceof Refusal);
  t.strictSame(await second, [2]);
  open('go');
  t.strictSame(await slow, [1]);
  t.equal(census().workersLost, 0);
});

t.test('a failing dispose is logged, and its room is free', async (t) => {
  const { list, logger, census } = await withLists(t, {
    keyed: { maxActive: 1 },
    onDispose: () => Promise.reject(new Error('disk full')),
  });
  await list('a').add(1);
  t.strictSame(await list('b').add(1), [1]);
  t.match(
    logger.lines.filter(({ level }) => level === 'error'),
    [{ key: 'a', err: { message: 'disk full' } }],
  );
  t.equal(census().workersLost, 0);
});

t.test('dispose saves through ctx.run, ctx.exec and ctx.actor, on eviction and on stop()', async (t) => {
  const { sup, list, notes } = await withLists(t, {
    keyed: { maxActive: 2 },
    before: [{ id: 'counter', actor: counter }],
    onDispose: async ({ ctx, items, tasks, note }) => {
      const sum = await ctx.run(tasks.add, items, { isolation: 'thread' });
      const { stdout } = await ctx.exec('echo', [`${sum}`]);
      await ctx.actor('counter').add(sum);
      note(`saved ${stdout.trim()}, aborted ${ctx.signal.aborted},`);
    },
  });
  for (const key of [1, 2, 3]) await Promise.all([list(key).add(key), list(key).add(10)]);
  t.equal(await sup.actor('counter').add(0), 11);
  await sup.stop();
  t.strictSame(
    notes()
      .filter((note) => note.startsWith('saved'))
      .sort(),
    [1, 2, 3].map((key) => `saved ${key + 10}, aborted true, ${key}`),
  );
});

t.test('stop() disposes of a thousand objects, at most 256 at a time', async (t) => {
  const { sup, list, notes } = await withLists(t, {
    spec: { shutdown: '60s' },
    onDispose: ({ note, sleep }) => (note('saving'), sleep(5)),
  });
  await Promise.all(Array.from({ length: 1000 }, (_, key) => list(key).add(1)));
  await sup.stop();
  let [saving, most, disposed] = [0, 0, 0];
  for (const note of notes()) {
    if (note.startsWith('saving')) most = Math.max(most, ++saving);
    else if (note.startsWith('disposed')) (saving--, disposed++);
  }
  t.strictSame([disposed, most], [1000, 256]);
});

t.test(
  "an object's children and programs end with it, though nobody awaits them, and no other's do",
  async (t) => {
    const { sup, list, run, census } = await withLists(t, { keyed: { maxActive: 2 } });
    const begin = async ({ ctx, tasks, items, dir, gate }) => {
      void ctx.run(tasks.nap, 1e6, { isolation: 'inline' });
      void ctx.exec('sh', ['-c', `echo $$ > new; mv new ${ctx.key}; exec sleep 1000`], { cwd: dir });
      await gate(ctx.key);
      items.push(Number((await ctx.exec('cat', [ctx.key], { cwd: dir })).stdout));
      return items[0];
    };
    const [first, second] = [await run('a', begin), await run('b', begin)];
    const ended = next(sup, 'task.end', ({ execution }) => execution.name === 'nap');
    await list('c').add(1);
    t.match(await ended, { outcome: { status: 'cancelled' } });
    await until(() => !isAlive(first));
    t.strictSame(await list('b').add(0), [second, 0]);
    t.match(
      [isAlive(second), sup.health().tasks.byName.nap, census()],
      [true, { running: 1 }, { workersLost: 0 }],
    );
    await sup.stop();
    t.notOk(isAlive(second));
  },
);

t.test('an object that has gone can start nothing more', async (t) => {
  const { run } = await withLists(t, { keyed: { maxActive: 1 } });
  await run('a', ({ ctx }) => void (globalThis.stale = ctx));
  await t.rejects(
    run('b', ({ tasks }) => globalThis.stale.run(tasks.echo, 1)),
    { code: 'ERR_TASK_CANCELLED' },
  );
});

t.test('a call that times out and then ends costs only its own object', async (t) => {
  const { list, run, notes, census } = await withLists(t, {
    actor: hasty,
    onCreate: ({ ctx, sleep }) =>
      ctx.key === 'unborn' && sleep(1e6, 0, { signal: ctx.signal }).catch(() => {}),
  });
  for (const key of ['waits', 'computes', 'other']) await list(key).add(1);
  t.strictSame(
    await settled([
      run('waits', ({ ctx, tasks }) => ctx.run(tasks.nap, 1e6, { isolation: 'inline' })),
      list('waits').add(2),
      run('unborn', ({ note }) => note('ran')),
    ]),
    ['ERR_TASK_TIMEOUT', [2], 'ERR_TASK_TIMEOUT'],
  );
  t.notOk(notes().includes('ran unborn'), 'a method does not begin once create has used up its time');

  t.strictSame(
    await settled([
      run('computes', ({ tasks }, ms) => tasks.busy(ms), TIMEOUT_MS + 20),
      list('computes').add(2),
    ]),
    ['ERR_TASK_TIMEOUT', [2]],
  );
  t.strictSame(await list('other').add(2), [1, 2]);
  t.equal(census().workersLost, 0);
});

t.test('a background loop that ends with the abort costs no other object its worker', async (t) => {
  const { list, run, noted, census } = await withLists(t, { keyed: { maxActive: 2 } });
  await run('looping', ({ ctx, sleep }) => void sleep(2 ** 30, 0, { signal: ctx.signal }));
  await list('kept').add(1);
  await list('new').add(1);
  await noted('disposed looping');
  t.strictSame(await list('kept').add(2), [1, 2]);
  t.equal(census().workersLost, 0);

  await run('kept', () => void Promise.reject(new Error('A real fault.')));
  await until(() => census().workersLost === 1);
});
