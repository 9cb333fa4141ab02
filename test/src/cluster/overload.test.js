import { writeFileSync } from 'node:fs';
import { serveQueue } from 'overtree/cluster';
import { defineTask } from 'overtree';
import t from 'tap';
import { caller, localNode, nodeProcess, redis, scratch, skip } from '../../fixtures/cluster/support.js';
import { echo, ledger, script, waitFor } from '../../fixtures/cluster/tasks.js';
import { code } from '../../fixtures/tasks.js';
import { usableCpus } from '#dist/workers/pool/cpus.js';
import { failure, seen, until } from '../../support/index.js';

t.jobs = 3;

t.test(
  'a host that is both caller and node serves the children of parents that hold all its threads',
  { skip },
  async (t) => {
    const { at } = await redis(t);
    const sup = await caller(t, at, { thread: { size: 2 } });
    await serveQueue(sup, { ...at, tasks: [echo] });
    const parent = async (ctx, _, module) => {
      await ctx.receive();
      return ctx.run((await import(module)).echo, 'back', { pool: 'far' });
    };
    const input = code(parent, import.meta.resolve('../../fixtures/cluster/tasks.js'));
    const parents = [1, 2].map(() => sup.spawn(script, input, { isolation: 'thread' }));
    for (const each of parents) await seen(each, 'task.start');
    for (const each of parents) each.send('go');
    t.strictSame(await Promise.all(parents.map(({ result }) => result)), ['back', 'back']);
  },
);

t.test(
  'a full backlog refuses new work, and not the children of what has been admitted',
  { skip },
  async (t) => {
    const { at } = await redis(t);
    const sup = await caller(t, at, { pool: { maxQueue: 1 } });
    const first = sup.run(echo, 0);
    t.match(await failure(sup.run(echo, 1)), { code: 'ERR_QUEUE_FULL' });
    const parent = defineTask({
      name: 'parent',
      isolation: 'inline',
      run: (_, ctx) => Promise.all([2, 3].map((n) => ctx.run(echo, n, { pool: 'far' }))),
    });
    const children = sup.run(parent);
    await until(() => sup.health().tasks.byName.echo.queued === 3);
    await localNode(t, at);
    t.strictSame([await first, await children], [0, [2, 3]]);
  },
);

t.test(
  'a call that has waited until it could not finish is shed, and no node runs it',
  { skip },
  async (t) => {
    const { at } = await redis(t);
    const [, sup] = await Promise.all([localNode(t, at, { concurrency: 1 }), caller(t, at)]);
    const nap = (ms) => code((_, __, ms) => new Promise((resolve) => setTimeout(resolve, ms)), ms);
    await Promise.all([1, 2, 3, 4].map(() => sup.run(script, nap(700))));
    const calls = [[700], [1, 1390], [1, 1390], [1, '1h']].map(([ms, deadline]) =>
      sup.spawn(script, nap(ms), { deadline }),
    );
    const shed = { status: 'timeout', attempts: 0, error: { shed: true } };
    t.match(await sup.collect(calls), [{ status: 'ok' }, shed, shed, { status: 'ok' }]);
  },
);

t.test('jobs that were claimed ahead of long ones go to an idle node, and run once', { skip }, async (t) => {
  const { at, call } = await redis(t);
  const [, sup] = await Promise.all([localNode(t, at, { lease: '5m' }), caller(t, at)]);
  const [gate, { file, lines }] = [scratch(t), scratch(t)];
  // Short jobs make the node claim ahead. A job that it gives back loses its place, so each batch waits for the one before.
  await sup.collect(Array.from({ length: 300 }, (_, n) => sup.spawn(echo, n)));
  const long = Array.from({ length: usableCpus() }, () => sup.spawn(waitFor, gate.file));
  for (const each of long) await seen(each, 'waiting');
  const behind = Array.from({ length: 10 }, (_, key) => sup.spawn(ledger, { file, key }));
  const inRedis = async () =>
    (await call('zcard', 'overtree:jobs:prioritized')) + (await call('llen', 'overtree:jobs:active'));
  await until(async () => (await inRedis()) === long.length + behind.length);
  behind[0].cancel();
  await localNode(t, at, { lease: '5m' });
  await sup.collect(behind);
  t.strictSame(lines().sort(), behind.map((_, key) => `${key}#1`).slice(1));
  writeFileSync(gate.file, '');
  t.ok((await sup.collect(long)).every(({ status }) => status === 'ok'));
});

t.test('a node that dies among short jobs crashes at most 64, and none runs twice', { skip }, async (t) => {
  const { at } = await redis(t);
  const [node, sup] = await Promise.all([nodeProcess(t, at, '--lease', '2s'), caller(t, at)]);
  const { file, lines } = scratch(t);
  const calls = Array.from({ length: 1000 }, (_, key) => sup.spawn(ledger, { file, key }));
  await calls[500].outcome;
  node.child.kill('SIGKILL');
  await localNode(t, at);
  const outcomes = await sup.collect(calls);
  const ran = new Set(lines());
  t.equal(ran.size, lines().length);
  t.ok(outcomes.every(({ status }, key) => status === 'crashed' || ran.has(`${key}#1`)));
  t.ok(outcomes.filter(({ status }) => status === 'crashed').length <= Math.max(64, usableCpus()));
});
