// Sticky calls.
import { slotOf } from '#dist/workers/util/slot-of.js';
import t from 'tap';
import { times } from '../../fixtures/keys/support.js';
import { newCounter, stamp, visit, withOptions } from '../../fixtures/keys/tasks.js';
import { on, seen, start, WORKERS } from '../../support/index.js';

const KEYS = times(12, (n) => `key ${n}`);
const [LEFT, RIGHT] = [0, 1].map((slot) => KEYS.find((key) => slotOf(key, 2) === slot));
const sticky = withOptions(visit, { sticky: true });
const placesOf = (sup) => Promise.all(KEYS.map((key) => sup.run(sticky, {}, { key })));

for (const isolation of WORKERS) {
  t.test(`on two ${isolation} workers`, async (t) => {
    const sup = await start(t, on(isolation, { size: 2 }));
    const places = await placesOf(sup);
    const run = (key, input) => sup.spawn(sticky, input, { key });

    await t.test("a key's calls go to one worker, and the keys are spread", async (t) => {
      t.equal(new Set(places).size, 2);
      t.strictSame(
        await Promise.all(times(5, () => placesOf(sup))),
        times(5, () => places),
      );
    });

    await t.test('a busy key waits for its worker, and holds up no other', async (t) => {
      const busy = run(LEFT, { wait: true });
      const { data: place } = await seen(busy, 'waiting');
      const behind = times(50, () => run(LEFT));
      const others = [run(RIGHT), run(undefined), sup.spawn(withOptions(visit))];
      t.notOk((await Promise.all(others.map(({ result }) => result))).includes(place));
      t.equal(behind[0].status, 'queued');
      busy.send('go');
      t.strictSame(new Set(await Promise.all(behind.map(({ result }) => result))), new Set([place]));
    });

    await t.test("after a crash its keys go to the replacement, and the others' stay", async (t) => {
      const crash = run(LEFT, { exit: true });
      const after = await placesOf(sup);
      t.has(await crash.outcome, { status: 'crashed' });
      t.equal(new Set(after).size, 2);
      t.strictSame(
        after.map((place, index) => place === places[index]),
        KEYS.map((key) => slotOf(key, 2) === 1),
      );
    });
  });
}

t.test('sticky and plain calls do not starve each other', async (t) => {
  const sup = await start(t, on('thread'));
  const tasks = [withOptions(stamp, { sticky: true }), withOptions(stamp)];
  for (const task of tasks) await sup.run(task, { counter: newCounter() });
  for (const [many, few] of [tasks, tasks.toReversed()]) {
    const counter = newCounter();
    const hog = times(200, () => sup.run(many, { counter }, { key: 'hog' }));
    t.ok((await sup.run(few, { counter }, { key: 'quiet' })) <= 3);
    await Promise.all(hog);
  }
});

t.test("on shared workers a key's calls run together on one, and wait when it is full", async (t) => {
  const sup = await start(t, on('thread', { size: 2, concurrency: 2 }));
  const calls = times(3, () => sup.spawn(sticky, { wait: true }, { key: LEFT }));
  await Promise.all(calls.slice(0, 2).map((call) => seen(call, 'waiting')));
  const other = await sup.run(sticky, {}, { key: RIGHT });
  t.equal(calls[2].status, 'queued');
  for (const call of calls) call.send('go');
  const places = new Set(await Promise.all(calls.map(({ result }) => result)));
  t.strictSame([places.size, places.has(other)], [1, false]);
});

t.test('when a pool grows, keys move only to the new worker', async (t) => {
  const sup = await start(t, on('thread', { size: 2 }));
  const before = await placesOf(sup);
  await sup.pool('thread').resize(3);
  const moved = (await placesOf(sup)).filter((place, index) => place !== before[index]);
  t.strictSame([new Set(moved).size, before.includes(moved[0])], [1, false]);
});

for (const limit of [{ concurrency: 3 }, { rate: '3/h' }]) {
  t.test(
    `a busy key does not use up a limit of ${Object.keys(limit)} while it waits for its worker`,
    async (t) => {
      const sup = await start(t, on('thread', { size: 2 }));
      const limited = withOptions(visit, { sticky: true, limit });
      const busy = sup.spawn(limited, { wait: true }, { key: LEFT });
      const { data: place } = await seen(busy, 'waiting');
      const behind = times(10, () => sup.spawn(limited, {}, { key: LEFT }));
      t.not(await sup.run(limited, {}, { key: RIGHT }), place);
      for (const call of [...behind, busy]) call.cancel();
    },
  );
}
