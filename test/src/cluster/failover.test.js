// Real replicas, and a real Sentinel.
import { writeFileSync } from 'node:fs';
import { inspect } from 'node:util';
import t from 'tap';
import { freePort } from '../../../examples/cluster/free-port.js';
import { relay, replicated, sentinel } from '../../fixtures/cluster/servers.js';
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
import { ledger, waitFor } from '../../fixtures/cluster/tasks.js';
import { failure, memoryLogger, node, seen, until } from '../../support/index.js';

t.jobs = 4;

const monitor = ({ port }) => [`sentinel monitor Main 127.0.0.1 ${port} 1`];

/** One task that has ended, one that is running and one that waits. `finish` checks that each ran once. */
async function underWay(t, sup, primary) {
  const [gate, { file, lines }] = [scratch(t), scratch(t)];
  await sup.run(ledger, { file, key: 'before' });
  const running = sup.spawn(waitFor, gate.file);
  await seen(running, 'waiting');
  const waiting = sup.spawn(ledger, { file, key: 'waiting' });
  await queued(primary, 1);
  return async function finish() {
    writeFileSync(gate.file, '');
    const outcomes = await sup.collect([running, waiting, sup.spawn(ledger, { file, key: 'after' })]);
    t.strictSame(
      outcomes.map(({ status, attempts }) => `${status} ${attempts}`),
      Array(3).fill('ok 1'),
    );
    t.strictSame(lines().sort(), ['after#1', 'before#1', 'waiting#1']);
  };
}

t.test('a demoted primary is left for one that has missed its last writes', { skip }, async (t) => {
  const { primary, replica } = await replicated(t);
  const name = await relay(t, primary.port);
  const at = { url: `redis://127.0.0.1:${name.port}`, queue: 'jobs' };
  const logger = memoryLogger();
  await localNode(t, at, { concurrency: 1, lease: '60s' });
  const [sup, idle] = await Promise.all([caller(t, at, { logger }), caller(t, at)]);
  await replica.call('replicaof', 'no', 'one');
  const finish = await underWay(t, sup, primary);

  // It follows a primary that is not there, so nothing that is read from it is news.
  await primary.call('replicaof', '127.0.0.1', await freePort());
  await until(() => [sup, idle].every((each) => /READONLY/.test(poolOf(each).problems[0])));
  name.target = replica.port;
  await finish();
  await until(() => [sup, idle].every((each) => each.health().status === 'ok'));
  t.equal(logger.lines.filter(({ message }) => /READONLY/.test(message)).length, 1);
});

t.test('callers and nodes follow a Sentinel to the new primary', { skip }, async (t) => {
  const { primary, replica } = await replicated(t);
  const { url, call } = await sentinel(t, monitor(primary), 'hunter2');
  const sentinels = [`redis://:hunter2@127.0.0.1:${await freePort()}`, url];
  const at = { url: 'redis://Main/0', queue: 'jobs', sentinels };
  const flags = ['--sentinels', sentinels.join(), '--concurrency', '1', '--lease', '20s'];
  const [sup] = await Promise.all([caller(t, at), nodeProcess(t, at, ...flags)]);
  const finish = await underWay(t, sup, primary);

  await until(() => call('sentinel', 'failover', 'Main').catch(() => false));
  await until(async () => (await call('sentinel', 'master', 'Main')).includes(`${replica.port}`));
  // A frozen primary closes no connection, and refuses nothing.
  primary.signal('SIGSTOP');
  await finish();
  await until(() => sup.health().status === 'ok');
});

t.test('what a Sentinel refuses is named, without its password', { skip }, async (t) => {
  const { url } = await sentinel(t, monitor(await redis(t)), 'hunter2');
  const at = { url: 'redis://Main', queue: 'jobs', sentinels: [url] };
  const cases = [
    [{ url: 'redis://Other' }, /no Sentinel gave the address of a primary named "Other"/],
    [{ sentinels: [url.replace('hunter2', 'hunter2-wrong')] }, /WRONGPASS/],
  ];
  for (const [change, message] of cases) {
    const logger = memoryLogger();
    const error = await failure(localNode(t, { ...at, ...change }));
    const health = (await caller(t, { ...at, ...change }, { logger })).health();
    t.match(error, { code: 'ERR_REDIS', message });
    t.match(health, { status: 'degraded', reasons: [message] });
    t.notMatch(inspect([error, health, logger.lines], { depth: 20, showHidden: true }), /hunter2/);
  }
});

t.test('with Sentinels too, an idle pool and a stopped node let the process end', { skip }, async (t) => {
  const { url } = await sentinel(t, monitor(await redis(t)));
  const at = {
    url: 'redis://Main',
    queue: 'jobs',
    sentinels: [url, `redis://127.0.0.1:${await freePort()}`],
  };
  const program = `
    import { createSupervisor } from 'overtree';
    import { redisPool, serveQueue } from 'overtree/cluster';
    import { echo } from './test/fixtures/tasks.js';
    const at = ${JSON.stringify(at)};
    const node = await createSupervisor({ logger: false });
    await serveQueue(node, { ...at, tasks: [echo] });
    const sup = await createSupervisor({ logger: false, pools: { far: redisPool(at) } });
    console.log(await sup.run(echo, 'ran', { pool: 'far' }));
    await node.stop();`;
  t.strictSame(await node(['--input-type=module', '-e', program]), { code: 0, stdout: 'ran\n', stderr: '' });
});
