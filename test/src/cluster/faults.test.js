// Real nodes and a real Redis, killed, frozen and restarted.
import { writeFileSync } from 'node:fs';
import t from 'tap';
import {
  caller,
  localNode,
  nodeProcess,
  poolOf,
  queued,
  redis,
  scratch,
  skip,
} from '../../fixtures/cluster/support.js';
import { echo, ledger, waitFor } from '../../fixtures/cluster/tasks.js';
import { memoryLogger, seen, startNode, tempDir, until } from '../../support/index.js';

const SHORT_LEASE = ['--lease', '2s'];
const LONG_LEASE = '20s';
const retry = { attempts: 10, on: ['crashed'], backoff: { initial: 0 } };

// These mostly wait for leases to lapse.
t.jobs = 4;

async function twoNodes(t, ...flags) {
  const server = await redis(t);
  const nodes = await Promise.all([1, 2].map(() => nodeProcess(t, server.at, ...SHORT_LEASE, ...flags)));
  const holderOf = async (handle) => {
    const { data } = await seen(handle, 'running');
    return nodes.find(({ pid }) => pid === data.pid);
  };
  return { server, nodes, holderOf, sup: await caller(t, server.at) };
}

const jobKeys = (server) => server.call('keys', 'overtree:jobs:caller-*');

t.test(
  'a task whose node is killed has crashed, and its redelivered job does not run',
  { skip },
  async (t) => {
    const { server, sup, holderOf } = await twoNodes(t);
    const { file, lines } = scratch(t);
    const handle = sup.spawn(ledger, { file, hang: true });
    const victim = await holderOf(handle);
    victim.child.kill('SIGKILL');
    const error = {
      code: 'ERR_WORKER_CRASH',
      node: new RegExp(`-${victim.pid}-`),
      message: /not been heard from/,
    };
    t.match(await handle.outcome, { status: 'crashed', attempts: 1, error });
    await until(async () => (await jobKeys(server)).length === 0);
    t.strictSame(lines(), ['#1']);
    t.equal(poolOf(sup).restarts, 1);
    await until(() => poolOf(sup).workers.length === 1);
  },
);

t.test('with retry, it finishes on the other node', { skip }, async (t) => {
  const { sup, nodes, holderOf } = await twoNodes(t);
  const { file, lines } = scratch(t);
  const handle = sup.spawn(ledger, { file, hang: true }, { retry });
  const victim = await holderOf(handle);
  victim.child.kill('SIGKILL');
  t.match(await handle.outcome, { attempts: 2, value: { pid: nodes.find((node) => node !== victim).pid } });
  t.strictSame(lines(), ['#1', '#2']);
});

t.test('the death of the only node is noticed', { skip }, async (t) => {
  const { at } = await redis(t);
  const [node, sup] = await Promise.all([nodeProcess(t, at, ...SHORT_LEASE), caller(t, at)]);
  const handle = sup.spawn(ledger, { file: scratch(t).file, hang: true });
  await seen(handle, 'running');
  node.child.kill('SIGKILL');
  t.equal((await handle.outcome).status, 'crashed');
});

t.test(
  'a node that is frozen past its lease drops its work when it resumes, and serves again',
  { skip },
  async (t) => {
    const { sup, nodes, holderOf } = await twoNodes(t);
    const { file, lines } = scratch(t);
    const ends = [];
    sup.on('task.end', ({ outcome }) => ends.push(outcome));
    const handle = sup.spawn(ledger, { file, hang: true }, { retry, grace: '60s' });
    const frozen = await holderOf(handle);
    frozen.child.kill('SIGSTOP');
    const other = nodes.find((node) => node !== frozen);
    t.match(await handle.outcome, { attempts: 2, value: { pid: other.pid } });

    frozen.child.kill('SIGCONT');
    await until(() => lines().includes(' stopped'));
    other.child.kill('SIGTERM');
    await other.closed;
    t.match(await sup.run(ledger, { file, key: 'later' }), { pid: frozen.pid });
    t.strictSame(lines(), ['#1', '#2', ' stopped', 'later#1']);
    t.equal(ends.filter(({ id }) => id === handle.id).length, 1);
  },
);

t.test('a node that is frozen for less than its lease loses nothing', { skip }, async (t) => {
  const { at } = await redis(t);
  const [node, sup] = await Promise.all([nodeProcess(t, at, '--lease', '60s'), caller(t, at)]);
  const gate = scratch(t);
  const handle = sup.spawn(waitFor, gate.file);
  await seen(handle, 'waiting');
  node.child.kill('SIGSTOP');
  writeFileSync(gate.file, '');
  t.equal((await sup.spawn(echo, 1, { deadline: 500 }).outcome).status, 'timeout');
  node.child.kill('SIGCONT');
  t.match(await handle.outcome, { status: 'ok', attempts: 1 });
});

t.test(
  'with no node alive, a deadline holds and a cancel removes the job; neither runs later',
  { skip },
  async (t) => {
    const server = await redis(t);
    const sup = await caller(t, server.at);
    const { file, lines } = scratch(t);
    const [cancelled, kept] = ['cancelled', 'kept'].map((key) => sup.spawn(ledger, { file, key }));
    const late = sup.spawn(ledger, { file, key: 'late' }, { deadline: 300 });
    t.match(await late.outcome, { status: 'timeout', attempts: 0 });
    await queued(server, 2);
    cancelled.cancel();
    t.match(await cancelled.outcome, { status: 'cancelled', attempts: 0 });
    await queued(server, 1);
    await localNode(t, server.at);
    await kept.result;
    t.strictSame(lines(), ['kept#1']);
  },
);

t.test(
  'with Redis down, a supervisor starts, keeps deadlines, says why, and recovers',
  { skip },
  async (t) => {
    const server = await redis(t);
    await server.stop();
    const logger = memoryLogger();
    const sup = await caller(t, server.at, { logger });
    const { file, lines } = scratch(t);
    const patient = sup.spawn(ledger, { file, key: 'patient' });
    const { error } = await sup.spawn(ledger, { file, key: 'late' }, { deadline: 300 }).outcome;
    t.equal(error.code, 'ERR_TASK_TIMEOUT');
    t.match(sup.health(), { status: 'degraded', reasons: [/Pool "far": Redis at .+ ECONNREFUSED/] });

    await server.restart();
    await localNode(t, server.at);
    await patient.result;
    t.strictSame(lines(), ['patient#1']);
    await until(() => sup.health().status === 'ok');
    t.strictSame(
      logger.lines.filter(({ pool, execution }) => pool === 'far' && !execution).map(({ level }) => level),
      ['warn', 'info'],
    );
  },
);

for (const persistence of ['nothing', 'an old snapshot']) {
  t.test(`Redis restarts with ${persistence}: no task is lost or repeated`, { skip }, async (t) => {
    const server = await redis(t, ['--dir', tempDir(t)]);
    const sup = await caller(t, server.at);
    const [gate, { file, lines }] = [scratch(t), scratch(t)];
    const before = sup.spawn(ledger, { file, key: 'before' });
    const running = sup.spawn(waitFor, gate.file);
    const [waiting, cancelled] = ['waiting', 'cancelled'].map((key) => sup.spawn(ledger, { file, key }));
    await queued(server, 4);
    if (persistence !== 'nothing') await server.call('save');
    await localNode(t, server.at, { concurrency: 1, lease: LONG_LEASE });
    await seen(running, 'waiting');

    await server.stop();
    cancelled.cancel();
    writeFileSync(gate.file, '');
    const during = sup.spawn(ledger, { file, key: 'during' });
    await until(() => sup.health().status === 'degraded');
    await server.restart();

    const outcomes = await sup.collect([before, running, waiting, during]);
    t.strictSame(
      outcomes.map(({ status, attempts }) => `${status} ${attempts}`),
      Array(4).fill('ok 1'),
    );
    await until(async () => (await jobKeys(server)).length === 0);
    t.strictSame(lines().sort(), ['before#1', 'during#1', 'waiting#1']);
  });
}

t.test('an outage longer than the lease stops running tasks on both sides', { skip }, async (t) => {
  const server = await redis(t);
  await localNode(t, server.at, { lease: '2s' });
  const sup = await caller(t, server.at);
  const { file, lines } = scratch(t);
  const handle = sup.spawn(ledger, { file, hang: true }, { retry, grace: '60s' });
  await seen(handle, 'running');
  await server.stop();
  t.match(await seen(handle, 'task.retry'), { error: { code: 'ERR_WORKER_CRASH' } });
  await until(() => lines().includes(' stopped'));
  await server.restart();
  t.match(await handle.outcome, { status: 'ok', attempts: 2 });
});

for (const how of ['is down', 'is frozen']) {
  t.test(`a caller and a node both stop while Redis ${how}`, { skip }, async (t) => {
    const server = await redis(t);
    const [node, sup] = await Promise.all([
      nodeProcess(t, server.at, '--drain', '100ms'),
      caller(t, server.at),
    ]);
    const running = sup.spawn(waitFor, scratch(t).file);
    await seen(running, 'waiting');
    await (how === 'is down' ? server.stop() : server.signal('SIGSTOP'));
    t.equal((await sup.spawn(echo, 1, { deadline: 100 }).outcome).status, 'timeout');
    node.child.kill('SIGTERM');
    await sup.stop({ timeout: 100 });
    t.equal(running.status, 'cancelled');
    t.equal((await node.closed).code, 0);
  });
}

t.test('a server that is out of memory delays tasks, and health says so', { skip }, async (t) => {
  const server = await redis(t);
  await localNode(t, server.at);
  const sup = await caller(t, server.at);
  await server.call('config', 'set', 'maxmemory', '1');
  const handle = sup.spawn(echo, 'kept');
  await until(() => /refused a command: .*OOM/.test(poolOf(sup).problems[0]));
  await server.call('config', 'set', 'maxmemory', '0');
  t.equal(await handle.result, 'kept');
});

const ORPHANING = `
  import { createSupervisor } from 'overtree';
  import { redisPool } from 'overtree/cluster';
  import { ledger } from './test/fixtures/cluster/tasks.js';
  const { at, file } = JSON.parse(process.argv[1]);
  const sup = await createSupervisor({ logger: false, pools: { far: redisPool(at) }, defaults: { pool: 'far' } });
  const handles = ['a', 'b', 'c'].map((key) => sup.spawn(ledger, { file, key, hang: key === 'a' }, { grace: '60s' }));
  console.log((await sup.collect(handles)).map(({ status }) => status).join());
`;

async function callerProcess(t) {
  const server = await redis(t);
  await localNode(t, server.at, { concurrency: 1, lease: '2s' });
  const { file, lines } = scratch(t);
  const started = startNode(t, [
    '--input-type=module',
    '-e',
    ORPHANING,
    JSON.stringify({ at: server.at, file }),
  ]);
  await until(() => lines().length > 0);
  return { ...started, server, lines };
}

t.test("a dead caller's running tasks are cancelled, and its queued ones never run", { skip }, async (t) => {
  const { child, server, lines } = await callerProcess(t);
  child.kill('SIGKILL');
  await until(async () => (await jobKeys(server)).length === 0);
  t.strictSame(lines(), ['a#1', 'a stopped']);
});

t.test('a caller that was only frozen adds its queued jobs again', { skip }, async (t) => {
  const { child, server, lines, closed } = await callerProcess(t);
  child.kill('SIGSTOP');
  await until(async () => (await jobKeys(server)).length === 0);
  child.kill('SIGCONT');
  t.match(await closed, { code: 0, stdout: 'crashed,ok,ok\n' }, 'and its idle pool lets the process end');
  t.strictSame(lines().sort(), ['a stopped', 'a#1', 'b#1', 'c#1']);
});

t.test('of 2,000 tasks on nodes that keep being killed, each settles exactly once', { skip }, async (t) => {
  const flags = ['--concurrency', '3'];
  const { server, sup, nodes } = await twoNodes(t, ...flags);
  const { file, lines } = scratch(t);
  const ends = new Map();
  const struck = new Set();
  const replacements = [];
  sup.on('task.end', ({ outcome: { id } }) => ends.set(id, (ends.get(id) ?? 0) + 1));
  // These keys hang on their first attempt, so a node always dies with work in its hands.
  const fatal = (key) => key % 400 === 200 || key === 1001;
  sup.on('task.event', async ({ metadata, data }) => {
    if (!metadata.fatal) return;
    const { child } = await until(() => nodes.find(({ pid }) => pid === data.pid));
    if (child.killed || struck.has(metadata.key)) return;
    struck.add(metadata.key);
    child.kill('SIGKILL');
    replacements.push(nodeProcess(t, server.at, ...SHORT_LEASE, ...flags).then((next) => nodes.push(next)));
  });

  // Even keys may be retried, and odd keys may not.
  const handles = Array.from({ length: 2000 }, (_, key) =>
    sup.spawn(
      ledger,
      { file, key, hang: fatal(key) },
      { retry: key % 2 ? undefined : retry, metadata: { key, fatal: fatal(key) } },
    ),
  );
  const outcomes = await sup.collect(handles);
  await Promise.all(replacements);
  await until(async () => (await jobKeys(server)).length === 0);

  const runs = new Set(lines());
  t.equal(runs.size, lines().length, 'no attempt ran twice');
  t.strictSame([ends.size, new Set(ends.values())], [2000, new Set([1])], 'each ended once');
  const wrong = outcomes.filter(({ status, value }, key) =>
    status === 'ok' ? value.key !== key : status !== 'crashed' || key % 2 === 0,
  );
  t.strictSame(wrong, [], 'each has its own result, or crashed with no retry');
  t.strictSame(
    lines().filter((line) => /^\d*[13579]#(?!1$)/.test(line)),
    [],
    'without retry, none ran again',
  );
  t.equal(outcomes[1001].status, 'crashed');
  t.ok(replacements.length >= 3, `${replacements.length} nodes were killed`);
});
