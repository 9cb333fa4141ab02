// Ending very many calls takes many turns of the event loop. Meanwhile they behave as if it had taken one.
import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { createSupervisor, defineTask } from 'overtree';
import { block, busy, code, echo, gate, script } from '../../../fixtures/tasks.js';
import { on, PLACES, seen, start, until, WORKERS } from '../../../support/index.js';

const WIDE = 400;

/** Gives a step that costs half a millisecond, and keeps in `tally` the most that one turn of the event loop saw. */
function slowStep(tally) {
  let [turn, inThisTurn] = [undefined, 0];
  return () => {
    busy(0.5);
    turn ??= setImmediate(() => ([turn, inThisTurn] = [undefined, 0]));
    tally.mostInOneTurn = Math.max(tally.mostInOneTurn, ++inThisTurn);
  };
}

/** Makes each end such a step. */
function watchEnds(sup) {
  const ends = { statuses: {}, count: 0, mostInOneTurn: 0 };
  const step = slowStep(ends);
  sup.on('task.end', ({ outcome: { status } }) => {
    step();
    ends.statuses[status] = (ends.statuses[status] ?? 0) + 1;
    ends.count++;
  });
  return ends;
}

async function check(t, ends, statuses) {
  await until(() => ends.count === Object.values(statuses).reduce((sum, count) => sum + count));
  t.strictSame(ends.statuses, statuses);
  t.ok(ends.mostInOneTurn <= WIDE / 2, `${ends.mostInOneTurn} in one turn`);
}

for (const isolation of PLACES) {
  t.test(`${isolation}: a wide parent's children are all cancelled, a few at a time`, async (t) => {
    const sup = await start(t);
    const body = (ctx, { nap }, count) => Promise.all(Array.from({ length: count }, () => ctx.run(nap, 1e6)));
    const parent = sup.spawn(script, code(body, WIDE), { isolation, grace: 0 });
    await until(() => sup.health().tasks.running === WIDE + 1);
    const ends = watchEnds(sup);
    parent.cancel();
    t.equal(parent.status, 'cancelled');
    await check(t, ends, { cancelled: WIDE + 1 });
    await sup.stop();
    t.match(sup.health().tasks, { running: 0, queued: 0 });
  });
}

t.test('a deep tree pauses as a wide one does', async (t) => {
  const sup = await start(t);
  const branch = defineTask({
    name: 'branch',
    run: (depth, ctx) =>
      depth === 0 ? ctx.receive() : Promise.all(Array.from({ length: 7 }, () => ctx.run(branch, depth - 1))),
  });
  const root = sup.spawn(branch, 3);
  await until(() => sup.health().tasks.running === 400);
  const ends = watchEnds(sup);
  root.cancel();
  await check(t, ends, { cancelled: 400 });
});

t.test('once their signal has aborted, none of many calls starts, succeeds or has a child', async (t) => {
  const sup = await start(t);
  let resolve;
  const promise = new Promise((fulfil) => (resolve = fulfil));
  let bodies = 0;
  const counted = defineTask({ name: 'counted', run: () => bodies++ });
  const waiting = defineTask({
    name: 'waiting',
    run: (_, ctx) => promise.then(() => ctx.run(counted).catch(String)),
  });
  const controller = new AbortController();
  const { signal } = controller;
  for (let call = 0; call < WIDE; call++) sup.spawn(waiting, undefined, { signal });
  await until(() => sup.health().tasks.running === WIDE);
  for (let call = 0; call < WIDE; call++) sup.spawn(counted, undefined, { signal });
  watchEnds(sup);
  controller.abort();
  t.ok(sup.health().tasks.running > 0, 'some have not been reached');
  resolve();
  await sup.stop();
  t.match([bodies, sup.health().tasks], [0, { ok: 0, error: 0, cancelled: 3 * WIDE }]);
});

t.test('many deadlines that pass together are enforced a few at a time', async (t) => {
  const sup = await start(t, on('thread'));
  const running = sup.spawn(gate);
  await seen(running, 'waiting');
  const ends = watchEnds(sup);
  for (let call = 0; call < WIDE; call++) sup.spawn(echo, call, { deadline: 1 });
  await check(t, ends, { timeout: WIDE });
  running.cancel();
});

t.test("so is collect()'s timeout", async (t) => {
  const sup = await start(t, on('thread'));
  const calls = Array.from({ length: WIDE }, () => sup.spawn(gate));
  const ends = watchEnds(sup);
  await sup.collect(calls, { timeout: 1 });
  await check(t, ends, { cancelled: WIDE });
});

t.test('so are many timeouts', async (t) => {
  const sup = await start(t);
  const calls = Array.from({ length: WIDE }, () =>
    sup.spawn(gate, undefined, { isolation: 'inline', timeout: 1000 }),
  );
  await seen(calls.at(-1), 'waiting');
  const ends = watchEnds(sup);
  busy(1000);
  await check(t, ends, { timeout: WIDE });
});

for (const place of WORKERS) {
  t.test(`${place}: the tasks of a shared worker that exits are answered a few at a time`, async (t) => {
    const sup = await start(t, on(place, { concurrency: WIDE }));
    const culprit = sup.spawn(
      script,
      code((ctx) => ctx.receive().then(() => process.exit(1))),
    );
    const others = Array.from({ length: WIDE - 1 }, () => sup.spawn(gate));
    await until(() => sup.health().tasks.running === WIDE);
    const ends = watchEnds(sup);
    culprit.send();
    await check(t, ends, { crashed: WIDE });
    const reasons = (await sup.collect([culprit, ...others])).map(({ error }) => error.reason);
    t.strictSame(reasons, ['exit', ...others.map(() => 'bystander')]);
  });
}

t.test('the tasks of a shared process that is killed are all told so, the last as the first', async (t) => {
  const sup = await start(t, on('process', { concurrency: WIDE }));
  const calls = Array.from({ length: WIDE }, () => sup.spawn(gate));
  const { data } = await seen(calls.at(-1), 'waiting');
  const ends = watchEnds(sup);
  process.kill(data.pid, 'SIGKILL');
  await check(t, ends, { crashed: WIDE });
  t.ok((await sup.collect(calls)).every(({ error }) => error.signal === 'SIGKILL'));
});

t.test('none of them times out while it waits to be told, and the culprit is told first', async (t) => {
  const [count, timeout] = [3 * WIDE, 3000];
  const sup = await start(t, on('thread', { concurrency: count }));
  const calls = Array.from({ length: count - 1 }, () => sup.spawn(gate, undefined, { timeout }));
  await seen(calls.at(-1), 'waiting');
  const reasons = [];
  sup.on('task.end', ({ outcome }) => reasons.push(outcome.error.reason) === 1 && busy(timeout));
  const ends = watchEnds(sup);
  sup.spawn(
    script,
    code(() => process.exit(1)),
  );
  await check(t, ends, { crashed: count });
  t.equal(reasons[0], 'exit');
});

t.test('no retry is left waiting for a stuck thread, however long the telling takes', async (t) => {
  const sup = await start(t, on('thread', { concurrency: 4 * WIDE }));
  for (let count = 0; count < 3 * WIDE; count++) sup.spawn(gate);
  const last = sup.spawn(gate, undefined, { retry: { attempts: 2 } });
  await seen(last, 'waiting');
  let told = 0;
  // One of them takes longer than a killed thread has to exit.
  sup.on('task.end', () => busy(++told === WIDE / 4 ? 1100 : 0.5));
  sup.spawn(block, 10, { timeout: 100 });
  t.match(await last.outcome, { status: 'crashed', attempts: 1 });
  t.ok(sup.health().pools[0].workers.some(({ state }) => state === 'stuck'));
});

t.test('a map with no limit submits its items, and yields them, a few at a time', async (t) => {
  const sup = await start(t);
  const tally = { mostInOneTurn: 0 };
  const step = slowStep(tally);
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const held = defineTask({ name: 'held', run: (item) => (item === 0 ? released : item) });
  function* items() {
    for (let item = 0; item < WIDE; item++) yield (step(), item);
    void until(() => sup.health().tasks.ok === WIDE - 1).then(() => release(0));
  }
  const values = [];
  for await (const { value } of sup.map(held, items(), { concurrency: Infinity })) {
    step();
    values.push(value);
  }
  t.strictSame(values, [...Array(WIDE).keys()]);
  t.ok(tally.mostInOneTurn <= WIDE / 2, `${tally.mostInOneTurn} in one turn`);
});

t.test('a long queue that no worker can be started for fails a few at a time', async (t) => {
  const sup = await start(t, on('thread', { execArgv: ['--no-such-flag'] }));
  const ends = watchEnds(sup);
  for (let call = 0; call < WIDE; call++) sup.spawn(echo, call);
  await check(t, ends, { crashed: WIDE });
});

t.test(
  'a stop that runs out of time cancels a long queue a few at a time, and what was running too',
  async (t) => {
    const sup = await start(t, on('thread'));
    await seen(sup.spawn(gate), 'waiting');
    for (let call = 0; call < WIDE; call++) sup.spawn(echo, call);
    const ends = watchEnds(sup);
    await sup.stop({ timeout: 0 });
    t.equal(ends.count, WIDE + 1);
    await check(t, ends, { cancelled: WIDE + 1 });
  },
);

for (const strategy of ['one_for_one', 'one_for_all', 'rest_for_one', 'simple_one_for_one']) {
  t.test(`${strategy}: many children that crash together restart, and stop, a few at a time`, async (t) => {
    const exits = [];
    let [steps, most] = [0, 0];
    const step = () => (busy(0.5), void steps++);
    const specs = Array.from({ length: WIDE }, (_, index) => ({
      id: `child${index}`,
      start: (ctx) => ((exits[index] = ctx.exit), step()),
      stop: step,
    }));
    const dynamic = strategy === 'simple_one_for_one';
    const sup = await createSupervisor({
      logger: false,
      strategy,
      intensity: WIDE,
      children: dynamic ? [] : specs,
    });
    if (dynamic) await Promise.all(specs.map((spec) => sup.startChild(spec)));
    const turnUntil = async (total) => {
      for (let before = steps; before < total; before = steps) {
        await nextTurn();
        most = Math.max(most, steps - before);
      }
    };
    for (const exit of [...exits]) exit(new Error('lost'));
    await turnUntil(3 * WIDE);
    await Promise.all([turnUntil(4 * WIDE), sup.stop()]);
    t.equal(steps, 4 * WIDE);
    t.ok(most <= WIDE / 2, `${most} in one turn`);
  });
}
