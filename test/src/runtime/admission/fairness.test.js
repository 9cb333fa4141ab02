import t from 'tap';
import { times } from '../../../fixtures/keys/support.js';
import { newCounter, stamp, visit, withOptions } from '../../../fixtures/keys/tasks.js';
import { compute } from '../../../fixtures/tasks.js';
import { on, seen, start } from '../../../support/index.js';

const sup = await start(t, on('thread'));
const serial = await start(t, { ...on('thread'), serial: true });

const CASES = {
  'in a pool': [sup, {}],
  'on a sticky worker': [sup, { sticky: true }],
  'in-process': [sup, { isolation: 'inline' }],
  'under a limit': [sup, { limit: { concurrency: 1 } }],
  'under a rate': [sup, { isolation: 'inline', limit: { rate: { limit: 50, period: 5 } } }],
  'in serial mode': [serial, {}],
};

for (const [where, [sup, options]] of Object.entries(CASES)) {
  const task = withOptions(stamp, options);
  // A rate lets its first calls through as they come.
  const slack = options.limit?.rate?.limit ?? 2;

  t.test(`a quiet key does not wait behind a hog, whose calls keep their order, ${where}`, async (t) => {
    const counter = newCounter();
    const hog = times(300, () => sup.run(task, { counter }, { key: 'hog' }));
    const quiet = await Promise.all([
      sup.run(task, { counter }, { key: 'quiet' }),
      sup.run(task, { counter }),
    ]);
    t.ok(Math.max(...quiet) <= slack + 3, { quiet });
    const places = await Promise.all(hog);
    t.strictSame(
      places,
      places.toSorted((a, b) => a - b),
    );
  });

  t.test(`priority comes before turns, ${where}`, async (t) => {
    const counter = newCounter();
    const calls = (count, options) => Promise.all(times(count, () => sup.run(task, { counter }, options)));
    const [, low, high] = await Promise.all([
      calls(slack, { key: 'first', priority: 2 }),
      calls(3, { key: 'quiet' }),
      calls(20, { key: 'hog', priority: 1 }),
    ]);
    t.ok(Math.max(...high) < Math.min(...low), { low, high });
  });
}

t.test(
  'a key that comes late is served next, also when the hog calls another task of the pool',
  async (t) => {
    const counter = newCounter();
    const [one, other] = times(2, () => withOptions(stamp));
    await sup.run(other, { counter: newCounter() });
    const blocker = sup.spawn(withOptions(visit), { wait: true });
    await seen(blocker, 'waiting');
    const hog = times(300, () => sup.run(one, { counter }, { key: 'hog' }));
    await new Promise(setImmediate);
    const quiet = sup.run(other, { counter }, { key: 'quiet' });
    blocker.send('go');
    t.ok((await quiet) <= 3);
    await Promise.all(hog);
  },
);

for (const [what, call] of Object.entries({
  'another key': (task, input) => sup.run(task, input, { key: 'quiet' }),
  'a broadcast': async (task, input) => (await sup.pool('thread').broadcast(task, input))[0].value,
}))
  t.test(`${what} does not wait behind calls that were sent ahead as short, and are not`, async (t) => {
    const task = withOptions(stamp);
    const warm = { counter: newCounter() };
    await Promise.all(times(3000, () => sup.run(task, warm)));
    const counter = newCounter();
    const hog = times(200, () => sup.spawn(task, { counter, ms: 10 }, { key: 'hog' }));
    await hog[what === 'a broadcast' ? 0 : 15].result;
    const place = call(task, { counter });
    t.ok((await place) < 100, { place: await place });
    for (const each of hog) each.cancel();
  });

t.test("a quiet key's call is not shed because a hog's are missing their deadlines", async (t) => {
  const missing = times(60, () => sup.spawn(compute, 10, { key: 'hog', deadline: 200 }));
  await sup.collect(missing);
  const hog = times(2000, () => sup.spawn(compute, 10, { key: 'hog', deadline: '15s' }));
  t.has(await sup.spawn(compute, 10, { key: 'quiet', deadline: '15s' }).outcome, { status: 'ok' });
  for (const call of hog) call.cancel();
});
