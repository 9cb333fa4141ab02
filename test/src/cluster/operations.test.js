// What an operator sees and does: health, traces, draining, and what is left in Redis.
import { writeFileSync } from 'node:fs';
import { trace } from '@opentelemetry/api';
import { InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { serveQueue } from 'overtree/cluster';
import t from 'tap';
import { caller, localNode, poolOf, queued, redis, scratch, skip } from '../../fixtures/cluster/support.js';
import { annotating, echo, housed, script, traced, waitFor } from '../../fixtures/cluster/tasks.js';
import { code } from '../../fixtures/tasks.js';
import { memoryLogger, node, seen, until } from '../../support/index.js';

t.jobs = 3;

t.test("health lists the nodes, what they run, and every caller's backlog", { skip }, async (t) => {
  const server = await redis(t);
  const [sup, other] = await Promise.all([caller(t, server.at), caller(t, server.at)]);
  t.match(sup.health(), { status: 'degraded', reasons: ['Pool "far": No node serves queue "jobs".'] });

  const { server: node } = await localNode(t, server.at, { concurrency: 1 });
  await until(() => sup.health().status === 'ok');
  const worker = { id: node.id, pid: process.pid, state: 'idle', completed: 0, memoryMb: Number };
  t.match(poolOf(sup), { isolation: 'remote', queued: 0, workers: [worker] });

  const gate = scratch(t);
  const running = sup.spawn(waitFor, gate.file);
  await seen(running, 'waiting');
  const waiting = [sup.spawn(echo, 1), sup.spawn(echo, 2), other.spawn(echo, 3)];
  const busy = { state: 'busy', tasks: [{ id: running.id, name: 'waitFor', runningMs: Number }] };
  t.match(poolOf(sup), { queued: 2, workers: [busy] }, 'its own work shows at once');
  await until(() =>
    [sup, other].map(poolOf).every(({ queued, workers }) => queued === 3 && workers[0]?.utilization > 0),
  );
  await until(() => poolOf(other).workers[0].state === 'busy');
  t.match(poolOf(other).workers, [busy]);

  writeFileSync(gate.file, '');
  await sup.collect(waiting);
  await until(() => poolOf(sup).workers[0].completed === 4 && poolOf(sup).queued === 0);
  await node.close();
  await until(() => poolOf(sup).workers.length === 0);
  t.equal(poolOf(sup).restarts, 0);
});

t.test('a task that brings its own pool uses it on the node', { skip }, async (t) => {
  const { at } = await redis(t);
  const [node, sup] = await Promise.all([localNode(t, at), caller(t, at)]);
  await sup.run(housed);
  const used = node.sup.health().pools.filter(({ workers }) => workers.length > 0);
  t.strictSame(
    used.map(({ name }) => name),
    ['own'],
  );
});

t.test('past maxQueue, a task is refused', { skip }, async (t) => {
  const sup = await caller(t, (await redis(t)).at, { pool: { maxQueue: 2 } });
  const [first, second, third] = [1, 2, 3].map((n) => sup.spawn(echo, n));
  t.match(await third.outcome, {
    status: 'rejected',
    error: { code: 'ERR_QUEUE_FULL', message: /"maxQueue" of pool "far"/ },
  });
  first.cancel();
  const fourth = sup.spawn(echo, 4);
  t.equal(fourth.status, 'queued');
  for (const handle of [second, fourth]) handle.cancel();
});

t.test('no job is left in Redis, however it ended', { skip }, async (t) => {
  const server = await redis(t);
  const sup = await caller(t, server.at);
  const withdrawn = Array.from({ length: 600 }, () => sup.spawn(echo, 0));
  await queued(server, 600);
  for (const handle of withdrawn) handle.cancel();
  await queued(server, 0);
  const node = await localNode(t, server.at);
  await sup.collect([
    sup.spawn(echo, 1),
    sup.spawn(
      script,
      code(() => Promise.reject(new Error('no'))),
    ),
  ]);
  await node.sup.stop();
  sup.spawn(echo, 'never taken');
  await queued(server, 1);
  await sup.stop({ timeout: 0 });

  const bullmq = /:(id|meta|events|marker|pc|stalled|stalled-check)$/;
  const left = (await server.call('keys', '*')).filter((key) => !bullmq.test(key));
  const lasting = await Promise.all(
    left.map(async (key) => ((await server.call('pttl', key)) === -1 ? [key] : [])),
  );
  t.strictSame(lasting.flat(), []);
});

t.test(
  "stopping a node's supervisor drains it: its job finishes, and it takes no other",
  { skip },
  async (t) => {
    const server = await redis(t);
    const [node, sup] = await Promise.all([
      localNode(t, server.at, { concurrency: 2 }),
      caller(t, server.at),
    ]);
    t.match(node.sup.whichChildren(), [{ id: 'queue:jobs', state: 'running' }]);
    const gate = scratch(t);
    const running = sup.spawn(waitFor, gate.file);
    await seen(running, 'waiting');
    const stopped = node.sup.stop();
    await until(() => poolOf(sup).workers[0]?.state === 'stopping');
    const later = sup.spawn(echo, 'later');
    await queued(server, 1);
    writeFileSync(gate.file, '');
    await stopped;
    t.match(await running.outcome, { status: 'ok', attempts: 1 });
    t.equal(later.status, 'queued');
    await localNode(t, server.at);
    t.equal(await later.result, 'later');
  },
);

const ENDINGS = {
  'close()': ({ server }) => server.close({ timeout: 50 }),
  'sup.stop()': ({ sup }) => sup.stop({ timeout: 50 }),
};
for (const [name, end] of Object.entries(ENDINGS)) {
  t.test(`a job that outlasts ${name} has crashed, and keeps its annotations`, { skip }, async (t) => {
    const { at } = await redis(t);
    const [node, sup] = await Promise.all([localNode(t, at), caller(t, at)]);
    const handle = sup.spawn(annotating);
    await seen(handle, 'running');
    await end(node);
    const error = {
      code: 'ERR_WORKER_CRASH',
      message: /was stopped before the task had finished/,
      progress: 'half',
    };
    t.match(await handle.outcome, { status: 'crashed', error });
  });
}

t.test('close() leaves the supervisor running, and the queue can be served again', { skip }, async (t) => {
  const { at } = await redis(t);
  const [node, sup] = await Promise.all([localNode(t, at), caller(t, at)]);
  await t.rejects(serveQueue(node.sup, { ...at, tasks: [echo] }), { code: 'ERR_CHILD_EXISTS' });
  await Promise.all([node.server.close(), node.server[Symbol.asyncDispose]()]);
  t.strictSame(node.sup.whichChildren(), []);
  await serveQueue(node.sup, { ...at, tasks: [echo] });
  t.equal(await sup.run(echo, 'again'), 'again');
});

t.test('when the tree restarts its child, it serves again as a new node', { skip }, async (t) => {
  const { at } = await redis(t);
  const [node, sup] = await Promise.all([localNode(t, at), caller(t, at)]);
  const before = node.server.id;
  await node.sup.terminateChild('queue:jobs');
  const handle = sup.spawn(echo, 'served');
  await node.sup.restartChild('queue:jobs');
  t.equal(await handle.result, 'served');
  t.not(node.server.id, before);
});

t.test(
  'a flood of log lines is cut off at a limit and counted, and the result still comes',
  { skip },
  async (t) => {
    const server = await redis(t);
    const logger = memoryLogger();
    const [node, sup] = await Promise.all([
      localNode(t, server.at, { lease: '30s' }),
      caller(t, server.at, { logger }),
    ]);
    const gate = scratch(t);
    const flood = async (ctx, { appears }, file) => {
      ctx.emit('waiting');
      await appears(file);
      for (let line = 0; line < 40; line++) ctx.log.info('x'.repeat(2 ** 20));
      return 'done';
    };
    const handle = sup.spawn(script, code(flood, gate.file));
    await seen(handle, 'waiting');
    server.signal('SIGSTOP');
    writeFileSync(gate.file, '');
    await until(() => node.sup.health().tasks.ok === 1);
    server.signal('SIGCONT');
    t.equal(await handle.result, 'done');
    const { dropped } = logger.lines.at(-1);
    t.ok(dropped > 0);
    t.equal(logger.lines.filter(({ message }) => message.length === 2 ** 20).length + dropped, 40);
  },
);

t.test('one trace runs from the caller, through the node, to the spans of the task', { skip }, async (t) => {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  const { at } = await redis(t);
  const [, sup] = await Promise.all([localNode(t, at), caller(t, at)]);
  await trace
    .getTracer('test')
    .startActiveSpan('request', (span) => sup.run(traced).finally(() => span.end()));

  const spans = exporter.getFinishedSpans();
  const chain = [];
  for (let span = spans.find(({ name }) => name === 'inner'); span;) {
    chain.push([span.name, span.attributes['overtree.isolation']].join(' ').trim());
    const { traceId, spanId } = span.parentSpanContext ?? {};
    span = spans.find(
      (other) => other.spanContext().spanId === spanId && other.spanContext().traceId === traceId,
    );
  }
  t.strictSame(chain, ['inner', 'traced thread', 'traced remote', 'request']);
});

const LEAVING = {
  'an idle pool': 'await createSupervisor({ logger: false, pools: { far: redisPool(at) } })',
  'a node that has been stopped': `
    const sup = await createSupervisor({ logger: false });
    await serveQueue(sup, { ...at, tasks: [echo] });
    await sup.stop()`,
  'a node that was stopped while Redis was down': `
    const sup = await createSupervisor({ logger: false });
    await serveQueue(sup, { ...at, tasks: [echo] });
    const client = new Redis(at.url, { retryStrategy: () => null });
    await client.shutdown('NOSAVE').catch(() => {});
    await sup.stop()`,
  'an idle pool whose Redis is down':
    'await createSupervisor({ logger: false, pools: { far: redisPool(at) } })',
};
t.test('the process ends by itself after', { skip }, async (t) => {
  const { at } = await redis(t);
  for (const [name, source] of Object.entries(LEAVING)) {
    const program = `
      import { Redis } from 'ioredis';
      import { createSupervisor } from 'overtree';
      import { redisPool, serveQueue } from 'overtree/cluster';
      import { echo } from './test/fixtures/tasks.js';
      const at = ${JSON.stringify(at)};
      ${source};
      console.log('reached the end');`;
    t.strictSame(
      await node(['--input-type=module', '-e', program]),
      { code: 0, stdout: 'reached the end\n', stderr: '' },
      name,
    );
  }
});
