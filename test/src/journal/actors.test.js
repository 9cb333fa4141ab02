import { writeFileSync } from 'node:fs';
import { createSupervisor } from 'overtree';
import t from 'tap';
import { children, counter, lazy } from '../../fixtures/journal/actors.js';
import {
  becomes,
  host,
  journalAt,
  onBoth,
  postgres,
  scratch,
  skip,
  sqliteAt,
} from '../../fixtures/journal/support.js';
import * as tasks from '../../fixtures/journal/tasks.js';
import { failure, next, start, until } from '../../support/index.js';

const ACTORS = [['one'], ['many', 'a'], ['many', '☃'.repeat(1024)]];

onBoth(t, (t, fresh) => {
  t.test('what an actor has saved is there after a crash and a restart, by path and key', async (t) => {
    const at = fresh(t);
    const first = await host(t, at, {}, { children });
    for (const [index, which] of ACTORS.entries()) {
      t.same(await first.actor(...which).read(), { count: 0, saved: undefined });
      await first.actor(...which).add(10 * index);
      await first.actor(...which).twice();
      t.match(await failure(first.actor(...which).crash()), { code: 'ERR_WORKER_CRASH' });
      t.equal((await first.actor(...which).read()).count, 10 * index + 2);
    }
    await first.stop();
    const second = await host(t, at, {}, { children });
    for (const [index, which] of ACTORS.entries())
      t.equal(await second.actor(...which).add(1), 10 * index + 3);
  });
});

t.test('an object can save as it is disposed of', async (t) => {
  const at = sqliteAt(t);
  const options = {
    children: [
      { id: 'one', actor: lazy },
      { id: 'many', actor: lazy, keyed: {} },
    ],
  };
  for (const notes of [['first'], ['first', 'second']]) {
    const sup = await host(t, at, {}, options);
    for (const which of ACTORS) t.same(await sup.actor(...which).add(notes.at(-1)), notes);
    await sup.stop();
  }
});

t.test('a state that cannot be stored is refused, and so is any without a journal', async (t) => {
  const sup = await host(t, sqliteAt(t), {}, { children, journal: { maxValueMb: 1 } });
  const plain = await start(t, { children });
  for (const which of ACTORS) {
    await sup.actor(...which).add(1);
    t.match(await failure(sup.actor(...which).save(Buffer.alloc(2 ** 21))), { code: 'ERR_LIMIT' });
    t.same(await sup.actor(...which).read(), { count: 1, saved: 1 });
    t.match(await failure(plain.actor(...which).add(1)), { message: /ctx\.save\(\) needs a journal/ });
  }
});

t.test("a run's calls of an actor are recorded", async (t) => {
  const sup = await host(t, sqliteAt(t), tasks, { children });
  const steps = [
    ['actor', 'many', 'a', 'add', 5],
    ['actor', 'one', null, 'add', 7],
    ['waitFor', 'x'],
  ];
  const handle = await sup.runs.start(tasks.script, { steps }, { isolation: 'thread' });
  await becomes(sup, handle.id, 'waiting');
  await handle.signal('x', 0);
  t.same(await handle.result, [5, 7, 0]);
  t.same([await sup.actor('many', 'a').add(0), await sup.actor('one').add(0)], [5, 7]);
});

t.test('a run that fails because the root has given up is left to the next start', async (t) => {
  const [at, { file }] = [sqliteAt(t), scratch(t)];
  const tree = { children: [{ id: 'one', actor: counter }], intensity: 0, logger: false };
  const doomed = await createSupervisor({ journal: journalAt(at, { tasks: [tasks.script] }), ...tree });
  const steps = [
    ['effect', 'before'],
    ['all', ['catch', ['actor', 'one', null, 'crash']], ['actor', 'one', null, 'add', 3]],
  ];
  await doomed.runs.start(tasks.script, { file, steps }, { runId: 'r' });
  t.match(await failure(doomed.done), { code: 'ERR_RESTART_LIMIT' });

  // This one has an actor that does not crash.
  const sup = await host(t, at, tasks, { children: [{ id: 'one', actor: lazy }] });
  t.match(await (await sup.runs.get('r')).result, ['before', [String, [3]]]);
});

t.test(
  'a run calls a stale object again, and outlasts a save that finds the server away',
  { skip },
  async (t) => {
    const [server, { file, lines }] = [await postgres(t), scratch(t)];
    const at = server.at();
    const [a, b] = await Promise.all([host(t, at, {}, { children }), host(t, at, tasks, { children })]);
    await b.actor('many', 'k').read();
    await a.actor('many', 'k').add(1);
    const steps = [
      ['actor', 'many', 'k', 'add', 10],
      ['gate', 'away'],
      ['actor', 'many', 'k', 'add', 100],
    ];
    const handle = await b.runs.start(tasks.script, { file, steps });
    await until(() => lines().length === 1);
    await server.halt();
    const refused = next(b, 'task.end', ({ execution }) => execution.name === 'script');
    writeFileSync(`${file}.away`, '');
    await refused;
    await server.boot();
    t.same(await handle.result, [11, undefined, 111]);
  },
);

t.test(
  'of two hosts with an object for one key, the stale one cannot save, and is replaced',
  { skip },
  async (t) => {
    const at = (await postgres(t)).at();
    const [a, b] = await Promise.all([host(t, at, {}, { children }), host(t, at, {}, { children })]);
    for (const which of ACTORS) {
      await b.actor(...which).read();
      t.equal(await a.actor(...which).add(1), 1);
      t.match(await failure(b.actor(...which).add(10)), { code: 'ERR_SAVE_CONFLICT' });
      t.equal(await b.actor(...which).add(10), 11);
    }
  },
);
