// The order of the queue, its limit, and cancels in it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { RUNTIME } from '#dist/src/runtime/keys.js';
import fc from 'fast-check';
import t from 'tap';
import { add, code, echo, flaky, gate, note, script, spin } from '../../fixtures/tasks.js';
import { on, PLACES, seen, start, tempDir, until, WORKERS } from '../../support/index.js';

/** Makes the pool take `task` for a short one, which it sends ahead. */
async function warm(sup, task, input) {
  for (let i = 0; i < 60; i++) await sup.run(task, input);
}

for (const place of PLACES) {
  t.test(`${place}: higher priority goes first, and equals go in order`, async (t) => {
    const sup = await start(t, on(place));
    const order = [];
    await Promise.all(
      [0, 5, 0, -1, 5, 9].map((priority, i) =>
        sup.run(echo, i, { priority }).then((value) => order.push(value)),
      ),
    );
    t.strictSame(order, [5, 1, 4, 0, 2, 3]);
  });
}

for (const place of WORKERS) {
  t.test(
    `${place}: whatever is cancelled, in whatever order, cancelled bodies never start and the rest keep their order`,
    async (t) => {
      const sup = await start(t, on(place));
      const dir = tempDir(t);
      let round = 0;
      const property = fc.asyncProperty(fc.shuffledSubarray([0, 1, 2, 3, 4, 5]), async (cancels) => {
        const file = join(dir, String(round++));
        const holder = sup.spawn(gate, undefined, { grace: '1m' });
        const handles = [holder, ...[1, 2, 3, 4, 5].map((mark) => sup.spawn(note, { file, mark }))];
        await seen(holder, 'waiting');
        for (const index of cancels) handles[index].cancel();
        holder.send();
        await sup.run(note, { file, mark: 6 });
        return (
          readFileSync(file, 'utf8') ===
          [1, 2, 3, 4, 5, 6].filter((mark) => !cancels.includes(mark)).join('\n') + '\n'
        );
      });
      await t.resolves(fc.assert(property, { seed: 1, numRuns: 60 }));
    },
  );

  t.test(
    `${place}: tasks sent ahead can still be cancelled, and overtaken by a higher priority`,
    async (t) => {
      const sup = await start(t, on(place));
      await warm(
        sup,
        script,
        code(() => {}),
      );
      const record = (mark, options) =>
        sup.spawn(
          script,
          code((_, __, mark) => (globalThis.marks = [...(globalThis.marks ?? []), mark]), mark),
          options,
        );
      const holder = sup.spawn(
        script,
        code((ctx) => (ctx.emit('waiting'), ctx.receive())),
      );
      const [a, b, c] = ['a', 'b', 'c'].map((mark) => record(mark));
      await seen(holder, 'waiting');
      b.cancel();
      record('urgent', { priority: 1 });
      holder.send();
      await a.result;
      t.strictSame(await c.result, ['urgent', 'a', 'c']);
    },
  );

  t.test(
    `${place}: a task that is cancelled does not make way for those behind it, however late the gate hears`,
    async (t) => {
      const sup = await start(t, on(place));
      const file = join(tempDir(t), 'marks');
      await warm(
        sup,
        script,
        code(() => {}),
      );
      await warm(sup, note, { file: `${file}.warm`, mark: 0 });
      const [{ link, tickets }] = sup[RUNTIME].pools.get(place).lanes.get(0).workers;
      const { recall } = link;
      const late = [];
      link.recall = (last) => late.push(last);
      const holder = sup.spawn(
        script,
        code((ctx) => (ctx.emit('waiting'), ctx.receive())),
        { grace: '1m' },
      );
      const behind = [1, 2, 3].map((mark) => sup.spawn(note, { file, mark }));
      await seen(holder, 'waiting');
      holder.cancel();
      await until(() => tickets.size <= behind.length);
      for (const handle of behind) handle.cancel();
      link.recall = recall;
      for (const last of late) link.recall(last);
      await sup.run(note, { file, mark: 4 });
      t.equal(readFileSync(file, 'utf8'), '4\n');
    },
  );

  t.test(`${place}: tasks sent ahead of one that turns out long move to a free worker`, async (t) => {
    const sup = await start(t, on(place, { size: 2, min: 2 }));
    const quick = code(() => 'quick');
    await Promise.all([warm(sup, script, quick), warm(sup, script, quick)]);
    const holder = sup.spawn(
      script,
      code((ctx) => ctx.receive()),
    );
    const rest = await sup.collect(Array.from({ length: 20 }, () => sup.spawn(script, quick)));
    t.ok(rest.every(({ value }) => value === 'quick'));
    t.equal(holder.status, 'running');
    holder.send();
  });

  t.test(
    `${place}: with maxQueue 3 the fourth waiting task is rejected, and a cancel frees its place at once`,
    async (t) => {
      const sup = await start(t, on(place, { maxQueue: 3 }));
      const controllers = [1, 2, 3].map(() => new AbortController());
      const holder = sup.spawn(gate);
      const waiting = controllers.map(({ signal }, i) => sup.spawn(echo, i, { signal }));
      const refused = {
        status: 'rejected',
        attempts: 0,
        error: { code: 'ERR_QUEUE_FULL', message: new RegExp(`pools.${place}.maxQueue`) },
      };
      t.match(
        await sup.spawn(echo, 3, { retry: { attempts: 3 } }).outcome,
        refused,
        'before the worker is up',
      );
      await seen(holder, 'waiting');
      t.match(await sup.spawn(echo, 3).outcome, refused, 'and after');
      controllers[1].abort();
      waiting.push(sup.spawn(echo, 4));
      holder.send();
      t.strictSame(
        (await sup.collect(waiting)).map(({ status }) => status),
        ['ok', 'cancelled', 'ok', 'ok'],
      );
    },
  );
}

t.test('with maxQueue 0 a task runs only if a worker can take it', async (t) => {
  const sup = await start(t, on('thread', { maxQueue: 0 }));
  t.match(await sup.collect([sup.spawn(echo, 1), sup.spawn(echo, 2)]), [
    { status: 'ok' },
    { status: 'rejected' },
  ]);
});

t.test('a retry is not refused by a queue that has filled meanwhile', async (t) => {
  const sup = await start(t, on('thread', { maxQueue: 0 }));
  const retried = sup.spawn(flaky, { until: 2 }, { retry: { attempts: 2, backoff: { initial: 300 } } });
  await seen(retried, 'task.retry');
  const holder = sup.spawn(gate);
  await until(() => sup.health().tasks.retried === 1);
  holder.send();
  t.equal(await retried.result, 2);
});

t.test('a shared pool grows when its only worker is held up', async (t) => {
  const sup = await start(t, on('thread', { size: 2, concurrency: 8 }));
  await sup.run(echo);
  const spinner = sup.spawn(spin);
  await seen(spinner, 'spinning');
  t.equal(await sup.run(echo, 'passed'), 'passed');
  spinner.cancel();
});

t.test('large inputs of mixed priorities are not recalled and sent again without end', async (t) => {
  const sup = await start(t, on('process', { size: 2, min: 2 }));
  await Promise.all(Array.from({ length: 2000 }, () => sup.run(add, [1, 2])));
  const workers = [...sup[RUNTIME].pools.get('process').workers];
  const sent = () => workers.reduce((sum, { tickets }) => sum + tickets.lastSent, 0);
  const [before, ballast] = [sent(), Buffer.alloc(300_000)];

  // While its main thread is held, a worker claims nothing, as when it is far behind with its reading. Its watchdog still answers.
  const stall = (_, { busy }) => void setImmediate(busy, 500);
  await Promise.all(workers.map(() => sup.run(script, code(stall))));
  const calls = [];
  for (const priority of [0, 0, 0, 0, 1, 0, 1, 0, 1, 0, 1, 0]) {
    calls.push(sup.run(add, [1, 2, ballast], { priority }));
    await nextTurn();
  }
  await Promise.all(calls);
  t.ok(sent() - before < 4 * calls.length, `${calls.length} calls were sent ${sent() - before} times`);
});
