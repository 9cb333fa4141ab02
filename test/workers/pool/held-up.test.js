// One task must not stall the others, and the workers that make up for it must stay within bounds.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { late, leavesSpinner, slowSetup } from '../../fixtures/stallers.js';
import { add, deaf, gate, spin, where } from '../../fixtures/tasks.js';
import { next, on, seen, start, tempDir, until, WORKERS } from '../../support/index.js';

const workersOf = (sup) => sup.health().pools.flatMap(({ workers }) => workers);
const living = (sup) => workersOf(sup).filter(({ state }) => state !== 'stopping');

async function withLateSetup(t, isolation, pool) {
  const READY = join(tempDir(t), 'ready');
  const sup = await start(t, on(isolation, { env: { READY }, startTimeout: '1h', ...pool }));
  await sup.run(add, [1, 2]);
  return { sup, ready: () => writeFileSync(READY, '') };
}

t.jobs = 3;

for (const isolation of WORKERS) {
  t.test(
    `${isolation}: a hung setup whose callers have left holds up nobody, and health names it`,
    async (t) => {
      const { sup, ready } = await withLateSetup(t, isolation);
      t.match(await sup.spawn(late, undefined, { deadline: 50 }).outcome, { status: 'timeout', attempts: 0 });
      t.equal(await sup.run(add, [1, 2]), 3);
      t.match(sup.health(), {
        status: 'degraded',
        reasons: [/"late" is still loading on worker .*-1, and its callers have left/],
      });
      ready();
      await until(() => sup.health().status === 'ok');
      t.equal(await sup.run(late), 'ready');
    },
  );

  t.test(`${isolation}: on a shared worker, a hung setup keeps no other task from loading`, async (t) => {
    const { sup, ready } = await withLateSetup(t, isolation, { concurrency: 4 });
    const waiting = sup.spawn(late);
    t.ok(await sup.run(where));
    ready();
    t.equal(await waiting.result, 'ready');
  });

  t.test(
    `${isolation}: a finished task's spinning timer fails neither the next call nor its load`,
    async (t) => {
      const sup = await start(t, on(isolation, { startTimeout: '1h' }));
      await sup.run(add, [1, 2]);
      await sup.run(leavesSpinner, { after: 0 });
      await until(async () => (await sup.run(add, [1, 2])) && workersOf(sup).length === 2);
      t.match(sup.health().reasons, [/Worker .*-1 has no task, and does not answer/]);

      const gone = next(sup, 'worker.exit');
      t.match((await gone).error.message, /stopped answering/);
      await sup.run(leavesSpinner, { after: 200 });
      t.equal(await sup.run(slowSetup), 'ready', 'the timer began to spin in the middle of that setup');
    },
  );

  t.test(`${isolation}: a neighbour's long grace does not shield a task that spins`, async (t) => {
    const sup = await start(t, on(isolation, { concurrency: 2 }));
    const patient = sup.spawn(deaf, undefined, { grace: '1h' });
    await seen(patient, 'waiting');
    const spinning = sup.spawn(spin, undefined, { grace: 0 });
    await seen(spinning, 'spinning');
    patient.cancel();
    spinning.cancel();
    t.equal((await next(sup, 'worker.exit')).reason, 'killed');
  });
}

t.test('hung setups never take more than twice the size', async (t) => {
  const { sup } = await withLateSetup(t, 'thread');
  for (let round = 0; round < 3; round++) {
    await sup.spawn(late, undefined, { deadline: 50 }).outcome;
    t.equal(await sup.run(add, [round, 1]), round + 1);
    t.equal(living(sup).length, 2);
  }
});

t.test('a worker that answers again is kept, and the pool still runs one task at a time', async (t) => {
  const sup = await start(t, on('thread'));
  const flags = new Int32Array(new SharedArrayBuffer(8));
  await sup.run(leavesSpinner, { after: 0, until: flags });
  await until(() => Atomics.load(flags, 1) === 1);
  t.equal(await sup.run(add, [1, 2]), 3);
  Atomics.store(flags, 0, 1);
  await until(() => sup.health().status === 'ok');
  const [first, second] = [sup.spawn(gate), sup.spawn(gate)];
  await seen(first, 'waiting');
  t.match(sup.health(), {
    tasks: { running: 1, queued: 1 },
    pools: [{ restarts: 0, workers: { length: 2 } }],
  });
  for (const call of [first, second]) call.send(1);
});

t.test('a frozen process holds up no later call, and loses the one that it had not started', async (t) => {
  const sup = await start(t, on('process'));
  const { pid } = await sup.run(where);
  process.kill(pid, 'SIGSTOP');
  const stranded = sup.spawn(where);
  await until(() => sup.health().status === 'degraded');
  t.not((await sup.run(where)).pid, pid);
  t.equal(stranded.status, 'queued');
  t.not((await stranded.result).pid, pid);
});

for (const [concurrency, maxTasks, running] of [
  [10, 10, 20],
  [10, 1, 4],
  [3, 2, 6],
]) {
  t.test(
    `size 2, concurrency ${concurrency} and maxTasks ${maxTasks} run ${running} at once, on 4 workers at most`,
    async (t) => {
      const sup = await start(t, on('thread', { size: 2, concurrency, maxTasks }));
      const most = { workers: 0, running: 0 };
      sup.on('task.start', () => {
        most.workers = Math.max(most.workers, living(sup).filter(({ tasks }) => tasks.length > 0).length);
        most.running = Math.max(most.running, sup.health().tasks.running);
      });
      const calls = Array.from({ length: running + 6 }, () => sup.spawn(gate));
      await until(() => most.running >= running);
      for (const call of calls) call.send('done');
      t.ok((await sup.collect(calls)).every(({ value }) => value === 'done'));
      t.equal(most.running, running);
      t.ok(most.workers <= 4, `${most.workers} workers`);
    },
  );
}

t.test('a hung setup that stands aside makes way for a slow one that is sound', async (t) => {
  const { sup } = await withLateSetup(t, 'thread');
  for (const task of [late, slowSetup]) {
    await sup.spawn(task, undefined, { deadline: 50 }).outcome;
    await sup.run(add, [1, 2]);
  }
  await until(() => sup.health().status === 'ok');
  t.strictSame(
    living(sup)
      .map(({ id }) => id)
      .slice(0, 1),
    ['thread-2'],
  );
});
