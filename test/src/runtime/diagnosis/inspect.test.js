import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import * as stuck from '../../../fixtures/stuck.js';
import {
  failure,
  memoryLogger,
  next,
  on,
  PLACES,
  seen,
  start,
  tempDir,
  until,
  WORKERS,
} from '../../../support/index.js';
import { heard, lineOf } from '../../../support/stacks.js';

const workerOf = (sup, pool) =>
  sup
    .health()
    .pools.find(({ name }) => name === pool)
    .workers.at(-1).id;

/** A task that spins until `release` is called. */
async function spinning(t, sup, options) {
  const file = join(tempDir(t), 'released');
  const handle = sup.spawn(stuck.spinsUntil, { file, doc: 7 }, options);
  await seen(handle, 'spinning');
  return { handle, release: () => writeFileSync(file, '') };
}

for (const isolation of WORKERS) {
  t.test(
    `a ${isolation} worker that never yields is inspected and profiled, and goes on unharmed`,
    async (t) => {
      const sup = await start(t, on(isolation));
      const { handle, release } = await spinning(t, sup);
      const id = workerOf(sup, isolation);

      // By then V8 has optimised the loop.
      await until(() => sup.health().pools.some(({ workers }) => workers[0]?.tasks[0]?.runningMs > 200));
      const profiling = sup.profile(id, { duration: 200 });
      await t.rejects(sup.profile(id), { code: 'ERR_LIMIT', message: /already being profiled/ });
      for (const found of await Promise.all([sup.inspect(id), sup.inspect(id)])) {
        t.match(found, { activity: 'computing', stack: lineOf('spins until') });
        t.match(found.tasks, [{ id: handle.id, name: 'spinsUntil', about: { doc: 7 } }]);
      }
      const profile = JSON.parse(JSON.stringify(await profiling));
      const [hottest] = profile.nodes
        .filter(({ callFrame }) => callFrame.url !== '')
        .sort((a, b) => b.hitCount - a.hitCount);
      t.equal(hottest.callFrame.functionName, 'spinUntil');
      t.equal(profile.samples.length, profile.timeDeltas.length);
      t.ok(profile.endTime - profile.startTime >= 190_000);

      release();
      t.match(await handle.outcome, { value: 'released', worker: id, pool: isolation });
      t.strictSame(
        await until(async () => {
          const found = await sup.inspect(id);
          return found.activity === 'waiting' && found;
        }),
        { activity: 'waiting', stack: undefined, tasks: [] },
      );
      t.ok((await sup.profile(id, { duration: 1 })).nodes.length > 0, 'it can be profiled again');
    },
  );

  t.test(`a profile holds up neither the kill of a ${isolation} worker nor a stop`, async (t) => {
    const sup = await start(t, on(isolation));
    const { handle } = await spinning(t, sup);
    const first = failure(sup.profile(workerOf(sup, isolation), { duration: '60s' }));
    await sup.inspect(workerOf(sup, isolation));
    handle.cancel();
    t.match(await first, { code: 'ERR_NOT_INSPECTABLE', message: /the worker ended first/ });

    const { worker } = await sup.spawn(stuck.quick).outcome;
    const second = failure(sup.profile(worker, { duration: '60s' }));
    await sup.inspect(worker);
    await sup.stop();
    t.match(await second, { code: 'ERR_NOT_INSPECTABLE' });
  });

  t.test(
    `slowAfter in a ${isolation} worker gives one event with the stack, and the task goes on`,
    async (t) => {
      const logger = memoryLogger();
      const sup = await start(t, { ...on(isolation), logger });
      const event = await heard(async () => {
        const { handle, release } = await spinning(t, sup, { slowAfter: 50 });
        await seen(handle, 'task.slow');
        release();
        const events = [];
        for await (const each of handle.events()) events.push(each);
        t.strictSame(
          events.map(({ type }) => type).filter((type) => type !== 'task.event'),
          ['task.start', 'task.slow', 'task.end'],
        );
        t.equal(await handle.result, 'released');
        return events.find(({ type }) => type === 'task.slow');
      });
      const evidence = {
        worker: `${isolation}-1`,
        pool: isolation,
        activity: 'computing',
        taskStack: lineOf('spins until'),
        about: { doc: 7 },
      };
      t.match(event, { attempt: 1, ...evidence });
      t.ok(event.runningMs >= 49);
      t.match(
        logger.lines.findLast((line) => line.event === 'task.slow'),
        { level: 'warn', message: /has run for \d+ ms on \S+\. It was computing, in:/, ...evidence },
      );
    },
  );
}

t.test(
  "an actor's worker is inspected by the id that health gives it, and its calls can be slow",
  async (t) => {
    const sup = await start(t, { children: [{ id: 'a', actor: stuck.slowActor, shutdown: 0 }] });
    const slow = next(sup, 'task.slow');
    sup
      .actor('a')
      .spin()
      .catch(() => {});
    t.match(await slow, { execution: { name: 'slowActor.spin' }, worker: 'child:a-1' });
    t.match(await sup.inspect('child:a-1'), { stack: lineOf('spins'), tasks: [{ name: 'slowActor.spin' }] });
    await sup.terminateChild('a');
  },
);

t.test('a worker in a native call is reported as such', async (t) => {
  const sup = await start(t, on('process'));
  const handle = sup.spawn(stuck.blocks);
  await seen(handle, 'task.start');
  const found = await until(async () => {
    const inspection = await sup.inspect('process-1');
    return inspection.activity === 'native' && inspection;
  });
  handle.cancel();
  t.match(found, { stack: undefined, reason: /native call/, tasks: [{ name: 'blocks' }] });
});

t.test('a wrong id or duration is refused by name', async (t) => {
  const sup = await start(t, on('thread'));
  await t.rejects(sup.inspect('thread-1'), { code: 'ERR_WORKER_NOT_FOUND', message: /No worker is running/ });
  await sup.run(stuck.quick);
  await t.rejects(sup.profile('thread-2'), { code: 'ERR_WORKER_NOT_FOUND', message: /"thread-2".*thread-1/ });
  await t.rejects(sup.inspect(1), { code: 'ERR_INVALID_OPTION', message: /workerId/ });
  for (const duration of [0, '61s', Infinity, 'long'])
    await t.rejects(sup.profile('thread-1', { duration }), {
      code: 'ERR_INVALID_OPTION',
      message: /"duration"/,
    });
  await t.rejects(sup.run(stuck.quick, undefined, { slowAfter: 0 }), { message: /"slowAfter"/ });
});

for (const isolation of PLACES) {
  t.test(`slowAfter, ${isolation}: each slow attempt has one event, and a quick one has none`, async (t) => {
    const sup = await start(t, { ...on(isolation), defaults: { isolation, slowAfter: 5 } });
    const attempts = [];
    sup.on('task.slow', ({ attempt }) => attempts.push(attempt));
    await sup.run(stuck.quick, undefined, { slowAfter: '1m' });
    // In-process, this one keeps the timer from its turn.
    for (const task of [stuck.waits, stuck.checks])
      await sup.spawn(task, undefined, { timeout: 30, retry: { attempts: 2, backoff: { initial: 1 } } })
        .outcome;
    t.strictSame(attempts, [1, 2, 1, 2]);
  });
}
