// A real Redis that loses keys, evicts them, or is full.
import { writeFileSync } from 'node:fs';
import t from 'tap';
import { caller, localNode, poolOf, queued, redis, scratch, skip } from '../../fixtures/cluster/support.js';
import { echo, ledger, waitFor } from '../../fixtures/cluster/tasks.js';
import { memoryLogger, seen, until } from '../../support/index.js';

t.jobs = 4;

const INDEX = 'overtree:jobs:prioritized';
const jobKey = (id) => `overtree:jobs:${id}`;
const said = (logger, pattern) => logger.lines.filter(({ message }) => pattern.test(message));
const kilobytes = (count) => 'x'.repeat(1000 * count);
const statuses = async (sup, handles) =>
  new Set((await sup.collect(handles)).map(({ status, attempts }) => `${status} ${attempts}`));

const LOSSES = {
  'its index': (server) => server.call('del', INDEX),
  'its data': (server, id) => server.call('del', jobKey(id)),
  'its data, and a node has touched it since': (server, id) => server.call('hdel', jobKey(id), 'data'),
};
for (const [what, lose] of Object.entries(LOSSES)) {
  t.test(`a waiting job that has lost ${what} is added again, and runs once`, { skip }, async (t) => {
    const server = await redis(t);
    const logger = memoryLogger();
    const sup = await caller(t, server.at, { logger });
    const { file, lines } = scratch(t);
    const handle = sup.spawn(ledger, { file });
    await queued(server, 1);
    await lose(server, ...(await server.call('zrange', INDEX, 0, 0)));
    await until(() => said(logger, /have vanished from Redis/).length > 0);
    await localNode(t, server.at);
    t.match(await handle.outcome, { status: 'ok', attempts: 1 });
    t.strictSame(lines(), ['#1']);
  });
}

t.test(
  'losses anywhere in a long backlog are found, and cancelling it leaves no job behind',
  { skip },
  async (t) => {
    const server = await redis(t);
    const logger = memoryLogger();
    const sup = await caller(t, server.at, { logger });
    const handles = Array.from({ length: 3000 }, (_, n) => sup.spawn(echo, n));
    await queued(server, 3000);
    t.equal(await server.call('zremrangebyrank', INDEX, 2990, 2994), 5);
    await queued(server, 3000);
    await server.call('del', INDEX);
    await queued(server, 3000);
    t.equal(said(logger, /have vanished/).length, 1);
    for (const handle of handles) handle.cancel();
    await queued(server, 0);
    t.strictSame(await server.call('keys', jobKey('caller-*')), []);
  },
);

t.test(
  'eviction is warned of once without CONFIG, shows in health, and loses no task',
  { skip },
  async (t) => {
    const policy = ['--maxmemory', '4mb', '--maxmemory-policy', 'allkeys-random'];
    const server = await redis(t, [...policy, '--rename-command', 'CONFIG', '']);
    const [logger, nodeLogger] = [memoryLogger(), memoryLogger()];
    const sup = await caller(t, server.at, { logger });
    const { file, lines } = scratch(t);
    const handles = Array.from({ length: 50 }, (_, key) => sup.spawn(ledger, { file, key }));
    await queued(server, 50);
    await until(async () => {
      await server.call('set', `cached:${Math.random()}`, kilobytes(100));
      return said(logger, /have vanished/).length > 0;
    });
    await server.call('del', 'none', ...(await server.call('keys', 'cached:*')));

    const warnings = t.capture(console, 'warn');
    await localNode(t, server.at, { supervisor: { logger: nodeLogger } });
    await until(() => /is evicting keys/.test(poolOf(sup).problems[0]));
    t.strictSame(await statuses(sup, handles), new Set(['ok 1']));
    t.equal(lines().length, 50);
    for (const each of [logger, nodeLogger])
      t.strictSame(
        said(each, /maxmemory-policy "allkeys-random"/).map(({ level }) => level),
        ['warn'],
      );
    t.strictSame(warnings(), []);
  },
);

t.test('a policy that has evicted nothing leaves the pool healthy', { skip }, async (t) => {
  const { at } = await redis(t, ['--maxmemory', '100mb', '--maxmemory-policy', 'volatile-lru']);
  await localNode(t, at);
  const logger = memoryLogger();
  const sup = await caller(t, at, { logger });
  await until(() => poolOf(sup).workers.length === 1 && said(logger, /"volatile-lru"/).length === 1);
  t.strictSame(poolOf(sup).problems, []);
});

t.test('a backlog that is larger than the server drains, highest priority first', { skip }, async (t) => {
  const server = await redis(t, ['--maxmemory', '4mb']);
  const logger = memoryLogger();
  const sup = await caller(t, server.at, { logger });
  const handles = Array.from({ length: 120 }, () => sup.spawn(echo, kilobytes(50)));
  await until(() => said(logger, /is short of memory/).length > 0);
  const urgent = sup.spawn(echo, kilobytes(50), { priority: 1 });
  const started = [];
  sup.on('task.start', ({ execution }) => started.push(execution.id));
  await localNode(t, server.at, { concurrency: 1 });
  t.strictSame(await statuses(sup, [...handles, urgent]), new Set(['ok 1']));
  t.ok(started.indexOf(urgent.id) < 60, 'it overtook those that were held back');
  t.equal(said(logger, /is short of memory/).length, 1);
});

t.test('so does one whose caller may not ask the server about its memory', { skip }, async (t) => {
  const user = ['--user', 'app', 'on', '>secret', '~*', '+@all', '-info'];
  const server = await redis(t, ['--maxmemory', '4mb', ...user]);
  // ioredis remarks on the missing permission.
  t.capture(console, 'warn');
  const sup = await caller(t, { ...server.at, url: server.at.url.replace('//', '//app:secret@') });
  const handles = Array.from({ length: 120 }, () => sup.spawn(echo, kilobytes(50)));
  await until(() => /OOM/.test(poolOf(sup).problems[0]));
  await localNode(t, server.at);
  t.strictSame(await statuses(sup, handles), new Set(['ok 1']));
});

t.test(
  'when the server fills up around a backlog, the caller makes room for the nodes',
  { skip },
  async (t) => {
    const server = await redis(t);
    const sup = await caller(t, server.at);
    const handles = Array.from({ length: 120 }, () => sup.spawn(echo, kilobytes(50)));
    await queued(server, 120);
    await server.call('config', 'set', 'maxmemory', '5mb');
    await localNode(t, server.at);
    t.strictSame(await statuses(sup, handles), new Set(['ok 1']));
  },
);

t.test(
  'on a server that others have filled, running work ends and new work is refused',
  { skip },
  async (t) => {
    const server = await redis(t);
    const [, sup] = await Promise.all([localNode(t, server.at), caller(t, server.at)]);
    const gate = scratch(t);
    const running = sup.spawn(waitFor, gate.file);
    await seen(running, 'waiting');
    await server.call('config', 'set', 'maxmemory', '1');
    const accepted = sup.spawn(echo, 'accepted');
    await until(() => /OOM/.test(poolOf(sup).problems[0]));
    await t.rejects(sup.run(echo, 'new'), {
      code: 'ERR_QUEUE_FULL',
      limit: 'maxmemory',
      message: /Redis at .+ is out of memory/,
    });
    writeFileSync(gate.file, '');
    t.match(await running.outcome, { status: 'ok', attempts: 1 });
    await until(() => poolOf(sup).workers[0]?.completed === 1);

    await server.call('config', 'set', 'maxmemory', '0');
    t.equal(await accepted.result, 'accepted');
    t.equal(await sup.run(echo, 'later'), 'later');
  },
);

t.test('a job that the server could never hold is refused, and holds up no other', { skip }, async (t) => {
  const { at } = await redis(t, ['--maxmemory', '4mb']);
  await localNode(t, at);
  const sup = await caller(t, at);
  await until(() => poolOf(sup).workers.length === 1);
  const [huge, small] = [kilobytes(5000), 'small'].map((input) => sup.spawn(echo, input));
  t.match(await huge.outcome, { status: 'rejected', error: { code: 'ERR_LIMIT', limit: 'maxmemory' } });
  t.equal(await small.result, 'small');
});
