import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import * as actors from '../../../fixtures/keyed-actors.js';
import { failure, isAlive, ROOT, start, tempDir, until } from '../../../support/index.js';
import { settled, withLists } from '../actors/keyed/support.js';

t.jobs = 2;

const DEATHS = {
  exit: () => process.exit(3),
  uncaught: () => new Promise(() => setTimeout(() => JSON.parse('{'))),
  signal: () => process.kill(process.pid, 'SIGKILL'),
  memory: () => {
    for (const kept = []; ;) kept.push(Buffer.alloc(1 << 20, 1));
  },
};

for (const [place, reasons] of [
  ['thread', ['exit', 'uncaught']],
  ['process', Object.keys(DEATHS)],
]) {
  t.test(`${place}: a worker that dies loses only its own keys, and uses no restart budget`, async (t) => {
    const lists = await withLists(t, { actor: actors[place], keyed: { workers: 2 } });
    const { sup, list, run, notes, noted, census } = lists;
    const home = JSON.stringify(await list('victim').where());
    const keys = { near: undefined, far: undefined };
    for (let key = 0; !keys.near || !keys.far; key++)
      keys[JSON.stringify(await list(`k${key}`).where()) === home ? 'near' : 'far'] = `k${key}`;

    for (const [round, reason] of reasons.entries()) {
      const { pid } = await list('victim').where();
      const bystander = failure(run(keys.near, ({ note, gate }, r) => (note(r), gate('never')), reason));
      await noted(`${reason} ${keys.near}`);
      const calls = [list('victim').add(0), failure(run('victim', DEATHS[reason]))];
      const later = [1, 2, 3].map((item) => list('victim').add(item));
      t.match(await calls[1], { code: 'ERR_WORKER_CRASH', reason });
      t.match(await bystander, { code: 'ERR_WORKER_CRASH' });
      t.strictSame(await Promise.all(later), [[1], [1, 2], [1, 2, 3]], 'waiting calls keep their order');
      if (place === 'process') t.notOk(isAlive(pid), 'the old object is dead before the new one is made');
      t.strictSame(await list(keys.near).add(1), [1]);
      t.equal((await list(keys.far).add(1)).length, round + 1);
      t.equal(census().workersLost, round + 1);
    }
    t.notMatch(notes().join(), 'disposed');
    t.match(sup.health(), { status: 'ok', tree: [{ state: 'running', restarts: 0 }] });
  });
}

t.test('a worker that dies while it is idle is replaced only by the next call', async (t) => {
  const { sup, list, run, census, open } = await withLists(t);
  await run('a', ({ items, gate }) => void (items.push(1), gate('die').then(() => JSON.parse('{'))));
  open('die');
  await until(() => census().workersLost === 1);
  t.match([census().active, sup.health().pools.flatMap(({ workers }) => workers).length], [0, 0]);
  t.strictSame(await list('a').add(2), [2]);
});

t.test(
  'a call that hangs has its worker replaced, once the other objects have been disposed of',
  async (t) => {
    const { sup, list, run, notes, census } = await withLists(t, { actor: actors.hasty });
    await Promise.all([list('hangs').add(1), list('other').add(1)]);
    t.strictSame(await settled([run('hangs', ({ gate }) => gate('never')), list('hangs').add(2)]), [
      'ERR_TASK_TIMEOUT',
      [2],
    ]);
    t.strictSame(notes(), ['create hangs', 'create other', 'disposed other', 'create hangs']);
    t.match([census(), sup.health()], [{ workersLost: 1 }, { status: 'ok', abandoned: { length: 0 } }]);
  },
);

t.test('a call that spins has its worker killed', async (t) => {
  const { list, run, census } = await withLists(t, { actor: actors.hasty });
  await list('spins').add(1);
  const calls = [run('spins', ({ tasks }) => tasks.busy(Infinity)), list('spins').add(2)];
  t.strictSame(await settled(calls), ['ERR_TASK_TIMEOUT', [2]]);
  t.equal(census().workersLost, 1);
});

t.test(
  "a timer that spins has its worker killed, when a call has waited out the actor's timeout",
  async (t) => {
    const { list, run, open, census } = await withLists(t, { actor: actors.hasty });
    await run('a', ({ gate, tasks }) => void gate('spin').then(() => tasks.busy(Infinity)));
    open('spin');
    t.match(
      await until(() =>
        list('b')
          .add(1)
          .then(
            () => undefined,
            (error) => error,
          ),
      ),
      { code: 'ERR_TASK_TIMEOUT' },
    );
    t.strictSame(await list('b').add(2), [2]);
    t.equal(census().workersLost, 1);
  },
);

t.test('while its module is broken on disk, only calls that need a new worker fail', async (t) => {
  const file = join(tempDir(t), 'actor.mjs');
  const write = (edition) =>
    writeFileSync(
      file,
      `import { createRequire } from 'node:module';
      const { defineActor } = createRequire(${JSON.stringify(join(ROOT, 'package.json'))})('overtree');
      const create = () => ({ edition: () => ${edition}, exit: () => process.exit(1) });
      export const actor = defineActor({ name: 'editions', module: import.meta.url, create });`,
    );
  write(1);
  const { actor } = await import(pathToFileURL(file));
  const sup = await start(t, { intensity: 0, children: [{ id: 'editions', actor, keyed: {} }] });
  const object = sup.actor('editions', 'a');
  write('(');
  t.equal(await object.edition(), 1);
  t.strictSame(await settled([object.exit(), object.edition(), object.edition()]), [
    'ERR_WORKER_CRASH',
    'ERR_WORKER_START',
    'ERR_WORKER_START',
  ]);
  await t.rejects(sup.startChild({ id: 'second', actor, keyed: { workers: 2 } }), {
    message: /SyntaxError|Unexpected/,
  });
  write(2);
  t.equal(await until(() => object.edition().catch(() => undefined)), 2);
  t.strictSame(
    sup.health().pools.flatMap(({ name, workers }) => workers.map(() => name)),
    ['child:editions#1'],
  );
});

for (const [how, stop] of Object.entries({
  terminateChild: (sup) => sup.terminateChild('lists'),
  'stop()': (sup) => sup.stop({ timeout: 4000 }),
}))
  t.test(`at ${how}, idle objects are disposed of without waiting for a slow call`, async (t) => {
    const { sup, list, run, noted, open } = await withLists(t, { spec: { shutdown: '1m' } });
    await list('idle').add(1);
    const slow = settled([run('slow', ({ gate }) => gate('go'))]);
    await noted('create slow');
    const stopped = stop(sup);
    t.ok(await noted('disposed idle'));
    open('go');
    await Promise.all([slow, stopped]);
  });

t.test('a disposal that calls its own actor is refused at once, and costs no other object', async (t) => {
  const onDispose = ({ ctx }) => ctx.actor('lists', 'index').add(ctx.key);
  const { list, logger, census } = await withLists(t, { keyed: { maxActive: 1 }, onDispose });
  await list('a').add(1);
  t.strictSame(await list('b').add(2), [2]);
  t.match(
    logger.lines.find(({ err }) => err),
    { key: 'a', err: { message: /cannot call that actor/ } },
  );
  t.equal(census().workersLost, 0);
});
