import { defineTask } from 'overtree';
import t from 'tap';
import * as actors from '../../../fixtures/actors.js';
import { relay } from '../../../fixtures/family.js';
import { echo, fail, spin } from '../../../fixtures/tasks.js';
import { on, seen, start, WORKERS } from '../../../support/index.js';

for (const place of WORKERS) {
  t.test(`${place}: while every worker spins, health says what each runs`, async (t) => {
    const sup = await start(t, on(place));
    await sup.run(echo);
    const handles = [sup.spawn(spin), sup.spawn(echo)];
    const { data } = await seen(handles[0], 'spinning');
    const { status, tasks, pools } = sup.health();
    const pool = pools.find(({ name }) => name === place);
    const [worker] = pool.workers;
    t.has(
      { status, tasks, pool },
      { status: 'ok', tasks: { running: 1, queued: 1, ok: 1 }, pool: { isolation: place, queued: 1 } },
    );
    t.match(worker, {
      state: 'busy',
      pid: data.pid,
      completed: 1,
      tasks: [{ id: handles[0].id, name: 'spin', runningMs: Number }],
    });
    t.equal(worker.threadId, place === 'thread' ? data.threadId : undefined);
    t.ok(worker.memoryMb > 1 && worker.utilization >= 0 && worker.utilization <= 1);
    handles[0].cancel();
    await handles[1].result;
    t.equal(
      sup
        .health()
        .pools.find(({ name }) => name === place)
        .workers.at(-1).completed,
      1,
    );
  });
}

t.test(
  'it has the running task trees, percentiles by name and recent failures, and no inputs or results',
  async (t) => {
    const sup = await start(t, { name: 'shop' });
    await sup.run(echo, 'SECRET');
    await sup.collect(Array.from({ length: 30 }, (_, i) => sup.spawn(fail, `failure ${i}`)));
    const handle = sup.spawn(relay, { places: ['thread'], leaf: 'gate', input: 'SECRET' });
    await seen(handle, 'waiting');
    const health = sup.health();
    t.match(health, {
      name: 'shop',
      running: [{ id: handle.id, isolation: 'inline', children: [{ name: 'gate', isolation: 'thread' }] }],
    });
    t.match(
      [health.failures.length, health.failures[0]],
      [20, { name: 'fail', status: 'error', code: 'E_PURPOSE', messages: ['failure 29'] }],
    );
    const { error, waitMs, runMs } = health.tasks.byName.fail;
    t.ok(error === 30 && waitMs.p50 > 0 && waitMs.p99 >= waitMs.p50 && runMs.p99 > 0);
    t.notMatch(JSON.stringify(health), /SECRET/);
    handle.cancel();
  },
);

t.test("an actor's worker is idle between calls", async (t) => {
  const sup = await start(t, { children: [{ id: 'counter', actor: actors.thread }] });
  const worker = () => sup.health().pools.find(({ name }) => name === 'child:counter').workers[0];
  const call = sup.actor('counter').overlap();
  t.match(worker(), { state: 'busy', tasks: [{ name: 'threadCounter' }] });
  await call;
  t.strictSame([worker().state, worker().tasks, sup.health().tasks.running], ['idle', [], 0]);
});

t.test('the number of task names that it tracks is bounded', async (t) => {
  const sup = await start(t);
  await Promise.all(
    Array.from({ length: 1100 }, (_, i) => sup.run(defineTask({ name: `task ${i}`, run() {} }))),
  );
  const { ok, byName } = sup.health().tasks;
  t.strictSame([ok, Object.keys(byName).length, byName['(other)'].ok], [1100, 1001, 100]);
});
