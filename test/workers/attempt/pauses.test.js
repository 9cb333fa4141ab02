import { setTimeout as sleep } from 'node:timers/promises';
import { streamed } from 'overtree';
import t from 'tap';
import {
  code,
  drain,
  ending,
  first,
  gather,
  hasty,
  numbers,
  range,
  relayRun,
  script,
  SOURCES,
  TIMEOUT,
} from '../../fixtures/streams.js';
import { failure, next, node, on, PLACES, start } from '../../support/index.js';

// These mostly wait.
t.jobs = 8;

const ONE = { highWaterMark: { items: 1 } };

async function* late() {
  yield 0;
  await sleep(TIMEOUT + 200);
  yield 1;
}

const PLACED = [
  ...PLACES.map((place) => [place, on(place, { size: 2 })]),
  ['serial', { ...on('thread'), serial: true }],
];

for (const [place, options] of PLACED) {
  t.test(`${place}: timeout does not count the wait for a reader or for input`, async (t) => {
    const sup = await start(t, options);
    const stream = sup.stream(numbers, { count: 3 }, { ...ONE, timeout: TIMEOUT });
    const read = first(stream).then(() => sleep(TIMEOUT + 200));
    t.strictSame(await sup.run(gather, streamed(late()), { timeout: TIMEOUT }), { items: [0, 1] });
    await read;
    t.strictSame(await drain(stream), { items: [1, 2] });
  });

  t.test(`${place}: a reader or a source that has stopped ends the call at stallTimeout`, async (t) => {
    const sup = await start(t, options);
    const stream = sup.stream(numbers, {}, { stallTimeout: 100 });
    t.match(await stream.outcome, {
      status: 'timeout',
      error: { code: 'ERR_TASK_TIMEOUT', stallTimeout: 100, message: /reader/ },
    });
    t.equal((await drain(stream)).error.stallTimeout, 100);
    const error = await failure(sup.run(gather, streamed(SOURCES.web(1, 'wait')), { stallTimeout: 100 }));
    t.match(error, { code: 'ERR_TASK_TIMEOUT', stallTimeout: 100, message: /streamed input/ });
  });
}

for (const [place, end, limit] of [
  ['inline', 'wait', 'timeout'],
  ['thread', 'spin', 'timeout'],
  ['process', 'spin', 'timeout'],
  ['thread', 'wait', 'deadline'],
])
  t.test(`${place}: the items before a ${limit} are delivered, and then the loop throws`, async (t) => {
    const sup = await start(t, on(place));
    await drain(sup.stream(numbers, { count: 0 }));
    const stream = sup.stream(ending, { count: 50, end }, { [limit]: TIMEOUT, grace: 50 });
    await stream.outcome;
    const { items, error } = await drain(stream);
    t.strictSame(
      [items, stream.status, error.code, error.stallTimeout],
      [range(50), 'timeout', 'ERR_TASK_TIMEOUT', undefined],
    );
  });

t.test('deadline and slowAfter do count the waits', async (t) => {
  const sup = await start(t, on('inline'));
  const slow = next(sup, 'task.slow');
  const stream = sup.stream(numbers, {}, { slowAfter: 20 });
  t.equal((await slow).execution.id, stream.id);
  stream.cancel();
  t.match(await sup.stream(numbers, {}, { deadline: 50 }).outcome, { error: { message: /deadline/ } });
  t.match(await failure(sup.run(gather, streamed(SOURCES.web(0, 'wait')), { deadline: 50 })), {
    message: /deadline/,
  });
});

for (const place of ['inline', 'thread'])
  t.test(`${place}: timeout adds up the time between the waits`, async (t) => {
    const sup = await start(t, on(place));
    async function* tick(_, { sleep }) {
      for (;;) yield await sleep(20);
    }
    const stream = sup.stream(script, code(tick), { ...ONE, timeout: 200 });
    const error = await failure(
      (async () => {
        for (;;) await Promise.all([first(stream), sleep(30)]);
      })(),
    );
    t.match(error, { code: 'ERR_TASK_TIMEOUT', message: /its timeout of 200ms/ });
  });

t.test('a reader that is slow, and keeps reading, is no stall', async (t) => {
  const sup = await start(t, on('thread'));
  const stream = sup.stream(numbers, { size: 8 }, { stallTimeout: TIMEOUT });
  await first(stream);
  for (let turn = 0; turn < 40; turn++) await Promise.all([first(stream), sleep(TIMEOUT / 30)]);
  t.equal(stream.status, 'running');
  stream.cancel();
});

const spinWhileReading = async (input, { first, sleep }) => {
  first(input).catch(() => {});
  await sleep(50);
  for (;;);
};

for (const place of ['thread', 'process'])
  t.test(`${place}: a task that spins while a read is pending still times out`, async (t) => {
    const sup = await start(t, on(place));
    const error = await failure(
      sup.run(script, code(spinWhileReading, streamed(SOURCES.web(0, 'wait'))), { timeout: 300, grace: 50 }),
    );
    t.match(error, { code: 'ERR_TASK_TIMEOUT', message: /its timeout of 300ms/ });
  });

t.test('on a shared worker it is stallTimeout that ends such a task', async (t) => {
  const sup = await start(t, on('thread', { concurrency: 2 }));
  const options = { timeout: '1m', stallTimeout: 300, grace: 50 };
  t.match(await failure(sup.run(script, code(spinWhileReading, streamed(SOURCES.web(0, 'wait'))), options)), {
    stallTimeout: 300,
  });
});

for (const route of [
  ['thread', 'thread'],
  ['thread', 'auto'],
  ['inline', 'thread'],
])
  t.test(
    `${route.join(' to ')}: the timeout of a parent that hands its input on does not count the wait for it`,
    async (t) => {
      const sup = await start(t);
      const [isolation, ...places] = route;
      const call = (input, timeout) =>
        sup.run(relayRun, { places, name: 'gather', input }, { isolation, timeout });
      await call(streamed([]));
      t.strictSame(await call(streamed(late()), TIMEOUT), { items: [0, 1] });
    },
  );

for (const key of [undefined, 'k'])
  t.test(
    `the timeout of ${key ? 'a keyed' : 'an'} actor's method does not count the wait for input`,
    async (t) => {
      const sup = await start(t, { children: [{ id: 'store', actor: hasty, ...(key && { keyed: {} }) }] });
      const actor = sup.actor('store', key);
      t.strictSame((await actor.add(streamed(late()))).items, [0, 1]);
      t.strictSame((await actor.add(streamed([2]))).items, [2]);
    },
  );

for (const kind of ['sinon', 'node'])
  t.test(`the fake timers of ${kind} hold up no stream, and drive stallTimeout`, async (t) => {
    const { code, stdout, stderr } = await node(['test/fixtures/hosts/streams-fake-timers.js', kind]);
    t.equal(code, 0, stderr);
    t.strictSame(JSON.parse(stdout), [
      [3000, 3_600_000],
      [3000, 3_600_000],
    ]);
  });
