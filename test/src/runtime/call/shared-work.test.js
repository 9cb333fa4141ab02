import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { defineTask, streamed } from 'overtree';
import { defineAgent } from 'overtree/agents';
import t from 'tap';
import { finish, scriptedModel, words } from '../../../fixtures/agents/scripted-model.js';
import { codesOf, limitOf, manual, times } from '../../../fixtures/keys/support.js';
import { latecomer, Refusal, shared, sharer } from '../../../fixtures/keys/tasks.js';
import { settle } from '../../../support/clock.js';
import { failure, memoryLogger, next, PLACES, seen, start, tempDir, until } from '../../../support/index.js';
import { call, load } from '../../workflow/support.js';

const pools = { thread: { size: 2 }, process: { size: 1 } };
const sup = await start(t, { pools });
const serial = await start(t, { pools, serial: true });
const sharing = (options) => manual({ dedupe: (id) => id, ...options });
const DOWN = new Error('down');

function gateOf(t) {
  const file = join(tempDir(t), 'open');
  return { file, open: () => writeFileSync(file, '') };
}

async function eventsOf(handle) {
  const events = [];
  for await (const event of handle.events()) events.push(event);
  return events;
}

for (const [where, on, isolation] of [
  ...PLACES.map((place) => [place, sup, place]),
  ['serial', serial, 'thread'],
]) {
  const spawn = (input) => on.spawn(shared, input, { isolation });

  t.test(`calls in progress with one key and id share an outcome, and no others do (${where})`, async (t) => {
    const inputs = [{ id: 1 }, { id: '1' }, { id: 2 }, { id: 1, tenant: 'a' }, {}, {}];
    const outcomes = await on.collect(inputs.map(spawn));
    const values = [...outcomes.map(({ value }) => value), await spawn({ id: 1 }).result];
    t.strictSame(
      values.map((value) => values.indexOf(value)),
      [0, 0, 2, 3, 4, 5, 6],
    );
    const [first, second] = outcomes;
    t.has(second, { status: 'ok', attempts: 1, isolation: first.isolation, worker: first.worker });
    t.not(first.id, second.id);
  });

  t.test(`every caller gets the events, and the error with its class (${where})`, async (t) => {
    const handles = times(2, () => spawn({ id: 1, fail: 'no' }));
    for (const [index, events] of (await Promise.all(handles.map(eventsOf))).entries()) {
      t.strictSame(
        events.map(({ type, name, execution }) => [name ?? type, execution.id]),
        ['task.start', 'waiting', 'done', 'task.end'].map((name) => [name, handles[index].id]),
      );
      const { error } = events.at(-1).outcome;
      t.strictSame([error instanceof Refusal, error.about], [true, { id: 1 }]);
    }
  });
}

t.test('a crash fails every caller once', async (t) => {
  const calls = times(2, () => sup.spawn(shared, { id: 1, fail: 'exit' }, { isolation: 'thread' }));
  const crashed = { status: 'crashed', attempts: 1, error: { code: 'ERR_WORKER_CRASH', about: { id: 1 } } };
  t.has(await sup.collect(calls), [crashed, crashed]);
});

t.test('the work goes on when its first caller leaves, or another runs out of time', async (t) => {
  const { task, end, startedBy, signals } = sharing();
  const controller = new AbortController();
  const first = sup.spawn(task, 'a', { signal: controller.signal });
  await startedBy(1);
  const [hurried, patient] = [sup.spawn(task, 'a', { deadline: 1 }), sup.spawn(task, 'a')];
  controller.abort();
  t.has(await sup.collect([first, hurried]), [{ status: 'cancelled' }, { status: 'timeout' }]);
  t.strictSame([patient.status, signals.get('a').aborted], ['running', false]);
  await end('a');
  t.strictSame([await patient.result, await startedBy(1)], [{ id: 'a' }, ['a']]);
});

t.test("the first caller's deadline is not the work's", async (t) => {
  const { task, end } = sharing();
  const [first, second] = [sup.spawn(task, 'a', { deadline: 1 }), sup.spawn(task, 'a')];
  t.has(await first.outcome, { status: 'timeout' });
  await end('a');
  t.has(await second.outcome, { status: 'ok' });
});

t.test('when all have left the work is cancelled, and the next call begins anew', async (t) => {
  const { task, end, startedBy, signals } = sharing({ grace: '1h' });
  const calls = times(2, () => sup.spawn(task, 'a'));
  await startedBy(1);
  for (const call of calls) call.cancel();
  t.ok(signals.get('a').aborted);
  const again = sup.spawn(task, 'a');
  t.strictSame(await startedBy(2), ['a', 'a']);
  await end('a', DOWN);
  await end('a');
  t.has(await again.outcome, { status: 'ok' });
});

t.test('the work is retried once for all, takes one place and counts once against a breaker', async (t) => {
  const { task, end, startedBy } = sharing({
    retry: { attempts: 2, backoff: { initial: 0 } },
    perKey: { concurrency: 1, maxQueue: 1 },
    breaker: { failures: 2, period: '1h', cooldown: '1h' },
  });
  let retries = 0;
  t.teardown(sup.on('task.retry', () => retries++));
  const calls = ['a1', 'a1', 'a2', 'a2', 'a3'].map((id) => sup.spawn(task, id));
  const events = Promise.all(calls.slice(0, 2).map(eventsOf));
  t.strictSame(limitOf(sup, task), { admitted: 1, queued: 1, keys: 1 });
  for (const error of [DOWN, DOWN]) await end('a1', error);
  await end('a2');
  t.has(await sup.collect(calls), [
    ...times(2, () => ({ status: 'error', attempts: 2 })),
    ...times(2, () => ({ status: 'ok', attempts: 1 })),
    { status: 'rejected', attempts: 0, error: { code: 'ERR_QUEUE_FULL' } },
  ]);
  t.strictSame([await startedBy(3), retries], [['a1', 'a1', 'a2'], 1]);
  const { tasks, failureGroups } = sup.health();
  t.equal(tasks.byName[task.name].retried, 1);
  t.has(
    failureGroups.filter(({ name, status }) => name === task.name && status === 'error'),
    [{ count: 3, retried: 1 }],
  );
  for (const heard of await events)
    t.strictSame(
      heard.map(({ type, attempt }) => [type, attempt]),
      [
        ['task.start', 1],
        ['task.retry', 2],
        ['task.start', 2],
        ['task.end', undefined],
      ],
    );
  t.strictSame(sup.health().breakers, []);
});

t.test('health counts each caller as a call, queued or running as the work is', async (t) => {
  const sup = await start(t);
  const retry = { attempts: 2, backoff: { initial: '1h', max: '1h' } };
  const { task, end, startedBy } = sharing({ limit: { concurrency: 1 }, retry });
  const calls = ['a', 'a', 'b', 'b', 'b'].map((id) => sup.spawn(task, id));
  await startedBy(1);
  t.has(sup.health().tasks, { running: 2, queued: 3 });
  await end('a');
  await end('b', DOWN);
  t.has(sup.health().tasks, { running: 0, queued: 3, ok: 2 }, 'through a backoff too');
  for (const call of calls) call.cancel();
  t.has(sup.health().tasks, { running: 0, queued: 0, ok: 2, cancelled: 3 });
});

t.test(
  'callers in a thread, a process and the host share work, which outlives the worker that began it',
  async (t) => {
    const { file, open } = gateOf(t);
    const input = { id: 'far', file };
    const first = sup.spawn(sharer, input, { isolation: 'thread', grace: 0 });
    await seen(first, 'waiting');
    const others = ['thread', 'process'].map((isolation) => sup.spawn(sharer, input, { isolation }));
    others.push(sup.spawn(shared, input));
    await until(() => sup.health().tasks.running === 7);
    first.cancel();
    await first.outcome;
    open();
    const values = await Promise.all(others.map(({ result }) => result));
    t.strictSame([typeof values[0], new Set(values).size], ['number', 1]);
    for (const isolation of ['thread', 'process'])
      t.strictSame(await sup.run(sharer, { id: 2, fail: 'no' }, { isolation }), {
        isRefusal: true,
        about: { id: 2 },
      });
  },
);

for (const isolation of PLACES)
  t.test(`${isolation}: a handle or a map may join work that is already running`, async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, { pools, logger });
    const { file, open } = gateOf(t);
    const input = { id: 'running', file };
    const first = sup.spawn(shared, input, { isolation: 'inline' });
    await seen(first, 'waiting');
    const late = sup.spawn(latecomer, input, { isolation });
    await seen(late, 'left');
    await until(() => sup.health().tasks.byName.shared.running > 1);
    open();
    t.strictSame(await late.result, ['cancelled', 'ok', 'ok']);
    t.strictSame(
      logger.lines.filter(({ level }) => level === 'error'),
      [],
    );
  });

t.test("a parent's retry waits for the work that it has left, also if that is abandoned", async (t) => {
  for (const grace of ['1h', 1]) {
    const { task, end, startedBy } = sharing({ grace });
    const parent = defineTask({
      name: 'parent',
      retry: { attempts: 2, backoff: { initial: 0 } },
      async run(_, ctx) {
        await seen(ctx.spawn(task, 'a'), 'task.start');
        if (ctx.attempt === 1) throw DOWN;
      },
    });
    const retrying = next(sup, 'task.retry');
    const { outcome } = sup.spawn(parent);
    await retrying;
    if (grace === 1) t.equal(await until(() => sup.health().abandoned.length), 1);
    await sup.run(shared, {}, { isolation: 'thread' });
    t.strictSame(await startedBy(1), ['a']);
    await end('a');
    // On a slow machine the parent may have given up on its retry.
    if ((await outcome).status === 'ok') await end('a');
    t.strictSame(sup.health().abandoned, []);
  }
});

t.test('a drain waits for work only if it waits for one of its callers', async (t) => {
  const poll = defineTask({
    name: 'poll',
    dedupe: (id) => id,
    run: (id, { signal }) => (id === 'brief' ? settle() : once(signal, 'abort')),
  });
  const loop = defineTask({ name: 'loop', isolation: 'inline', run: (_, ctx) => ctx.run(poll, 'endless') });
  const sup = await start(t, { children: [{ id: 'loop', task: loop }] });
  await until(() => sup.health().tasks.byName.poll?.running);
  const { outcome } = sup.spawn(poll, 'brief');
  await sup.stop({ timeout: '1h' });
  t.has(await outcome, { status: 'ok' });
  t.has(sup.health().tasks.byName.poll, { ok: 1, cancelled: 1, running: 0 });
});

t.test('a result that is marked for transfer is copied, so that each caller has it whole', async (t) => {
  const sup = await start(t, { pools });
  const { file, open } = gateOf(t);
  const input = { id: 'bytes', file, bytes: [1, 2, 3] };
  const first = sup.spawn(shared, input, { isolation: 'inline' });
  await seen(first, 'waiting');
  const others = times(2, () => sup.run(sharer, input, { isolation: 'thread' }));
  await until(() => sup.health().tasks.running === 5);
  open();
  t.strictSame(
    await Promise.all([first.result, ...others]),
    times(3, () => ({ file: { array: Uint8Array.of(1, 2, 3) } })),
  );
});

t.test('two tasks with one name and no module share nothing', async (t) => {
  const loaderFor = (tenant) => defineTask({ name: 'load', dedupe: (id) => id, run: () => tenant });
  t.strictSame(await Promise.all(['a', 'b'].map((tenant) => sup.run(loaderFor(tenant), 1))), ['a', 'b']);
});

t.test('joining its own ancestor, a message and a stream are refused', async (t) => {
  const self = defineTask({ name: 'self', dedupe: () => 1, run: (_, ctx) => ctx.run(self) });
  t.has(await failure(sup.run(self)), { code: 'ERR_LIMIT' });
  const handle = sup.spawn(shared, { id: 1 });
  t.throws(() => handle.send('hello'), { code: 'ERR_INVALID_OPTION', message: 'shares its work' });
  const streams = [
    sup.stream(shared, { id: 2 }),
    sup.spawn(shared, { id: 3, rows: streamed([]) }, { isolation: 'thread' }),
  ];
  const outcomes = await Promise.all([handle, ...streams].map(({ outcome }) => outcome));
  t.strictSame(codesOf(outcomes), ['ok', 'ERR_INVALID_OPTION', 'ERR_INVALID_OPTION']);
});

t.test('an agent may be deduplicated and limited, and so may the steps of a workflow', async (t) => {
  const model = scriptedModel(() => [words('Hello'), finish('stop', 3, 4)]);
  const options = { dedupe: ({ query }) => query, key: () => 'a', perKey: { concurrency: 1 }, sticky: true };
  const agent = defineAgent({ name: 'greeter', model, ...options });
  const results = await Promise.all(['Hi', 'Hi', 'Bye'].map((query) => sup.run(agent, { query })));
  t.strictSame([results.map(({ text }) => text), model.calls.length], [['Hello', 'Hello', 'Hello'], 2]);

  const { file, open } = gateOf(t);
  const steps = [call('shared', { id: 'step', file }, 'got')];
  const workflow = await load(t, { steps }, { tasks: [shared] });
  const runs = times(2, () => sup.run(workflow, {}, { isolation: 'inline' }));
  await until(() => sup.health().tasks.running === 4);
  open();
  const [one, other] = await Promise.all(runs);
  t.strictSame([typeof one.got, one.got], ['number', other.got]);
});

t.test("each caller has a span, and the work's children are under the first's", async (t) => {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  const inner = defineTask({ name: 'inner', run() {} });
  const outer = defineTask({ name: 'outer', dedupe: () => 1, run: (_, ctx) => ctx.run(inner) });
  await Promise.all(times(2, () => sup.run(outer)));
  const spans = exporter.getFinishedSpans();
  t.strictSame(
    spans.map(({ name }) => name),
    ['inner', 'outer', 'outer'],
  );
  t.equal(spans[0].parentSpanContext.spanId, spans[1].spanContext().spanId);
});
