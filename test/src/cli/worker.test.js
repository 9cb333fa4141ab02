import { writeFileSync } from 'node:fs';
import t from 'tap';
import { freePort } from '../../../examples/cluster/free-port.js';
import {
  caller,
  CLI,
  nodeProcess,
  queued,
  redis,
  scratch,
  skip,
  TASKS,
} from '../../fixtures/cluster/support.js';
import { echo, waitFor, where } from '../../fixtures/cluster/tasks.js';
import { node, seen, startNode } from '../../support/index.js';

const { OVERTREE_REDIS_URL: _, OVERTREE_REDIS_SENTINELS: __, ...env } = process.env;
const worker = (...args) => node([CLI, 'worker', ...args], { env });

t.jobs = 2;

async function busyNode(t, ...flags) {
  const server = await redis(t);
  const [started, sup] = await Promise.all([nodeProcess(t, server.at, ...flags), caller(t, server.at)]);
  const gate = scratch(t);
  const handle = sup.spawn(waitFor, gate.file);
  await seen(handle, 'waiting');
  return { ...started, server, sup, handle, release: () => writeFileSync(gate.file, '') };
}

t.test('on SIGTERM it finishes its job, takes no other, and exits 0', { skip }, async (t) => {
  const { child, printed, closed, server, sup, handle, release } = await busyNode(t, '--concurrency', '2');
  child.kill('SIGTERM');
  await printed(/Draining/);
  const later = sup.spawn(echo, 1);
  await queued(server, 1);
  release();
  t.match(await closed, { code: 0, stderr: /^$/ });
  t.equal((await handle.outcome).status, 'ok');
  t.equal(later.status, 'queued');
  later.cancel();
});

t.test('a second signal cancels what is left, which the caller sees as a crash', { skip }, async (t) => {
  const { child, printed, closed, handle } = await busyNode(t, '--drain', '1h');
  child.kill('SIGINT');
  await printed(/Draining/);
  child.kill('SIGINT');
  t.equal((await closed).code, 0);
  t.match(await handle.outcome, { status: 'crashed', error: { message: /was stopped before/ } });
});

t.test('it takes its URL from the environment, and runs tasks in processes if asked', { skip }, async (t) => {
  const { at } = await redis(t);
  const args = [CLI, 'worker', '--queue', at.queue, '--isolation', 'process', TASKS];
  const { child, printed } = startNode(t, args, { env: { ...env, OVERTREE_REDIS_URL: at.url } });
  await printed(/is serving queue "jobs": .*\becho\b/);
  const { pid } = await (await caller(t, at)).run(where);
  t.notOk([child.pid, process.pid].includes(pid));
});

t.test('a mistake is named, and a password is never printed', async (t) => {
  const url = `redis://:hunter2@127.0.0.1:${await freePort()}`;
  const address = ['--redis', url, '--queue', 'q'];
  const cases = [
    [['--queue', 'q', TASKS], 64, /Missing --redis URL/],
    [['--redis', url, TASKS], 64, /Missing --queue NAME/],
    [address, 64, /Missing MODULE/],
    [['--queue', 'q', TASKS, url], 64, /Unexpected argument/],
    [[...address, url], 64, /MODULE is a file/],
    [[...address, 'nowhere.js'], 64, /nowhere.js is not a file/],
    [[...address, '--concurrency', 'many', TASKS], 64, /"--concurrency" must be a whole number/],
    [[...address, '--isolation', 'inline', TASKS], 64, /"--isolation" must be one of 'thread', 'process'/],
    [[...address, '--drain', 'soon', TASKS], 64, /"--drain" must be milliseconds/],
    [[...address, '--tls-key', 'hunter2', TASKS], 64, /file of --tls-key cannot be read: ENOENT/],
    [[...address, TASKS], 1, /Redis at redis:\/\/127.0.0.1:\d+ cannot be used: .*ECONNREFUSED/],
  ];
  for (const [args, code, stderr] of cases) {
    const result = await worker(...args);
    t.match(result, { code, stderr });
    t.notMatch(result.stdout + result.stderr, /hunter2/);
  }
});
