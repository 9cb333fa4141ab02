// The limits that are in bytes.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSupervisor } from 'overtree';
import t from 'tap';
import * as actors from '../../fixtures/actors.js';
import { code, echo, flaky, gate, script, where } from '../../fixtures/tasks.js';
import { memoryLogger, node, on, seen, start, tempDir, until, WORKERS } from '../../support/index.js';

const MB = 2 ** 20;
const poolOf = (sup, name) => sup.health().pools.find((pool) => pool.name === name);
const rows = (count) => Array.from({ length: count }, (_, id) => ({ id, name: `row ${id}` }));
const TOO_LARGE = { code: 'ERR_LIMIT', limit: 'maxResultMb', message: /"maxResultMb" allows 1 MB/ };

for (const place of WORKERS) {
  t.test(
    `${place}: maxQueueMb bounds the inputs that wait, and a start or a cancel makes room`,
    async (t) => {
      const sup = await start(t, on(place, { maxQueueMb: 3.5 }));
      const holder = sup.spawn(gate, Buffer.alloc(8 * MB));
      const inputs = [Buffer.alloc(MB), 'x'.repeat(MB), new Blob([Buffer.alloc(MB)])];
      const waiting = inputs.map((input) => sup.spawn(echo, input));
      await seen(holder, 'waiting');
      t.equal(Math.round(poolOf(sup, place).queuedMb), 3, 'an input of any size may go to a free worker');

      t.match(await sup.spawn(echo, Buffer.alloc(MB)).outcome, {
        status: 'rejected',
        error: {
          code: 'ERR_QUEUE_FULL',
          limit: 'maxQueueMb',
          message: /input is 1 MB, 3 MB of .* limit is 3.5 MB/,
        },
      });
      waiting[0].cancel();
      const late = sup.spawn(echo, Buffer.alloc(MB));
      holder.send();
      const statuses = (await sup.collect([...waiting, late])).map(({ status }) => status);
      t.strictSame(statuses, ['cancelled', 'ok', 'ok', 'ok']);
      t.equal(poolOf(sup, place).queuedMb, 0);
    },
  );

  t.test(`${place}: a map keeps within maxQueueMb by itself, even when its items grow`, async (t) => {
    const sup = await start(t, on(place, { maxQueueMb: 8 }));
    const refusals = async ({ map }, { echo }, isolation) => {
      const large = Buffer.alloc(2 ** 20);
      const items = Array.from({ length: 400 }, (_, index) =>
        index < 300 || index % 3 === 0 ? index : large,
      );
      let refused = 0;
      for await (const { error } of map(echo, items, { isolation })) if (error) refused++;
      return refused;
    };
    t.equal(await refusals(sup, { echo }, place), 0);
    t.equal(await sup.run(script, code(refusals, place)), 0, 'from a worker');
  });

  t.test(`${place}: a retry is not refused by maxQueueMb`, async (t) => {
    const sup = await start(t, on(place, { maxQueueMb: 1 }));
    const retried = sup.spawn(
      flaky,
      { until: 2, ballast: Buffer.alloc(2 * MB) },
      { retry: { attempts: 2, backoff: { initial: 0 } } },
    );
    const holder = sup.spawn(gate);
    await seen(holder, 'waiting');
    await seen(retried, 'task.retry');
    holder.send();
    t.equal(await retried.result, 2);
  });
}

for (const [place, options] of [
  ...WORKERS.map((place) => [place, on(place, { maxResultMb: 1 })]),
  ['serial', { ...on('thread', { maxResultMb: 1 }), serial: true }],
]) {
  t.test(`${place}: maxResultMb bounds structured data, not binary data, and costs no worker`, async (t) => {
    const sup = await start(t, options);
    const before = await sup.run(where);
    const holes = Array.from({ length: 500 }, () => Array(1000));
    for (const value of [holes, rows(50_000), 'x'.repeat(2 * MB), Array.from({ length: 50_000 }, () => ({}))])
      t.match(await sup.spawn(echo, value, { retry: { attempts: 3 } }).outcome, {
        status: 'error',
        attempts: 1,
        error: TOO_LARGE,
      });
    const thrower = (_, __, rows) => Promise.reject(Object.assign(new Error(), { rows }));
    await t.rejects(sup.run(script, code(thrower, rows(50_000))), { ...TOO_LARGE, message: /^The error of/ });

    const { list, large, many } = await sup.run(echo, {
      list: rows(2000),
      large: Buffer.alloc(8 * MB),
      many: Array.from({ length: 1000 }, () => Buffer.alloc(4000)),
    });
    t.strictSame([list.length, large.length, many.length], [2000, 8 * MB, 1000]);
    t.strictSame(await sup.run(where), before);
  });
}

for (const place of WORKERS) {
  t.test(
    `${place}: maxResultMb also bounds events, log lines and an actor's results, but not a child's input`,
    async (t) => {
      const logger = memoryLogger();
      const sup = await start(t, {
        ...on(place, { maxResultMb: 1 }),
        logger,
        children: [{ id: 'actor', actor: actors[place] }],
      });
      const large = rows(50_000);
      await t.rejects(
        sup.run(
          script,
          code((ctx, _, rows) => ctx.emit('rows', rows), large),
        ),
        TOO_LARGE,
      );
      await t.rejects(sup.actor('actor').echo(large), TOO_LARGE);
      await sup.run(
        script,
        code((ctx, _, rows) => ctx.log.info({ rows }), large),
      );
      t.match(logger.lines.at(-1), { level: 'warn', message: /log line was dropped/ });
      const count = (ctx, { script, code }, rows) =>
        ctx.run(
          script,
          code((_, __, { length }) => length, rows),
          { isolation: 'thread' },
        );
      t.equal(await sup.run(script, code(count, large)), 50_000);
    },
  );
}

t.test(
  'by default, a result that would not fit in a small host fails its call and not the host',
  async (t) => {
    const source = `import { createSupervisor } from 'overtree';
    import { code, script } from './test/fixtures/tasks.js';
    const sup = await createSupervisor({ pools: { process: { memoryMb: 1500 } }, defaults: { isolation: 'process' } });
    const rows = (_, __, length) => Array.from({ length }, (_, id) => ({ id, name: 'row ' + id }));
    for (const length of [1_200_000, 100_000])
      console.log(await sup.run(script, code(rows, length)).then((rows) => rows.length, (error) => error.code));`;
    t.match(await node(['--max-old-space-size=64', '--input-type=module', '-e', source]), {
      code: 0,
      stdout: 'ERR_LIMIT\n100000\n',
    });
  },
);

t.test(
  'inputs that wait are not sent ahead in such bulk that the running task is killed for them',
  async (t) => {
    const sup = await start(t, on('process', { memoryMb: 200 }));
    const store = (ctx, _, { data, hold }) => (hold ? (ctx.emit('waiting'), ctx.receive()) : data.length);
    await Promise.all(Array.from({ length: 500 }, () => sup.run(script, code(store, { data: 'small' }))));
    const holder = sup.spawn(script, code(store, { hold: true }));
    const data = Buffer.alloc(8 * MB, 1);
    const waiting = Array.from({ length: 40 }, () => sup.spawn(script, code(store, { data })));
    await seen(holder, 'waiting');
    // It comes down the same pipe, behind all that was sent ahead.
    holder.send('survived');
    t.equal(await holder.result, 'survived');
    for (const handle of waiting) handle.cancel();
  },
);

t.test('a thread that emits faster than the host reads waits, however large its events', async (t) => {
  const sup = await start(t, on('thread'));
  const emitted = new Int32Array(new SharedArrayBuffer(4));
  const flood = (ctx, { transfer }, { emitted, move }) => {
    for (let i = 0; i < 100; i++) {
      const bytes = new Uint8Array(2 ** 22);
      ctx.emit('frame', move ? transfer(bytes, [bytes.buffer]) : bytes);
      Atomics.add(emitted, 0, 1);
    }
  };
  for (const move of [false, true]) {
    let [heard, mostAhead] = [(emitted[0] = 0), 0];
    const off = sup.on('task.event', () => {
      // At its first, the host stalls for as long as the thread makes progress.
      for (let count; heard === 0 && count !== emitted[0];)
        Atomics.wait(emitted, 0, (count = emitted[0]), 200);
      mostAhead = Math.max(mostAhead, Atomics.load(emitted, 0) - heard++);
    });
    await sup.run(script, code(flood, { emitted, move }));
    off();
    t.ok(heard === 100 && mostAhead <= 5, `${mostAhead} of ${heard} were on their way at once`);
  }
});

for (const place of WORKERS) {
  t.test(`${place}: a parent that stops reading is sent only so much, and more once it reads`, async (t) => {
    const sup = await start(t, on(place, { maxQueueMb: 1 }));
    const [late, read] = ['late', 'read'].map((name) => join(tempDir(t), name));
    const large = async (ctx, tasks, flag) => {
      while (flag && !process.getBuiltinModule('node:fs').existsSync(flag))
        await new Promise((resolve) => setTimeout(resolve, 10));
      return Buffer.alloc(2 ** 24);
    };
    const body = async (ctx, { script }, { read, early, late }) => {
      const { existsSync } = process.getBuiltinModule('node:fs');
      const child = (input) => ctx.spawn(script, input, { isolation: 'thread' });
      const children = [...Array(18).fill(early), late].map(child);
      await new Promise(setImmediate);
      while (!existsSync(read)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
      const ends = [];
      for (const { outcome } of children) ends.push(await outcome);
      ends.push(await child(early).outcome);
      return ends.map(({ value, error }) => value?.length ?? `${error.code}: ${error.message}`);
    };
    const parent = sup.run(script, code(body, { read, early: code(large), late: code(large, late) }));
    await until(() => sup.health().tasks.ok === 18);
    // The host's patience is 20 such ticks.
    for (let tick = 0; tick < 22; tick++) await sleep(100);
    writeFileSync(late, '');
    await until(() => sup.health().tasks.ok === 19);
    writeFileSync(read, '');
    const ends = await parent;
    const [refusal] = ends.splice(18, 1);
    t.match(refusal, /^ERR_QUEUE_FULL: The result of "script" was dropped: .* 256 MB .*"maxQueueMb"/);
    t.strictSame(ends, Array(19).fill(16 * MB), 'a burst passes the limit whole');
  });
}

t.test('a limit must be a number above 0', async (t) => {
  for (const option of ['maxQueueMb', 'maxResultMb'])
    for (const value of [0, -1, NaN, '5'])
      await t.rejects(createSupervisor(on('thread', { [option]: value })), {
        code: 'ERR_INVALID_OPTION',
        message: new RegExp(`pools.thread.${option}" must be a number of megabytes`),
      });
});

t.test('a process starts with workerData that is longer than one read', async (t) => {
  const sup = await start(t, on('process', { workerData: 'x'.repeat(MB) }));
  const length = async () => (await import('node:worker_threads')).workerData.length;
  t.equal(await sup.run(script, code(length)), MB);
});
