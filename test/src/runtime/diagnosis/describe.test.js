import { defineTask, importTask, transfer } from 'overtree';
import t from 'tap';
import * as stuck from '../../../fixtures/stuck.js';
import { failure, memoryLogger, on, PLACES, seen, start, WORKERS } from '../../../support/index.js';

/** A task that throws, with a `describe` that only the host knows. */
const failsWith = (describe, options) =>
  defineTask({
    name: 'fails',
    module: new URL('../../../fixtures/described.js', import.meta.url),
    run: ({ message }) => Promise.reject(new Error(message)),
    describe,
    ...options,
  });

for (const [place, options] of [
  ...PLACES.map((place) => [place, on(place)]),
  ['serial', { ...on('thread'), serial: true }],
]) {
  t.test(`describe, ${place}`, async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, { ...options, logger });
    const input = { message: 'no', doc: { id: 7 } };

    const error = await failure(sup.run(stuck.fails, input));
    t.strictSame(error.about, { id: 7 }, 'gives the error its about');
    t.match(
      logger.lines.find(({ err }) => err === error),
      { about: { id: 7 } },
      'and the log line',
    );
    t.notMatch(JSON.stringify(sup.health()), /about|id: 7/, 'but not health');

    let calls = 0;
    const counted = failsWith(() => ++calls, {
      retry: { attempts: 3, backoff: { initial: 1 }, on: ({ about }) => about === 1 },
    });
    t.match(
      await sup.spawn(counted, input).outcome,
      { attempts: 3, error: { about: 1 } },
      'is called once for a call',
    );

    const broken = await failure(
      sup.run(
        failsWith(({ missing }) => missing.id),
        input,
      ),
    );
    t.match(
      broken,
      { message: 'no', about: /^"describe" threw: .*undefined/ },
      "a fault in it does not hide the task's",
    );
    const late = await failure(
      sup.run(
        failsWith(() => Promise.reject(new Error('unheard'))),
        input,
      ),
    );
    t.match(late.about, /returned a promise/);
  });
}

t.test('describe is not called for a call that succeeds or is cancelled', async (t) => {
  const sup = await start(t);
  const describe = () => t.fail('It was called.');
  t.equal(await sup.run(defineTask({ name: 'fine', describe, run: () => 1 })), 1);
  const handle = sup.spawn(defineTask({ name: 'left', describe, run: (_, ctx) => ctx.receive() }));
  await seen(handle, 'task.start');
  handle.cancel();
  t.notOk('about' in (await handle.outcome).error);
});

for (const isolation of WORKERS) {
  t.test(
    `in a ${isolation} worker, describe sees the input as it was submitted, even after a kill`,
    async (t) => {
      const sup = await start(t, on(isolation));
      const input = { doc: { id: 7, bytes: Buffer.alloc(200_000, 3) } };
      const overrun = failure(sup.run(stuck.spins, input, { timeout: 50, grace: 0 }));
      input.doc.id = 8;
      const { about } = await overrun;
      t.strictSame([about.id, about.bytes.equals(input.doc.bytes)], [7, true]);

      const memory = new ArrayBuffer(8);
      const moved = transfer({ message: 'no', doc: 9, memory }, [memory]);
      t.equal((await failure(sup.run(stuck.fails, moved))).about, 9, 'or what is left of one that was moved');
    },
  );

  t.test(`a child of a task in a ${isolation} worker is described, and names its worker`, async (t) => {
    const sup = await start(t, on(isolation));
    const input = { message: 'no', doc: 7 };
    for (const place of ['auto', 'inline', 'thread', 'process']) {
      const outcome = await sup.run(stuck.parent, { child: 'fails', input, options: { isolation: place } });
      t.equal(outcome.error.about, 7, place);
    }
    const { value, worker } = await sup.spawn(stuck.parent, { child: 'quick', options: { isolation } })
      .outcome;
    t.strictSame([worker, value.worker, value.pool], [`${isolation}-1`, `${isolation}-2`, isolation]);
  });
}

t.test("an error is never about another call's input, and keeps an about that it had", async (t) => {
  const sup = await start(t);
  const shared = new Error('No connection.');
  const task = defineTask({
    name: 'query',
    describe: ({ user }) => user,
    run: ({ error }) => Promise.reject(error),
  });
  const failures = ['first', 'second', 'third'].map((user) =>
    failure(sup.run(task, { user, error: shared })),
  );
  for (const error of await Promise.all(failures)) t.notOk('about' in error);

  const own = Object.assign(new Error('no'), { about: 'its own' });
  t.equal((await failure(sup.run(task, { user: 'first', error: own }))).about, 'its own');
  const parent = defineTask({
    name: 'parent',
    describe: () => 'parent',
    run: (_, { run }) => run(task, { user: 'child', error: new Error('no') }),
  });
  t.equal((await failure(sup.run(parent))).about, 'child');
});

t.test('importTask takes describe, and anything but a function is refused', async (t) => {
  const sup = await start(t);
  const file = new URL('../../../fixtures/no-such-module.js', import.meta.url);
  const outcome = await sup.spawn(importTask(file, { isolation: 'thread', describe: (id) => ({ id }) }), 7)
    .outcome;
  t.match(outcome, {
    worker: 'thread-1',
    error: { code: 'ERR_WORKER_START', worker: 'thread-1', about: { id: 7 } },
  });
  t.throws(() => importTask(file, { describe: 'id' }), { message: /"describe"/ });
});
