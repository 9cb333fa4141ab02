import { writeFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { createSupervisor, defineTask, streamed } from 'overtree';
import { postgresJournal, sqliteJournal } from 'overtree/journal';
import t from 'tap';
import { Declined } from '../../fixtures/journal/errors.js';
import { becomes, host, hostProcess, onBoth, scratch, sqliteAt } from '../../fixtures/journal/support.js';
import * as tasks from '../../fixtures/journal/tasks.js';
import { failure, next, PLACES, start, until } from '../../support/index.js';

const { echo, effect, script } = tasks;
const inline = (name, run, options) => defineTask({ name, run, ...options });

onBoth(t, (t, fresh) => {
  t.test('the same id gives the same run, finished or not, and another input is a conflict', async (t) => {
    const { file, lines } = scratch(t);
    const sup = await host(t, fresh(t), tasks);
    const begin = (input) => sup.runs.start(effect, input, { runId: 'r' });
    const handles = await Promise.all([1, 2, 3].map(() => begin({ file, say: 'once', until: 'go' })));
    writeFileSync(`${file}.go`, '');
    t.same(await Promise.all(handles.map(({ result }) => result)), ['once', 'once', 'once']);
    const again = await begin({ until: 'go', say: 'once', file, unless: undefined });
    t.match(
      [again.id, again.status, await again.outcome],
      ['r', 'ok', { id: 'r', value: 'once', attempts: 1 }],
    );
    t.same(lines(), ['once']);
    t.match(await failure(begin({ file, say: 'other' })), {
      code: 'ERR_RUN_CONFLICT',
      message: /another input/,
    });
    t.match(await failure(sup.runs.start(echo, 1, { runId: 'r' })), { message: /with task "effect"/ });
  });

  t.test('runs are listed, counted, cancelled, retried and deleted', async (t) => {
    const { file } = scratch(t);
    const sup = await host(t, fresh(t), tasks, { journal: { concurrency: 1 } });
    const { start, list, cancel, retry, get } = sup.runs;
    await (
      await start(echo, 1, { runId: 'good' })
    ).result;
    await (
      await start(effect, { file, say: 'a', unless: 'never' }, { runId: 'bad' })
    ).outcome;
    const waiter = await start(
      script,
      { file, steps: [['waitFor', 'x', { timeout: '30d' }]] },
      { runId: 'waits' },
    );
    const { wakeAt, startedAt, waitingFor } = await becomes(sup, 'waits', 'waiting');
    t.same([Math.round((wakeAt - startedAt) / 86_400_000), waitingFor], [30, ['x']]);
    await until(() => waiter.status === 'waiting');
    const busy = await start(effect, { file, say: 'b', until: 'go' }, { runId: 'busy' });
    const queued = await start(echo, 2, { runId: 'next' });

    const counts = { queued: 1, running: 1, waiting: 1, ok: 1, failed: 1, cancelled: 0 };
    await until(() => JSON.stringify(sup.health().runs) === JSON.stringify(counts));
    t.match(await list({ status: 'failed' }), [{ runId: 'bad', task: 'effect', error: /a failed/ }]);
    t.same(
      (await list({ task: 'echo', status: ['ok', 'waiting'] })).map(({ runId }) => runId),
      ['good'],
    );
    const page = await list({ limit: 3 });
    t.same([...page, ...(await list({ after: page.at(-1) }))], await list());

    t.match(await failure(retry('busy')), { code: 'ERR_RUN_STATUS', message: /'running'/ });
    t.match(await failure(sup.runs.delete('waits')), { code: 'ERR_RUN_STATUS', message: /Cancel it first/ });
    t.match(await failure(sup.runs.signal('good', 'x')), { code: 'ERR_RUN_STATUS' });
    for (const method of [cancel, retry, (id) => sup.runs.signal(id, 'x')])
      t.match(await failure(method('nobody')), { code: 'ERR_RUN_NOT_FOUND' });

    const stopped = next(sup, 'task.end', ({ execution }) => execution.name === 'effect');
    await busy.cancel('no longer wanted');
    t.match(await busy.outcome, { status: 'cancelled', error: { message: /no longer wanted/ } });
    t.equal((await stopped).outcome.status, 'cancelled');
    t.equal(await queued.result, 2, 'which makes room');
    await cancel('good');
    t.equal((await get('good')).status, 'ok', 'a run that has ended stays as it is');

    await cancel('waits');
    t.match(await failure(waiter.result), { code: 'ERR_TASK_CANCELLED' });
    const revived = await retry('waits');
    await revived.signal('x', 'at last');
    t.same(await revived.result, ['at last']);

    t.same(
      [await sup.runs.delete('good'), await sup.runs.delete('good'), await get('good')],
      [true, false, undefined],
    );
    t.equal(await (await start(echo, 'new', { runId: 'good' })).result, 'new');
  });

  t.test('a handle on a deleted run does nothing to the next run of that id', async (t) => {
    const sup = await host(t, fresh(t), tasks);
    const old = await sup.runs.start(echo, 1, { runId: 'r' });
    await old.result;
    await sup.runs.delete('r');
    const current = await sup.runs.start(script, { steps: [['waitFor', 'x']] }, { runId: 'r' });
    await old.cancel();
    t.match(await failure(old.signal('x', 'old')), { code: 'ERR_RUN_NOT_FOUND' });
    await current.signal('x', 'new');
    t.same(await current.result, ['new']);
  });

  t.test('a finished run goes after its retention, and an unfinished one never does', async (t) => {
    const sup = await host(t, fresh(t), tasks, { journal: { retention: 0 } });
    await sup.runs.start(script, { steps: [['waitFor', 'x']] }, { runId: 'waits' });
    t.equal(await (await sup.runs.start(echo, 1, { runId: 'ends' })).result, 1);
    await until(async () => !(await sup.runs.get('ends')));
    t.match(await sup.runs.list(), [{ runId: 'waits' }]);
  });

  t.test(
    'stop() drains, and leaves the rest to the next start without counting that against it',
    async (t) => {
      const [at, { file, lines }] = [fresh(t), scratch(t)];
      const options = { journal: { maxResumes: 0 } };
      const first = await host(t, at, tasks, options);
      const quick = await first.runs.start(effect, { file, say: 'quick', until: 'stopping' });
      const steps = [
        ['effect', 'before'],
        ['catch', ['effect', 'stuck', { until: 'go' }]],
      ];
      const stuck = await first.runs.start(script, { file, steps }, { runId: 'stuck' });
      await until(() => lines().length === 3);
      const stopped = first.stop({ timeout: '3s' });
      await first.runs.start(echo, 'late', { runId: 'late' });
      writeFileSync(`${file}.stopping`, '');
      await stopped;
      t.equal(await quick.result, 'quick');
      t.match(await failure(stuck.result), { code: 'ERR_STOPPED', message: /The run is stored/ });
      t.match(await failure(first.runs.list()), { code: 'ERR_STOPPED' });

      writeFileSync(`${file}.go`, '');
      const second = await host(t, at, tasks, options);
      t.same(await (await second.runs.get('stuck')).result, ['before', 'stuck']);
      t.equal(await (await second.runs.get('late')).result, 'late');
      t.same(lines().sort(), ['before', 'quick', 'stuck', 'stuck']);
    },
  );

  t.test('a run whose task is unknown waits, and health warns', async (t) => {
    const at = fresh(t);
    const first = await host(t, at, tasks);
    await first.runs.start(script, { steps: [['waitFor', 'x']] }, { runId: 'r' });
    await first.stop();
    const second = await host(t, at, { echo });
    await second.runs.signal('r', 'x', 1);
    t.match(second.health(), {
      status: 'ok',
      warnings: [/Task "script" is not among the journal's "tasks"/],
    });
    t.match(await failure(second.runs.start(script, {})), {
      code: 'ERR_INVALID_OPTION',
      message: /could not be resumed/,
    });
    await second.stop();
    t.same(await (await (await host(t, at, tasks)).runs.get('r')).result, [1]);
  });

  t.test('a run that kills its host is given up, and the one beside it is not', async (t) => {
    const [at, { file, lines }] = [fresh(t), scratch(t)];
    const journal = { maxResumes: 1 };
    const runs = [
      ['script', { file, steps: [['effect', 'innocent', { until: 'go' }]] }, { runId: 'innocent' }],
      [
        'script',
        { file, steps: [['effect', 'ready', { until: 'kill' }], ['note', 'poison'], ['die']] },
        { runId: 'poison' },
      ],
    ];
    const first = await hostProcess(t, at, { runs, journal });
    await until(() => lines().length === 2);
    writeFileSync(`${file}.kill`, '');
    await first.closed;
    writeFileSync(`${file}.go`, '');
    await (
      await hostProcess(t, at, { journal })
    ).closed;

    const sup = await host(t, at, tasks, { journal });
    t.match(await (await sup.runs.get('poison')).outcome, {
      status: 'crashed',
      error: { code: 'ERR_RUN_RESUMES' },
    });
    t.same(await (await sup.runs.get('innocent')).result, ['innocent']);
    t.equal(lines().filter((line) => line === 'poison').length, 2);
  });

  t.test(
    'with rerun: false, a child that had begun is crashed, and one that had only queued runs',
    async (t) => {
      const [at, { file, lines }] = [fresh(t), scratch(t)];
      const charge = (say) => ['once', say, { until: 'go' }, { isolation: 'thread' }];
      const steps = [['all', charge('begun'), charge('queued')]];
      const retry = { attempts: 2, backoff: { initial: 0 } };
      const first = await hostProcess(t, at, {
        runs: [['script', { file, steps }, { runId: 'r', retry }]],
        options: { pools: { thread: { size: 1 } } },
      });
      await until(() => lines().length === 1);
      await first.kill();

      writeFileSync(`${file}.go`, '');
      const sup = await host(t, at, tasks);
      const { error, attempts } = await (await sup.runs.get('r')).outcome;
      t.match([error, attempts], [{ code: 'ERR_TASK_INTERRUPTED', task: 'once' }, 2]);
      t.equal(
        lines().filter((line) => line === 'begun').length,
        1,
        "its parent's retry does not run it either",
      );
      t.same(await (await sup.runs.retry('r')).result, [['begun', 'queued']], 'a retry by hand does');
    },
  );

  t.test('an outcome is stored before a listener hears of it', async (t) => {
    const [at, { file, lines }] = [fresh(t), scratch(t)];
    const runs = [
      [
        'script',
        {
          file,
          steps: [
            ['effect', 'a'],
            ['effect', 'b'],
          ],
        },
        { runId: 'r' },
      ],
    ];
    await (
      await hostProcess(t, at, { runs, diesAt: 'task.end' })
    ).closed;
    t.same(await (await (await host(t, at, tasks)).runs.get('r')).result, ['a', 'b']);
    t.same(lines(), ['a', 'b']);
  });

  t.test('values of every kind come back as they went, small or large', async (t) => {
    const at = fresh(t);
    const value = {
      text: 'nul \0 half \ud800 snow ☃',
      numbers: [-0, NaN, 2n ** 70n, undefined],
      when: new Date(5),
      map: new Map([[{}, new Set([/a/gu])]]),
      bytes: Buffer.alloc(3_000_000, 7),
      floats: new Float64Array([1.5]),
    };
    const keeper = inline('keeper', async (input, ctx) => [
      await ctx.run(echo, input, { isolation: 'process' }),
      await ctx.step('half \ud800 / : %', () => input),
      await ctx.waitFor('é/:%'),
    ]);
    const first = await host(t, at, { keeper });
    await first.runs.start(keeper, value, { runId: "'; DROP TABLE runs; -- ☃" });
    const { runId } = await becomes(first, "'; DROP TABLE runs; -- ☃", 'waiting');
    await first.stop();
    const second = await host(t, at, { keeper });
    await second.runs.signal(runId, 'é/:%', value);
    await becomes(second, runId, 'ok');
    t.ok(isDeepStrictEqual(await (await second.runs.get(runId)).result, [value, value, value]));
  });
});

t.test('a failed run has its error again, with its class', async (t) => {
  const [at, { file }] = [sqliteAt(t), scratch(t)];
  const first = await host(t, at, tasks);
  await (
    await first.runs.start(effect, { file, say: 'a', unless: 'never' }, { runId: 'r' })
  ).outcome;
  await first.stop();
  const error = await failure((await (await host(t, at, tasks)).runs.get('r')).result);
  t.ok(error instanceof Declined);
  t.match(error, { message: 'a failed', say: 'a', stack: /tasks\.js/ });
});

t.test('what cannot be stored is refused, and says why', async (t) => {
  const big = 'x'.repeat(2 ** 20 + 1);
  const bodies = {
    input: (ctx) => ctx.run(echo, { db: { query() {} } }),
    streamed: (ctx) => ctx.run(echo, streamed([1])),
    stream: (ctx) => ctx.stream(echo, [1])[Symbol.asyncIterator]().next(),
    result: (ctx) => ctx.run(inline('maker', () => () => {})),
    step: (ctx) => ctx.step('blob', () => new Blob(['a'])),
    large: (ctx) => ctx.run(echo, big),
    error: (ctx) =>
      ctx.step('loud', () => Promise.reject(Object.assign(new Error('loud'), { code: 'LOUD', big }))),
    own: () => big,
    many: async (ctx) => {
      for (let i = 0; i < 100; i++) await ctx.step('one more', () => {}).catch(() => {});
    },
  };
  const body = inline('body', (name, ctx) => bodies[name](ctx));
  const sup = await host(t, sqliteAt(t), { body, echo }, { journal: { maxValueMb: 1, maxChildren: 5 } });
  const expected = {
    input: ['ERR_NOT_CLONEABLE', /input of "echo" cannot be stored: input\.db\.query is a function/],
    streamed: ['ERR_NOT_CLONEABLE', /input is a streamed\(\) iterable\. A journal keeps only plain data/],
    stream: ['ERR_INVALID_OPTION', /cannot be streamed in a run/],
    result: ['ERR_NOT_CLONEABLE', /result of "maker" cannot be stored/],
    step: ['ERR_NOT_CLONEABLE', /result of "blob" cannot be stored: result is a Blob\./],
    large: ['ERR_LIMIT', /result of "echo".*"maxValueMb" allows 1 MB/],
    error: ['LOUD', /^loud$/],
    own: ['ERR_LIMIT', /result of "body"/],
    many: ['ERR_LIMIT', /"maxChildren" of 5 children/],
  };
  for (const [name, [code, message]] of Object.entries(expected))
    t.match(await failure((await sup.runs.start(body, name)).result), { code, message }, name);

  for (const [input, options, message] of [
    [big, {}, /maxValueMb/],
    [() => {}, {}, /input is a function/],
    [1, { signal: AbortSignal.abort() }, /Unknown option "signal"/],
    [1, { retry: { attempts: 2, on: () => true } }, /options\.retry\.on is a function/],
    [1, { pool: 'nowhere' }, /nowhere/],
    [1, { runId: 'a\0b' }, /"runId" must be a string of 1 to 256 characters/],
    [1, { runId: 7 }, /"runId"/],
  ])
    t.match(await failure(sup.runs.start(echo, input, options)), { message });
  t.same(await sup.runs.list({ task: 'echo' }), [], 'and nothing of it is stored');
});

for (const isolation of PLACES) {
  t.test(`${isolation}: a run has its metadata, its events and its own key`, async (t) => {
    const { file, lines } = scratch(t);
    const sup = await host(t, sqliteAt(t), tasks);
    const steps = [
      ['effect', 'a', { withKey: true }],
      ['effect', 'a', { withKey: true }],
      ['sleep', 5],
    ];
    for (const runId of ['one', 'two']) {
      const handle = await sup.runs.start(script, { file, steps }, { runId, isolation, metadata: { runId } });
      const ends = [];
      for await (const { type, execution, metadata } of handle.events())
        if (type === 'task.end') ends.push(`${execution.name} ${metadata.runId}`);
      t.same(ends, [`effect ${runId}`, `effect ${runId}`, `script ${runId}`]);
    }
    t.equal(new Set(lines()).size, 4);
  });
}

t.test('a run that its pool has no room for is not failed', async (t) => {
  const { file } = scratch(t);
  const sup = await host(t, sqliteAt(t), tasks, { pools: { thread: { size: 1, maxQueue: 1 } } });
  const refused = next(sup, 'task.end', ({ outcome }) => outcome.error?.code === 'ERR_QUEUE_FULL');
  const says = ['a', 'b', 'c', 'd'];
  const handles = await Promise.all(
    says.map((say) => sup.runs.start(effect, { file, say, until: 'go' }, { isolation: 'thread' })),
  );
  await refused;
  writeFileSync(`${file}.go`, '');
  t.same(await Promise.all(handles.map(({ result }) => result)), says);
});

t.test('a mistake in the options names the option, and no password', async (t) => {
  const url = 'postgres://me:secret@127.0.0.1/db';
  for (const [make, message] of [
    [() => sqliteJournal({}), /"path" must be the path of a file/],
    [() => sqliteJournal({ path: url }), /^Option "path" must be the path of a file, or a file URL\.$/],
    [() => sqliteJournal({ path: 'a', task: [] }), /Did you mean "tasks"/],
    [() => sqliteJournal({ path: 'a', tasks: [echo, inline('echo', () => {})] }), /two tasks named "echo"/],
    [() => postgresJournal({ url: undefined }), /postgres:\/\/, and is missing/],
    [() => postgresJournal({ url, schema: 'a"b' }), /"schema"/],
    [() => postgresJournal({ url, lease: 10 }), /"lease"/],
  ])
    t.throws(make, { code: 'ERR_INVALID_OPTION', message });
  t.match(await failure(createSupervisor({ journal: { path: 'runs.db' } })), {
    message: /sqliteJournal\(\)/,
  });
  const sup = await start(t);
  t.match(await failure(sup.runs.start(echo, 1)), { message: /needs a journal/ });
  t.notOk('runs' in sup.health());
});
