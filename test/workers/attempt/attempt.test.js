// Timeouts, cancels, grace and kills.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineTask } from 'overtree';
import t from 'tap';
import {
  add,
  block,
  busy,
  code,
  compute,
  deaf,
  echo,
  gate,
  nap,
  note,
  script,
  spin,
  tidy,
  where,
} from '../../fixtures/tasks.js';
import { settle } from '../../support/clock.js';
import {
  isAlive,
  memoryLogger,
  next,
  on,
  PLACES,
  seen,
  start,
  tempDir,
  until,
  WORKERS,
} from '../../support/index.js';

for (const place of WORKERS) {
  t.test(`${place}: an endless loop times out, is really stopped, and the next task works`, async (t) => {
    const sup = await start(t, on(place));
    const counter = place === 'thread' ? new Int32Array(new SharedArrayBuffer(4)) : undefined;
    const exited = next(sup, 'worker.exit');
    const outcome = await sup.spawn(spin, counter, { timeout: 200 }).outcome;
    t.match(outcome, { status: 'timeout', attempts: 1, isolation: place });
    t.match(outcome.error, {
      code: 'ERR_TASK_TIMEOUT',
      task: 'spin',
      message: `timeout of 200ms on ${place}-1. `,
    });
    const { reason, worker } = await exited;
    const count = counter?.[0];
    t.equal(reason, 'killed');
    t.equal(await sup.run(add, [1, 2]), 3);
    t.ok(counter ? count !== 0 && counter[0] === count : !isAlive(worker.pid));
  });

  t.test(`${place}: a retry starts only after the earlier attempt's worker has gone`, async (t) => {
    const sup = await start(t, on(place, { size: 2, min: 2 }));
    const order = [];
    sup.on('*', ({ type }) => ['task.start', 'worker.exit'].includes(type) && order.push(type));
    const retry = { attempts: 2, backoff: { initial: 0 } };
    t.match(await sup.spawn(spin, undefined, { timeout: 50, retry }).outcome, {
      status: 'timeout',
      attempts: 2,
    });
    t.strictSame(order.slice(0, 3), ['task.start', 'worker.exit', 'task.start']);
  });

  t.test(`${place}: time in the queue does not count towards a timeout`, async (t) => {
    const sup = await start(t, on(place));
    const holder = sup.spawn(nap, 1200);
    t.match(await sup.spawn(echo, 1, { timeout: 1000 }).outcome, { status: 'ok' });
    t.equal(holder.status, 'ok');
  });

  t.test(`${place}: a task whose deadline passes in the queue never starts`, async (t) => {
    const sup = await start(t, on(place));
    const file = join(tempDir(t), 'marks');
    const holder = sup.spawn(gate);
    const late = await sup.spawn(note, { file, mark: 'late' }, { deadline: 50 }).outcome;
    t.match(late, { status: 'timeout', attempts: 0, error: { message: /deadline of 50ms/ } });
    holder.send();
    await sup.run(note, { file, mark: 'next' });
    t.equal(readFileSync(file, 'utf8'), 'next\n');
  });

  t.test(
    `${place}: the caller is answered at once, and throwIfCancelled sees it in a loop that never yields`,
    async (t) => {
      const sup = await start(t, on(place));
      const before = await sup.run(where);
      const polling = code((ctx) => {
        ctx.emit('looping');
        for (;;) ctx.throwIfCancelled();
      });
      const handle = sup.spawn(script, polling, { grace: '1h' });
      await seen(handle, 'looping');
      handle.cancel('enough');
      t.equal(handle.status, 'cancelled');
      t.strictSame(await sup.run(where), before, 'the worker is reused');
    },
  );

  t.test(`${place}: a long computation is not mistaken for a dead worker`, async (t) => {
    const sup = await start(t, on(place));
    for (let i = 0; i < 30; i++) await sup.run(compute, 0);
    t.strictSame(await Promise.all([sup.run(compute, 2000), sup.run(compute, 0)]), ['computed', 'computed']);
    t.ok(sup.health().pools.every(({ restarts }) => restarts === 0));
  });

  t.test(`${place}: a result that came in time is no timeout, though the host was blocked`, async (t) => {
    const sup = await start(t, on(place));
    const blocked = join(tempDir(t), 'blocked');
    const answer = (_, { appears }, file) => file && appears(file);
    await sup.run(script, code(answer));
    const handles = [sup.spawn(script, code(answer, blocked), { timeout: 1000, deadline: 1200 })];
    await seen(handles[0], 'task.start');
    writeFileSync(blocked, '');
    busy(2000);
    t.match(await sup.collect(handles), [{ status: 'ok' }]);
  });
}

for (const place of PLACES) {
  t.test(`${place}: a task that cleans up when its signal aborts keeps its worker`, async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, { ...on(place), logger });
    const before = await sup.run(where);
    const controller = new AbortController();
    const handle = sup.spawn(tidy, undefined, { signal: controller.signal, grace: '1m' });
    await seen(handle, 'waiting');
    controller.abort(new Error('user left'));
    t.match(await handle.outcome, {
      status: 'cancelled',
      error: { code: 'ERR_TASK_CANCELLED', cause: { message: 'user left' } },
    });
    await until(() => logger.lines.some(({ message }) => message === 'cleaned up'));
    t.strictSame(await sup.run(where), before);
  });

  t.test(`${place}: the first reason to stop wins, and a late result changes nothing`, async (t) => {
    const sup = await start(t, on(place));
    const ends = [];
    sup.on('task.end', ({ execution, outcome }) => ends.push(`${execution.name} ${outcome.status}`));
    const stubborn = code(async (ctx) => {
      ctx.emit('waiting');
      await ctx.receive().catch(() => {});
      ctx.emit('too late');
      return 'late';
    });
    const handle = sup.spawn(script, stubborn, { grace: '1m' });
    await seen(handle, 'waiting');
    sup.on('task.event', () => t.fail('nothing is heard of it after its end'));
    handle.cancel('first');
    handle.cancel('second');
    await sup.stop();
    t.match(await handle.outcome, { status: 'cancelled', error: { cause: 'first' } });
    t.strictSame(ends, ['script cancelled']);
  });

  t.test(`${place}: a signal that has aborted already starts nothing`, async (t) => {
    const sup = await start(t, on(place));
    t.match(await sup.spawn(echo, 1, { signal: AbortSignal.abort('gone') }).outcome, {
      status: 'cancelled',
      attempts: 0,
    });
    t.strictSame(
      sup.health().pools.flatMap(({ workers }) => workers),
      [],
    );
  });
}

t.test('a process in a blocking native call is killed', async (t) => {
  const sup = await start(t, on('process'));
  const handle = sup.spawn(block, 60, { timeout: 100 });
  const { data } = await seen(handle, 'blocking');
  await next(sup, 'worker.exit');
  t.equal(handle.status, 'timeout');
  t.notOk(isAlive(data.pid));
});

t.test('a thread in a blocking native call is replaced and shown as stuck, and stop() returns', async (t) => {
  const sup = await start(t, on('thread'));
  const handle = sup.spawn(block, 8, { timeout: 100, retry: { attempts: 3 } });
  t.match(
    await handle.outcome,
    { status: 'timeout', attempts: 1 },
    'it is not retried while it may be running',
  );
  const stuck = () => sup.health().pools[0].workers.filter(({ state }) => state === 'stuck');
  t.match(stuck(), [{ tasks: [{ name: 'block' }] }]);
  t.match(sup.health(), { status: 'degraded', abandoned: [{ name: 'block' }] });
  t.equal(await sup.run(add, [1, 2]), 3);
  await sup.stop();
  t.equal(stuck().length, 1);
});

t.test(
  'an in-process task that ignores its signal is abandoned: not retried, listed, its context refusing work',
  async (t) => {
    const sup = await start(t);
    let context, finish;
    const stubborn = defineTask({
      name: 'stubborn',
      run: (_, ctx) => new Promise((resolve) => ([context, finish] = [ctx, resolve])),
    });
    const outcome = await sup.spawn(stubborn, undefined, { timeout: 10, grace: 10, retry: { attempts: 5 } })
      .outcome;
    t.match(outcome, { status: 'timeout', attempts: 1 });
    t.match(sup.health(), {
      status: 'degraded',
      abandoned: [{ kind: 'task', id: outcome.id }],
      reasons: [/"stubborn" was abandoned/],
    });
    await t.rejects(context.run(echo, 1), { code: 'ERR_TASK_CANCELLED' });
    finish();
    await settle();
    t.has(sup.health(), { status: 'ok' });
  },
);

t.test('an in-process task that blocks past its timeout is late all the same', async (t) => {
  const sup = await start(t, on('inline'));
  t.match(await sup.spawn(compute, 30, { timeout: 5 }).outcome, { status: 'timeout' });
  const [first, second] = await sup.collect([
    sup.spawn(compute, 30, { deadline: 20 }),
    sup.spawn(compute, 0, { deadline: 20 }),
  ]);
  t.match([first, second], [{ status: 'timeout' }, { status: 'timeout', attempts: 0 }]);
});

t.test(
  'on a shared worker, a task that ignores its signal is abandoned, and its neighbours finish',
  async (t) => {
    for (const place of WORKERS) {
      const sup = await start(t, on(place, { concurrency: 4 }));
      const neighbour = sup.spawn(gate);
      await seen(neighbour, 'waiting');
      t.match(await sup.spawn(deaf, undefined, { timeout: 20, grace: 10, retry: { attempts: 2 } }).outcome, {
        status: 'timeout',
        attempts: 1,
      });
      t.match(sup.health().abandoned, [{ name: 'deaf' }]);
      t.equal(await sup.run(add, [1, 2]), 3, 'a replacement takes new work');
      neighbour.send('done');
      t.equal(await neighbour.result, 'done');
      await until(() => sup.health().abandoned.length === 0);
    }
  },
);

t.test('a shared worker that no longer answers is killed, and the neighbours are bystanders', async (t) => {
  for (const place of WORKERS) {
    const sup = await start(t, on(place, { concurrency: 4 }));
    const neighbour = sup.spawn(gate);
    await seen(neighbour, 'waiting');
    const spinner = sup.spawn(spin, undefined, { timeout: 50 });
    await seen(spinner, 'spinning');
    t.equal(await sup.run(add, [1, 2]), 3, 'one that had not started moves');
    t.match(await sup.collect([spinner, neighbour]), [
      { status: 'timeout' },
      { status: 'crashed', error: { reason: 'bystander', message: /concurrency to 1/ } },
    ]);
  }
});

for (const place of WORKERS) {
  t.test(
    `${place}: a deadline that passes while the host is busy keeps the task from starting`,
    async (t) => {
      const sup = await start(t, on(place));
      const file = join(tempDir(t), 'marks');
      await sup.run(note, { file, mark: 'first' });
      const late = sup.spawn(note, { file, mark: 'late' }, { deadline: 5 });
      busy(10);
      await sup.run(note, { file, mark: 'last' });
      t.strictSame([late.status, readFileSync(file, 'utf8')], ['timeout', 'first\nlast\n']);
    },
  );

  t.test(
    `${place}: nor is a large result that was ready in time a timeout, though the host was blocked`,
    async (t) => {
      const sup = await start(t, on(place, { size: 2, min: 2 }));
      const blocked = join(tempDir(t), 'blocked');
      const make = async (_, { appears }, { size, after }) => {
        if (after) await appears(after);
        return new Uint8Array(size);
      };
      await Promise.all([1, 2].map(() => sup.run(script, code(make, { size: 1 }))));
      const handles = [200_000, 20_000_000].map((size) =>
        sup.spawn(script, code(make, { size, after: blocked }), { timeout: 1500, deadline: 1800 }),
      );
      await Promise.all(handles.map((handle) => seen(handle, 'task.start')));
      writeFileSync(blocked, '');
      busy(2500);
      t.match(await sup.collect(handles).then((all) => all.map(({ status }) => status)), ['ok', 'ok']);
    },
  );
}

for (const place of PLACES) {
  t.test(`${place}: throwIfCancelled sees the timeout of a child that runs beside its parent`, async (t) => {
    const sup = await start(t);
    const parent = (ctx, { defineTask }) => {
      const run = (_, { throwIfCancelled }) => {
        for (;;) throwIfCancelled();
      };
      return ctx.spawn(defineTask({ name: 'poller', timeout: 20, grace: '1m', run })).outcome;
    };
    t.match(await sup.run(script, code(parent), { isolation: place }), { status: 'timeout' });
  });
}
