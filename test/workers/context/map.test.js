import { defineTask } from 'overtree';
import t from 'tap';
import { add, busy, code, echo, gate, script } from '../../fixtures/tasks.js';
import { settle } from '../../support/clock.js';
import { on, PLACES, start } from '../../support/index.js';

/** A task whose calls end when the test says so. */
function manual() {
  const calls = new Map();
  const run = (item, { signal }) =>
    new Promise((resolve, reject) => {
      calls.set(item, { resolve, reject, signal });
      signal.addEventListener('abort', () => reject(signal.reason));
    });
  return { calls, task: defineTask({ name: 'manual', run }) };
}

function* naturals(source) {
  try {
    for (;;) yield source.pulled++;
  } finally {
    source.closed = true;
  }
}

for (const place of PLACES) {
  t.test(`${place}: every item gets an outcome, in order, with its index and input`, async (t) => {
    const sup = await start(t, on(place, { size: 2 }));
    const items = Array.from({ length: 2000 }, (_, i) => (i === 7 ? null : [i, 1]));
    const outcomes = await sup.map(add, items).toArray();
    t.ok(
      outcomes.every(
        ({ index, input, value }, i) => index === i && input === items[i] && (i === 7 || value === i + 1),
      ),
    );
    t.match([outcomes.length, outcomes[7].status], [2000, 'error']);
  });
}

t.test(
  'it pulls lazily, keeps to its concurrency, and buffers a bounded window behind a slow item',
  async (t) => {
    const sup = await start(t);
    const { task, calls } = manual();
    const source = { pulled: 0 };
    const outcomes = sup.map(task, naturals(source), { concurrency: 2 })[Symbol.asyncIterator]();
    await settle();
    t.equal(source.pulled, 0);
    const first = outcomes.next();
    await settle();
    t.equal(source.pulled, 2);
    for (let item = 1; calls.has(item); item++, await settle()) calls.get(item).resolve();
    t.equal(source.pulled, 8);
    calls.get(0).resolve('slow');
    t.match(await first, { value: { index: 0, value: 'slow' } });
    await settle();
    await outcomes.return();
    await settle();
    t.ok(
      source.closed && calls.get(8).signal.aborted,
      'leaving early cancels the rest and closes the source',
    );
  },
);

t.test('unordered, outcomes come as they finish', async (t) => {
  const sup = await start(t);
  const { task, calls } = manual();
  const all = sup.map(task, ['a', 'b', 'c'], { ordered: false }).toArray();
  for (const item of ['c', 'a', 'b']) (await settle(), calls.get(item).resolve());
  t.strictSame(
    (await all).map(({ index }) => index),
    [2, 0, 1],
  );
});

t.test('failFast throws the first error and cancels the rest', async (t) => {
  const sup = await start(t);
  const { task, calls } = manual();
  const all = sup.map(task, ['a', 'b'], { failFast: true }).toArray();
  await settle();
  calls.get('b').reject(new Error('b failed'));
  await t.rejects(all, { message: 'b failed' });
  t.ok(calls.get('a').signal.aborted);
});

t.test('an async source is read as it comes, and its error is thrown', async (t) => {
  const sup = await start(t);
  let firstArrived;
  async function* source() {
    yield 1;
    await new Promise((resolve) => (firstArrived = resolve));
    throw new Error('source broke');
  }
  const read = async () => {
    for await (const { value } of sup.map(echo, source())) firstArrived(t.equal(value, 1));
  };
  await t.rejects(read(), { message: 'source broke' });
});

t.test('options apply to each item, and a signal ends even an endless map', async (t) => {
  const sup = await start(t);
  t.match(await sup.map(gate, [1, 2], { timeout: 10, isolation: 'inline' }).toArray(), [
    { status: 'timeout' },
    { status: 'timeout' },
  ]);
  const controller = new AbortController();
  const all = sup.map(gate, naturals({ pulled: 0 }), { signal: controller.signal, concurrency: 3 }).toArray();
  await settle();
  controller.abort();
  t.strictSame(
    (await all).map(({ status }) => status),
    Array(3).fill('cancelled'),
  );
  t.throws(() => sup.map(echo, 5), { code: 'ERR_INVALID_OPTION', message: /"items" must be an iterable/ });
});

t.test('its default concurrency fits a small queue', async (t) => {
  const sup = await start(t, on('thread', { maxQueue: 2 }));
  t.ok((await sup.map(echo, Array(500).keys()).toArray()).every(({ status }) => status === 'ok'));
});

t.test(
  'a map that is cancelled with no item in progress says so, instead of ending as if it were whole',
  async (t) => {
    const sup = await start(t);
    const controller = new AbortController();
    async function* slow() {
      yield 1;
      await new Promise(() => {});
    }
    const values = [];
    const read = async () => {
      for await (const { value } of sup.map(echo, slow(), { signal: controller.signal }))
        (values.push(value), controller.abort('enough'));
    };
    await t.rejects(read(), { code: 'ERR_TASK_CANCELLED', cause: 'enough' });
    t.strictSame(values, [1]);
    await t.rejects(sup.map(echo, [1], { signal: controller.signal }).toArray(), {
      code: 'ERR_TASK_CANCELLED',
    });
  },
);

t.test(
  'so does one in a worker whose item in progress succeeds before the host hears of the cancel',
  async (t) => {
    const sup = await start(t);
    const body = (ctx, { defineTask }) => {
      const controller = new AbortController();
      const run = (item) => (item === 1 && queueMicrotask(() => controller.abort()), item);
      const options = { concurrency: 1, signal: controller.signal };
      return ctx.map(defineTask({ name: 'last', run }), [0, 1, 2, 3], options).toArray();
    };
    await t.rejects(sup.run(script, code(body), { isolation: 'thread' }), { code: 'ERR_TASK_CANCELLED' });
  },
);

t.test('leaving the loop closes the source at once, even while the map is pausing', async (t) => {
  const sup = await start(t);
  let open = true;
  function* rows() {
    try {
      for (;;) yield busy(0.5);
    } finally {
      open = false;
    }
  }
  // They are refused as they are submitted, so the first outcome is there when the first pause begins.
  await sup.stop();
  for await (const { index } of sup.map(echo, rows(), { concurrency: Infinity })) if (index === 0) break;
  t.notOk(open);
});

t.test(
  'an endless map ends with the task that began it, and lets the event loop turn while it is refused',
  async (t) => {
    const sup = await start(t);
    const source = { pulled: 0 };
    const leaver = defineTask({
      name: 'leaver',
      run: (_, ctx) => Promise.race([ctx.map(echo, naturals(source)).toArray(), settle()]),
    });
    await sup.run(leaver);
    await settle();
    t.ok(source.closed);

    await sup.stop();
    let turned = false;
    setTimeout(() => (turned = true));
    for await (const { status } of sup.map(echo, naturals({ pulled: 0 })))
      if (turned && t.equal(status, 'rejected')) break;
  },
);
