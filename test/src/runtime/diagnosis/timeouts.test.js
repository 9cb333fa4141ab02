import { Session } from 'node:inspector';
import t from 'tap';
import * as stuck from '../../../fixtures/stuck.js';
import { failure, memoryLogger, next, on, seen, start, WORKERS } from '../../../support/index.js';
import { heard, lineOf } from '../../../support/stacks.js';

const hasStack = ({ error }) => error.taskStack !== undefined;
const QUICKLY = { timeout: 100, grace: 100 };

for (const isolation of WORKERS) {
  t.test(`a timeout in a ${isolation} worker`, async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, { ...on(isolation), logger });
    const overrun = (task, options = QUICKLY, input) => heard(() => sup.spawn(task, input, options).outcome);

    await t.test("names the worker and the line, and has only the user's frames", async (t) => {
      const { error, worker, pool } = await overrun(stuck.backtracks);
      const frames = error.taskStack.split('\n');
      t.strictSame(
        [error.activity, error.worker, error.pool, pool],
        ['computing', worker, isolation, isolation],
      );
      t.equal(frames[0], '    at RegExp.test (<anonymous>)');
      t.match(frames[1], lineOf('backtracks'));
      t.strictSame(
        frames.slice(1).map((frame) => frame.includes('stuck.js')),
        [true, true],
      );
      t.equal(
        error.message,
        `Task "backtracks" ran longer than its timeout of 100ms on ${worker}. It was computing, in:\n${error.taskStack}`,
      );
      t.match(error.stack, error.message);
      t.match(
        logger.lines.findLast(({ err }) => err === error),
        { level: 'warn', worker, pool, message: error.message },
      );
    });

    await t.test('says which task its worker was killed for', async (t) => {
      const killed = next(sup, 'worker.exit', ({ execution }) => execution?.name === 'spins');
      const { id, worker } = await sup.spawn(stuck.spins, undefined, QUICKLY).outcome;
      t.match(await killed, {
        reason: 'killed',
        worker: { id: worker },
        execution: { id },
        detail:
          /^Task "spins" ran longer than its timeout of 100ms on \S+\. [^\n]* It did not stop when told to\.$/,
      });
    });

    for (const [task, line] of [
      [stuck.checks, 'checks'],
      [stuck.starves, 'starves'],
      [stuck.logs, 'logs'],
    ]) {
      await t.test(`finds a task that ${line}`, async (t) => {
        const { error } = await heard(() => sup.spawn(task, undefined, QUICKLY).outcome, hasStack);
        t.match(error.taskStack, lineOf(line));
        t.notMatch(error.taskStack, /dist.(lib|workers|src)|async_hooks/);
      });
    }

    await t.test(
      'shows the check at which a task that was waiting has stopped, and its worker stays',
      async (t) => {
        const { error, worker } = await heard(
          () => sup.spawn(stuck.pausesAndChecks, undefined, { timeout: 50, grace: Infinity }).outcome,
          hasStack,
        );
        t.match(error.taskStack, lineOf('pauses and checks'));
        t.equal((await sup.spawn(stuck.quick).outcome).worker, worker);
      },
    );

    await t.test('tells waiting from computing', async (t) => {
      const { error } = await overrun(stuck.waits);
      t.strictSame([error.activity, error.taskStack], ['waiting', undefined]);
      t.match(error.message, /It was waiting, with an idle event loop\.$/);
    });

    await t.test('has a stack for a deadline too, and with no grace at all', async (t) => {
      for (const options of [
        { deadline: 1000, grace: 100 },
        { timeout: 200, grace: 0 },
        { deadline: 1000, grace: 0 },
      ])
        t.match((await overrun(stuck.spins, options)).error.taskStack, lineOf('spins'), options);
    });

    await t.test('gives each attempt a stack of its own', async (t) => {
      const retry = { attempts: 2, backoff: { initial: 1 } };
      const retried = await heard(async () => {
        const handle = sup.spawn(stuck.spins, undefined, { ...QUICKLY, retry });
        const [event, last] = await Promise.all([seen(handle, 'task.retry'), handle.outcome]);
        return { ...event, last };
      });
      t.match(retried, { worker: retried.error.worker, error: { taskStack: lineOf('spins') } });
      t.not(retried.last.worker, retried.worker);
    });

    await t.test(
      "names the child that a parent was waiting for, and shows one in the parent's worker",
      async (t) => {
        const apart = await overrun(
          stuck.parent,
          { timeout: 500 },
          { child: 'spins', options: { isolation } },
        );
        t.match(apart.error.message, /It was waiting, .* Its child "spins" had not ended/);
        const beside = await overrun(
          stuck.parent,
          { timeout: 300 },
          { child: 'spins', options: { isolation: 'auto' } },
        );
        t.match(beside.error.taskStack, lineOf('spins'));
        t.equal(beside.error.busyWith, undefined);
      },
    );

    await t.test('reaches a parent in a worker with its stack', async (t) => {
      const input = { child: 'spins', options: { isolation, ...QUICKLY } };
      const outcome = await heard(() => sup.run(stuck.parent, input));
      t.match(outcome, {
        worker: outcome.error.worker,
        pool: isolation,
        error: { taskStack: lineOf('spins') },
      });
    });
  });

  t.test(`in a shared ${isolation} worker, a task that was held up by another is told which`, async (t) => {
    const sup = await start(t, on(isolation, { concurrency: 2 }));
    const { error } = await heard(async () => {
      await Promise.all([sup.run(stuck.quick), failure(sup.run(stuck.checks, undefined, { timeout: 1 }))]);
      const victim = sup.spawn(stuck.waits, undefined, { timeout: 500 });
      await seen(victim, 'task.start');
      const hog = sup.spawn(stuck.checks);
      return victim.outcome.finally(() => hog.cancel());
    });
    t.match(error, {
      busyWith: 'checks',
      taskStack: lineOf('checks'),
      message: /Its worker was busy with task "checks", in:/,
    });
  });

  t.test(`an actor in a ${isolation} worker`, async (t) => {
    const actor = stuck[`${isolation}Actor`];
    const sup = await start(t, { intensity: Infinity, children: [{ id: 'a', actor }] });
    const { spin, wait, spinSoon } = sup.actor('a');

    const exits = [];
    sup.on('child.exit', ({ error }) => exits.push(error));
    const error = await heard(() => failure(spin()));
    t.match(
      error,
      { worker: 'child:a-1', pool: 'child:a', taskStack: lineOf('spins') },
      'shows where its method was',
    );
    t.equal((await heard(() => failure(wait()))).activity, 'waiting');
    t.ok(exits.includes(error), 'and crashes with that error');

    const held = await heard(async () => {
      await spinSoon();
      return failure(wait());
    });
    t.match(held.taskStack, lineOf('spins'), 'or where a timer of its own holds it up');
  });
}

t.test('a worker in a native call cannot be asked, and is killed all the same', async (t) => {
  const sup = await start(t, on('process'));
  const killed = next(sup, 'worker.exit');
  const { error } = await sup.spawn(stuck.blocks, undefined, { timeout: 1000 }).outcome;
  t.match(error, {
    activity: 'native',
    taskStack: undefined,
    message: /could not be asked where it was: .* native call/,
  });
  t.match(await killed, { reason: 'killed' });
});

t.test('a call that never started says so, and names only its pool', async (t) => {
  const sup = await start(t, on('thread'));
  const hog = sup.spawn(stuck.waits);
  await seen(hog, 'task.start');
  const { error, worker, pool } = await sup.spawn(stuck.quick, undefined, { deadline: 20 }).outcome;
  hog.cancel();
  t.ok(sup.health().tasks.byName.quick.waitMs.p50 >= 19, 'its wait counts');
  t.equal(error.message, 'Task "quick" did not finish within its deadline of 20ms. It had not started.');
  t.strictSame(
    [worker, pool, error.worker, error.pool, error.activity],
    [undefined, 'thread', undefined, 'thread', undefined],
  );
});

t.test('in-process and in serial mode there is no worker to name or ask', async (t) => {
  for (const options of [on('inline'), { ...on('thread'), serial: true }]) {
    const sup = await start(t, options);
    const outcome = await sup.spawn(stuck.waits, undefined, { timeout: 10 }).outcome;
    t.equal(outcome.error.message, 'Task "waits" ran longer than its timeout of 10ms.');
    t.notOk('worker' in outcome || 'pool' in outcome || 'activity' in outcome.error);
  }
});

t.test(
  'while the worker is being asked, its children are already cancelled, and a cancel is too late',
  async (t) => {
    const sup = await start(t, on('thread'));
    const handle = sup.spawn(
      stuck.parent,
      { child: 'spins', options: { isolation: 'process' } },
      { timeout: 1000 },
    );
    const childEnded = await next(sup, 'task.end');
    handle.cancel();
    t.match(childEnded, { execution: { name: 'spins' }, outcome: { status: 'cancelled' } });
    t.equal(handle.status, 'timeout');
  },
);

t.test('a memory kill shows where the task was', async (t) => {
  const sup = await start(t, on('process', { memoryMb: 200 }));
  const died = next(sup, 'worker.exit');
  const { error, worker } = await heard(() => sup.spawn(stuck.hoards).outcome);
  t.match(error, { reason: 'memory', worker, taskStack: lineOf('hoards') });
  t.match(
    error.message,
    new RegExp(`worker ${worker} \\(pid \\d+\\) passed 200 MB[^]*It was computing, in:\n`),
  );
  t.match(await died, { reason: 'memory', execution: { name: 'hoards' } });
});

t.test('inspections', async (t) => {
  const connects = t.capture(Session.prototype, 'connect', Session.prototype.connect);

  await t.test('are not made for calls that end in time, or are cancelled', async (t) => {
    const sup = await start(t, on('thread'));
    await sup.run(stuck.quick, undefined, { timeout: '1m', slowAfter: '1m', grace: 0 });
    const handle = sup.spawn(stuck.checks, undefined, { timeout: '1m' });
    await seen(handle, 'task.start');
    handle.cancel();
    await handle.outcome;
    t.equal(connects().length, 0);
  });

  await t.test(
    'are limited in a storm of timeouts, in which tasks still say where they stopped',
    async (t) => {
      const sup = await start(t, on('thread'));
      const began = performance.now();
      const outcomes = await sup.map(stuck.checks, Array(300), { timeout: 1, grace: '1m' }).toArray();
      const seconds = Math.ceil((performance.now() - began) / 1000) + 1;
      const made = connects().length;
      t.ok(made > 0 && made <= 20 * seconds, `${made} in ${seconds} s`);
      t.ok(outcomes.filter(({ error }) => error.taskStack?.includes(lineOf('checks'))).length > 150);
    },
  );
});
