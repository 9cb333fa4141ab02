import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import t from 'tap';
import * as blockers from '../../../fixtures/blockers.js';
import { echo } from '../../../fixtures/tasks.js';
import { memoryLogger, start } from '../../../support/index.js';

const blockMs = 100;

for (const name of ['early', 'late', 'nibbler']) {
  t.test(
    `a task that blocks the loop (${name}) is named once in a warning, and stays where it is`,
    async (t) => {
      const logger = memoryLogger();
      const sup = await start(t, { logger, classify: { blockMs } });
      const events = [];
      sup.on('task.blocking', (event) => events.push(event));
      for (let i = 0; i < 4; i++) t.match(await sup.spawn(blockers[name]).outcome, { isolation: 'inline' });
      t.match(events[0], { execution: { name }, moved: false });
      t.ok(events[0].blockedMs >= blockMs);
      t.match(
        logger.lines
          .filter(({ level }) => level === 'warn')
          .map(({ message }) => message)
          .join('\n'),
        new RegExp(`^Task "${name}" blocked the event loop for \\d+ ms.*$`),
      );
    },
  );

  t.test(`with adaptive on, it (${name}) moves to a thread after three times`, async (t) => {
    const sup = await start(t, { classify: { blockMs, adaptive: true } });
    const moves = [];
    sup.on('task.blocking', ({ moved }) => moves.push(moved));
    const places = [];
    for (let i = 0; i < 4; i++) places.push((await sup.spawn(blockers[name]).outcome).isolation);
    t.strictSame(
      [places, moves],
      [
        ['inline', 'inline', 'inline', 'thread'],
        [false, false, true],
      ],
    );
    t.match(sup.explain(blockers[name]).reason, /repeatedly blocked/);
  });
}

t.test("a task that only waits is not blamed, not even for its child's blocking", async (t) => {
  const sup = await start(t, { classify: { blockMs } });
  const named = [];
  sup.on('task.blocking', ({ execution }) => named.push(execution.name));
  await sup.run(blockers.patient);
  t.strictSame(named, ['early']);
});

t.test('a chain of in-process calls lets the event loop turn', async (t) => {
  const sup = await start(t);
  let turned = false;
  setTimeout(() => (turned = true), 20);
  while (!turned) await sup.run(echo);
  t.ok(sup.health().tasks.ok > 0);
});

t.test(
  'time spent waiting for a CPU is not counted',
  { skip: process.platform !== 'linux' && 'only Linux tells' },
  async (t) => {
    const sup = await start(t, { classify: { blockMs } });
    const named = [];
    sup.on('task.blocking', ({ execution }) => named.push(execution.name));
    let readings = 0;
    const { readFileSync } = fs;
    // Each reading says that the thread has waited for another minute.
    fs.readFileSync = (path, ...rest) =>
      path === '/proc/thread-self/schedstat' ? `0 ${++readings * 60e9} 0` : readFileSync(path, ...rest);
    syncBuiltinESMExports();
    t.teardown(() => (Object.assign(fs, { readFileSync }), syncBuiltinESMExports()));
    for (const name of ['early', 'late']) await sup.run(blockers[name]);
    t.strictSame(named, []);
  },
);
