import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { add, code, exit, gate, hog, note, script, spin, where } from '../../../fixtures/tasks.js';
import {
  isAlive,
  memoryLogger,
  next,
  on,
  seen,
  start,
  tempDir,
  until,
  WORKERS,
} from '../../../support/index.js';

for (const place of WORKERS) {
  t.test(
    `${place}: process.exit(0) is a crash, and a task queued behind it runs on the replacement`,
    async (t) => {
      const sup = await start(t, { ...on(place), intensity: 0 });
      const exited = next(sup, 'worker.exit');
      t.match(await sup.collect([sup.spawn(exit, 0), sup.spawn(add, [1, 2])]), [
        {
          status: 'crashed',
          attempts: 1,
          error: { code: 'ERR_WORKER_CRASH', reason: 'exit', exitCode: 0, task: 'exit' },
        },
        { status: 'ok', attempts: 1, value: 3 },
      ]);
      t.match(await exited, { reason: 'exit', exitCode: 0, pool: place });
      t.equal(sup.health().status, 'ok', "the tree's budget of 0 is untouched");
    },
  );

  t.test(
    `${place}: of short tasks that were sent ahead, none is lost, repeated or blamed for a crash`,
    async (t) => {
      const sup = await start(t, on(place));
      const file = join(tempDir(t), 'marks');
      const marks = Array.from({ length: 400 }, (_, mark) => mark);
      const fate = (mark) => ({ 150: 'exit', 151: 'exit', 300: 'spin' })[mark];
      const handles = marks.map((mark) =>
        sup.spawn(note, { file, mark, then: fate(mark) }, fate(mark) === 'spin' ? { timeout: 100 } : {}),
      );
      const statuses = (await sup.collect(handles)).map(({ status }) => status);
      t.strictSame(
        statuses,
        marks.map((mark) => ({ exit: 'crashed', spin: 'timeout' })[fate(mark)] ?? 'ok'),
      );
      t.strictSame(readFileSync(file, 'utf8').trim().split('\n').map(Number), marks);
    },
  );

  t.test(`${place}: an exception that nothing can catch crashes the task that is running`, async (t) => {
    const sup = await start(t, on(place));
    const bodies = [
      () => new Promise(() => setTimeout(() => JSON.parse('{'))),
      () => new Promise(() => void Promise.reject(new SyntaxError('floating'))),
    ];
    for (const body of bodies) {
      t.match(await sup.spawn(script, code(body)).outcome, {
        status: 'crashed',
        error: { reason: 'uncaught', cause: { name: 'SyntaxError' } },
      });
    }
    t.equal(await sup.run(add, [1, 2]), 3);
  });

  t.test(
    `${place}: what a finished task left behind is a stray, and the task that is running is unharmed`,
    async (t) => {
      const sup = await start(t, on(place));
      for (const how of ['throw', 'exit']) {
        const leave = (_, __, how) => {
          const timer = setInterval(() => {
            if (!globalThis.go) return;
            clearInterval(timer);
            if (how === 'exit') process.exit(9);
            throw new Error('left behind');
          }, 1);
        };
        const first = sup.spawn(script, code(leave, how), { metadata: { how } });
        await first.result;
        const stray = next(sup, 'task.stray');
        const second = sup.spawn(
          script,
          code((ctx) => ((globalThis.go = true), ctx.receive())),
        );
        t.match(await stray, {
          execution: { id: first.id },
          metadata: { how },
          error: { message: /left behind|process.exit\(9\)/ },
        });
        const retired = next(sup, 'worker.exit');
        second.send('fine');
        t.equal(await second.result, 'fine');
        t.match(await retired, { reason: 'retired' });
      }
    },
  );

  t.test(`${place}: a task does not wait for ever behind a finished task's endless loop`, async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, { ...on(place), logger });
    await sup.run(add, [0, 0]);
    const leave = (ctx) =>
      void setTimeout(() => {
        ctx.log.warn('spinning');
        for (;;);
      });
    await sup.run(script, code(leave));
    await until(() => logger.lines.some(({ message }) => message === 'spinning'));
    t.equal(await sup.run(add, [1, 2]), 3);
  });

  t.test(`${place}: on a shared worker, an exit is blamed on the task that called it`, async (t) => {
    const sup = await start(t, on(place, { concurrency: 2 }));
    const neighbour = sup.spawn(gate);
    await seen(neighbour, 'waiting');
    t.match(await sup.collect([sup.spawn(exit, 4), neighbour]), [
      { error: { reason: 'exit', exitCode: 4 } },
      { error: { reason: 'bystander' } },
    ]);
  });
}

for (const signal of ['SIGKILL', 'SIGSEGV']) {
  t.test(
    `a busy process that gets ${signal} crashes its task with that signal, and the queue goes on`,
    async (t) => {
      const sup = await start(t, on('process'));
      const handles = [sup.spawn(spin), sup.spawn(add, [1, 2])];
      process.kill((await seen(handles[0], 'spinning')).data.pid, signal);
      t.match(await sup.collect(handles), [
        { status: 'crashed', error: { reason: 'signal', signal } },
        { value: 3, attempts: 1 },
      ]);
    },
  );
}

t.test('a task sent to an idle process that has just been killed moves, at no cost', async (t) => {
  const sup = await start(t, on('process'));
  const { pid } = await sup.run(where);
  process.kill(pid, 'SIGKILL');
  while (process.platform === 'linux' && isAlive(pid));
  t.match(await sup.spawn(where).outcome, { status: 'ok', attempts: 1 });
});

t.test('a frozen process is killed at the timeout', async (t) => {
  const sup = await start(t, on('process'));
  const handles = [sup.spawn(gate, undefined, { timeout: 300 }), sup.spawn(add, [1, 2])];
  process.kill((await seen(handles[0], 'waiting')).data.pid, 'SIGSTOP');
  t.match(await sup.collect(handles), [{ status: 'timeout' }, { value: 3 }]);
});

for (const kind of ['map', 'buffers']) {
  t.test(`a hog of ${kind} passes memoryMb and crashes, and a task alongside is unharmed`, async (t) => {
    const sup = await start(t, on('process', { size: 2, memoryMb: 200 }));
    const alongside = sup.spawn(gate);
    const message =
      /^Task "hog" ran out of memory: worker process-\d+ \(pid \d+\) passed 200 MB. Raise pools.process.memoryMb/;
    t.match(await sup.spawn(hog, kind).outcome, { status: 'crashed', error: { reason: 'memory', message } });
    alongside.send('fine');
    t.equal(await alongside.result, 'fine');
  });
}

t.test('an exhausted heap is told from an abort', async (t) => {
  t.capture(process.stderr, 'write', () => true);
  const sup = await start(t, on('process', { execArgv: ['--max-old-space-size=40'] }));
  t.match(await sup.spawn(hog, 'map').outcome, { error: { reason: 'memory' } });
  t.match(
    await sup.spawn(
      script,
      code(() => process.abort()),
    ).outcome,
    { error: { reason: 'signal', signal: 'SIGABRT' } },
  );
});

t.test('a spare has the task loaded, takes over after a crash, and is replaced', async (t) => {
  for (const place of WORKERS) {
    const sup = await start(t, on(place, { spare: 1 }));
    await sup.run(where);
    const spare = () =>
      sup
        .health()
        .pools.flatMap(({ workers }) => workers)
        .find(({ spare, state }) => spare && state === 'idle');
    const { id, pid, threadId = 0 } = await until(spare);
    await t.rejects(sup.run(exit, 1), { code: 'ERR_WORKER_CRASH', reason: 'exit', exitCode: 1 });
    t.strictSame(await sup.run(where), { pid, threadId });
    t.not((await until(spare)).id, id);
  }
});

t.test('a thread requires no ES module, as a kill in the middle of that can abort the host', async (t) => {
  const sup = await start(t);
  const body = async (ctx, { add }) => {
    await ctx.collect([ctx.spawn(add, [1, 2])], { timeout: '1m' });
    const { types } = process.getBuiltinModule('node:util');
    const required = Object.values(
      process.getBuiltinModule('node:module').createRequire(process.execPath).cache,
    );
    return required.map(({ filename, exports }) => [filename, types.isModuleNamespaceObject(exports)]);
  };
  const required = await sup.run(script, code(body), { isolation: 'thread' });
  t.ok(required.some(([filename]) => filename.includes('piscina')));
  t.strictSame(
    required.filter(([, isEsm]) => isEsm),
    [],
  );
});
