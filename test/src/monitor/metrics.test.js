import { spawnSync } from 'node:child_process';
import { register } from 'prom-client';
import t from 'tap';
import { thread as counter } from '../../fixtures/actors.js';
import { exit, gate } from '../../fixtures/tasks.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import { monitoredRuns, RUNS } from '../../fixtures/monitor/runs.js';
import {
  degrade,
  get,
  inline,
  metric,
  monitored,
  service,
  slowToReturn,
} from '../../fixtures/monitor/support.js';
import { next, program, seen, until } from '../../support/index.js';

const promtool = program('promtool');
const AWKWARD = 'a "quoted"\\ name\n# TYPE forged counter é';

async function crash(sup, path, awaited = path) {
  const restarted = next(sup, 'child.start', (event) => event.path === awaited);
  sup.get(path).exit(new Error('lost'));
  await restarted;
}

t.test('the figures are those of health()', async (t) => {
  const { sup, url } = await monitored(t, {
    name: 'shop',
    pools: { thread: { size: 1 }, far: remotePool },
    children: [slowToReturn(AWKWARD), service('db')],
  });
  const touchy = inline('touchy', () => Promise.reject(new Error('no')), {
    retry: { attempts: 2, backoff: { initial: 1 } },
    breaker: { failures: 1, period: '1h', cooldown: '1h' },
  });
  for (let i = 0; i < 3; i++) await sup.run(inline(AWKWARD));
  while ((await sup.spawn(touchy).outcome).status !== 'rejected');
  await sup.spawn(exit, 1, { isolation: 'thread' }).outcome;
  const gates = [1, 2, 3].map(() => sup.spawn(gate, undefined, { isolation: 'thread' }));
  await seen(gates[0], 'waiting');
  await degrade(sup, AWKWARD, 'lost');

  const { byName } = sup.health().tasks;
  const expected = {
    'status{status="degraded",supervisor="shop"}': 1,
    'status{status="ok"': 0,
    'tasks_total{task="a \\"quoted\\"\\\\ name\\n# TYPE forged counter é",status="ok"': 3,
    'tasks_total{task="exit",status="crashed"': 1,
    'tasks_total{task="touchy",status="rejected"': 1,
    'task_run_duration_seconds_count{task="a \\"quoted\\"\\\\ name\\n# TYPE forged counter é",supervisor="shop"}': 3,
    'task_retries_total{task="touchy"': byName.touchy.error,
    'tasks_running{task="gate"': 1,
    'tasks_queued{task="gate"': 2,
    'task_wait_seconds{task="gate",percentile="p50"': byName.gate.waitMs.p50 / 1000,
    'task_run_seconds{task="exit",percentile="p99"': byName.exit.runMs.p99 / 1000,
    'breakers{task="touchy",state="open"': 1,
    'children{state="running"': 1,
    'children{state="restarting"': 1,
    'pool_queued{pool="thread"': 2,
    'pool_restarts_total{pool="thread"': 1,
    'pool_workers{pool="thread",isolation="thread",state="busy"': 1,
    'pool_queued{pool="far",isolation="remote"': 1234,
    'pool_memory_bytes{pool="far"': 100 * 2 ** 20,
    'pool_busy_workers{pool="far"': 0.5,
  };
  for (const [series, value] of Object.entries(expected)) t.equal(await metric(url, series), value, series);
  t.strictSame(register.getMetricsAsArray(), [], "the application's registry is left alone");

  await t.test('and they pass promtool', { skip: promtool.skip }, async (t) => {
    const { body, headers } = await get(`${url}/metrics`);
    t.match(headers['content-type'], /^text\/plain; version=0\.0\.4/);
    const { status, stderr } = spawnSync(promtool.path, ['check', 'metrics'], {
      input: body,
      encoding: 'utf8',
    });
    t.strictSame({ status, stderr }, { status: 0, stderr: '' });
  });
  for (const handle of gates) handle.cancel();
});

t.test('held calls and keyed objects are counted, and no key is named', async (t) => {
  const { sup, url } = await monitored(t, { children: [{ id: 'counters', actor: counter, keyed: {} }] });
  const limited = inline('limited', (_, ctx) => ctx.receive(), { perKey: { concurrency: 1 } });
  const calls = [1, 2, 3].map(() => sup.spawn(limited, undefined, { key: 'tenant-x' }));
  await sup.actor('counters', 'tenant-y').where();
  await until(() => sup.health().keyedActors[0].active === 1);
  const { body: text } = await get(`${url}/metrics`);
  t.match(text, /^overtree_tasks_held\{task="limited".*\} 2$/m);
  t.match(text, /^overtree_keyed_actor_objects\{.*\} 1$/m);
  t.notMatch(text, /tenant-/);
  for (const call of calls) call.cancel();
});

t.test('runs are a gauge by status, which is absent without a journal', async (t) => {
  const { url } = await monitoredRuns(t, { name: 'shop' });
  for (const [status, runs] of Object.entries(RUNS))
    t.equal(await metric(url, `runs{status="${status}",supervisor="shop"}`), runs, status);
  t.match((await get(`${url}/metrics`)).body, /^# TYPE overtree_runs gauge$/m);

  const plain = await monitored(t);
  t.notMatch((await get(`${plain.url}/metrics`)).body, /overtree_runs/);
});

t.test('warnings are counted, and leave the status alone', async (t) => {
  const { sup, url } = await monitored(t);
  t.equal(await metric(url, 'warnings'), 0);
  const broken = inline('broken', () => Promise.reject(new Error('no')));
  for (let i = 0; i < 30; i++) await sup.spawn(broken).outcome;
  await until(() => sup.health().warnings.length > 0);
  t.strictSame([await metric(url, 'warnings'), await metric(url, 'status{status="ok"')], [1, 1]);
});

t.test("a child's restarts keep rising when its supervisor is restarted", async (t) => {
  const { sup, url } = await monitored(t, {
    children: [{ id: 'sub', intensity: 2, children: [service('db')] }],
  });
  const restarts = (child) => metric(url, `child_restarts_total{child="${child}"`);
  t.equal(await restarts('sub/db'), 0);
  await crash(sup, 'sub/db');
  await crash(sup, 'sub/db');
  await crash(sup, 'sub/db', 'sub');
  t.strictSame([await restarts('sub/db'), await restarts('sub')], [2, 1]);
});

t.test('labels stay bounded while children, their pools and task names come and go', async (t) => {
  const { sup, url } = await monitored(t, {
    children: [{ id: 'rooms', strategy: 'simple_one_for_one', children: [] }],
  });
  const labels = async (name) =>
    new Set((await get(`${url}/metrics`)).body.match(new RegExp(`(?<=${name}=")[^"]*`, 'g')));
  for (let i = 0; i < 2; i++) await sup.startChild({ actor: counter }, { under: 'rooms' });
  t.strictSame(await labels('pool'), new Set(['thread', 'process', '(children)']));
  t.strictSame(await labels('child'), new Set(['rooms', 'rooms/#']));
  t.equal(await metric(url, 'pool_workers{pool="(children)",isolation="thread",state="idle"'), 2);

  for (let i = 0; i < 150; i++) await sup.startChild(service(`user-${i}`), { under: 'rooms' });
  await crash(sup, 'rooms/user-149');
  t.equal((await labels('child')).size, 101);
  t.equal(await metric(url, 'child_restarts_total{child="(other)"'), 1);

  for (let i = 0; i < 1100; i++) await sup.run(inline(`job-${i}`));
  t.equal((await labels('task')).size, 1001);
});
