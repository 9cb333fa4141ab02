// What a node takes ahead, and what bounds a cluster's memory and logs.
import { writeFileSync } from 'node:fs';
import t from 'tap';
import { Places } from '#dist/src/cluster/node/places.js';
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
import { echo, ledger, script, waitFor } from '../../fixtures/cluster/tasks.js';
import { code } from '../../fixtures/tasks.js';
import { memoryLogger, seen, startNode, until } from '../../support/index.js';

t.jobs = 3;

t.test('a node takes jobs ahead only while they are short, and turns away those that wait', async (t) => {
  let holds = 1;
  const places = new Places(1, (jobs) => (holds = jobs));
  await places.use(async () => {});
  t.equal(holds, 1, 'one short job proves nothing');
  while (holds < 64) await places.use(async () => {});

  let release;
  const long = places.use(() => new Promise((resolve) => (release = resolve)));
  const behind = places.use(async () => t.fail('it has no place'));
  await until(() => holds === 1);
  t.equal(await behind, false);
  release();
  t.equal(await long, true);
});

/** Short tasks, then one that blocks a node's only place, then ten that it will have taken ahead. */
function shortThenLong(t, sup) {
  const [gate, { file, lines }] = [scratch(t), scratch(t)];
  for (let n = 0; n < 150; n++) sup.spawn(echo, n);
  const long = sup.spawn(waitFor, gate.file);
  const behind = Array.from({ length: 10 }, (_, key) => sup.spawn(ledger, { file, key }));
  return { gate, long, behind, lines, each: behind.map((_, key) => `${key}#1`) };
}

t.test('jobs that were taken ahead of a long one go back, in order, to an idle node', { skip }, async (t) => {
  const server = await redis(t);
  // A job whose caller is silent for 0.3 leases goes to the back, and other tests hold up this thread.
  const options = { concurrency: 1, lease: '5m' };
  const [, sup] = await Promise.all([localNode(t, server.at, options), caller(t, server.at)]);
  const { gate, long, behind, lines, each } = shortThenLong(t, sup);
  await seen(long, 'waiting');
  await queued(server, 10);
  await localNode(t, server.at, options);
  await sup.collect(behind);
  t.strictSame(lines(), each);
  writeFileSync(gate.file, '');
  t.equal((await long.outcome).status, 'ok');
});

t.test('they do not crash with their node', { skip }, async (t) => {
  const { at } = await redis(t);
  const [node, sup] = await Promise.all([
    nodeProcess(t, at, '--concurrency', '1', '--lease', '2s'),
    caller(t, at),
  ]);
  const { long, behind, lines, each } = shortThenLong(t, sup);
  await seen(long, 'task.start');
  node.child.kill('SIGKILL');
  await localNode(t, at, { lease: '2s' });
  t.equal((await long.outcome).status, 'crashed');
  t.strictSame(
    (await sup.collect(behind)).map(({ status, attempts }) => `${status} ${attempts}`),
    Array(10).fill('ok 1'),
  );
  t.strictSame(lines().sort(), each);
});

t.test('metadata counts towards maxQueueMb', { skip }, async (t) => {
  const sup = await caller(t, (await redis(t)).at, { pool: { maxQueueMb: 1.5 } });
  const metadata = { notes: 'x'.repeat(2 ** 20) };
  const [first, second, third] = [1, 2, 3].map((n) => sup.spawn(echo, n, { metadata }));
  t.match(await third.outcome, { error: { code: 'ERR_QUEUE_FULL', limit: 'maxQueueMb' } });
  for (const handle of [first, second]) handle.cancel();
  t.equal(poolOf(sup).queuedMb, 0);
});

t.test('a reason that is too large to send is replaced, and the task still stops', { skip }, async (t) => {
  const { at } = await redis(t);
  const logger = memoryLogger();
  const [, sup] = await Promise.all([localNode(t, at), caller(t, at, { logger })]);
  const body = async (ctx) => {
    ctx.emit('waiting');
    await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve));
    ctx.log.info(ctx.signal.reason.message);
  };
  const handle = sup.spawn(script, code(body), { grace: '60s' });
  await seen(handle, 'waiting');
  handle.cancel(new Error('x'.repeat(9 * 2 ** 20)));
  const { message } = await until(() => logger.lines.find(({ level }) => level === 'info'));
  t.match(message.slice(0, 200), /too large to send/);
});

t.test('a flood of junk gets ten lines in the log', { skip }, async (t) => {
  const server = await redis(t);
  const logger = memoryLogger();
  const [{ server: node }, sup] = await Promise.all([
    localNode(t, server.at, { supervisor: { logger } }),
    caller(t, server.at),
  ]);
  await server.call('rpush', `overtree:jobs:mailbox:${node.id}`, ...Array(500).fill('junk'));
  await sup.run(echo, 1);
  t.equal(logger.lines.filter(({ message }) => /could not be read/.test(message)).length, 10);
});

const SHORT_OF_DESCRIPTORS = `
  import { closeSync, openSync } from 'node:fs';
  import { createSupervisor } from 'overtree';
  import { redisPool, serveQueue } from 'overtree/cluster';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { echo } from './test/fixtures/tasks.js';
  const at = JSON.parse(process.argv[1]);
  async function without(work) {
    const held = [];
    try {
      for (;;) held.push(openSync('/dev/null'));
    } catch {
      return await work();
    } finally {
      held.forEach((fd) => closeSync(fd));
    }
  }
  const node = await createSupervisor({ logger: false });
  const serve = () => serveQueue(node, { ...at, tasks: [echo], lease: '2s' });
  console.log((await without(serve).catch((error) => error)).code);
  await serve();
  const sup = await createSupervisor({ logger: false, pools: { far: redisPool(at) } });
  await without(async () => {
    while (sup.health().pools.find(({ name }) => name === 'far').workers[0]?.memoryMb !== 0) await sleep(10);
  });
  console.log(await sup.run(echo, 'ran', { pool: 'far' }));
  await Promise.all([sup.stop(), node.stop()]);
`;

t.test('a node starts after a shortage of file descriptors, and outlives one', { skip }, async (t) => {
  const { at } = await redis(t);
  const args = ['--input-type=module', '-e', SHORT_OF_DESCRIPTORS, JSON.stringify(at)];
  const limited = ['-c', 'ulimit -n 200 && exec "$@"', 'sh', process.execPath, ...args];
  t.strictSame(await startNode(t, limited, { execPath: 'sh' }).closed, {
    code: 0,
    stdout: 'EMFILE\nran\n',
    stderr: '',
  });
});
