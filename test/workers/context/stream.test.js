import { getEventListeners } from 'node:events';
import { defineTask } from 'overtree';
import t from 'tap';
import {
  code,
  cursorRows,
  drain,
  ending,
  everywhere,
  first,
  from,
  ledger,
  numbers,
  range,
  script,
  SOURCES,
  unclosing,
} from '../../fixtures/streams.js';
import { failure, on, start, until, WORKERS } from '../../support/index.js';

t.jobs = 2;

const sups = await everywhere(t);

for (const [place, sup] of Object.entries(sups)) {
  t.test(`${place}: a task may give a generator, an array, a Node stream or a web stream`, async (t) => {
    for (const kind of Object.keys(SOURCES))
      for (const count of [0, 2500]) {
        const stream = sup.stream(from, [kind, count]);
        t.strictSame(await drain(stream), { items: range(count) }, `${kind} of ${count}`);
        t.hasStrict(await stream.outcome, { id: stream.id, status: 'ok', value: undefined });
      }
  });

  t.test(`${place}: anything else is an invalid output`, async (t) => {
    for (const body of [() => 'text', () => Buffer.from('bytes'), () => ({}), () => null, () => {}])
      t.match(await drain(sup.stream(script, code(body))), {
        error: { code: 'ERR_INVALID_OUTPUT', message: /async generator/ },
      });
  });

  t.test(`${place}: the items before a throw are delivered, even to a reader that comes late`, async (t) => {
    const stream = sup.stream(ending, { count: 100, end: 'throw' });
    const outcome = await stream.outcome;
    const { items, error } = await drain(stream);
    t.strictSame([items, stream.status, error.code], [range(100), 'error', 'E_FAR']);
    t.equal(error, outcome.error);
    t.ok(error instanceof RangeError);
  });

  t.test(`${place}: a returned stream that fails, or is destroyed, does not look like the end`, async (t) => {
    for (const [kind, then, message] of [
      ['node', 'fail', 'broken'],
      ['web', 'fail', 'broken'],
      ['node', 'destroy', 'Premature close'],
    ]) {
      const { items, error } = await drain(sup.stream(from, [kind, 3, then]));
      t.strictSame([items, error.message], [range(3), message]);
    }
  });

  t.test(`${place}: leaving the loop, cancel() and a signal each run the generator's finally`, async (t) => {
    for (const way of ['leave', 'cancel', 'signal'])
      for (const count of [1, 5000]) {
        const { file, has } = ledger(t);
        const controller = new AbortController();
        const stream = sup.stream(
          ending,
          { count, end: 'wait', file },
          { signal: controller.signal, grace: '1m' },
        );
        const iterator = stream[Symbol.asyncIterator]();
        await iterator.next();
        t.equal(stream.status, 'running');
        if (way === 'leave') await iterator.return();
        else if (way === 'cancel') stream.cancel();
        else controller.abort();
        t.match(
          [(await stream.outcome).status, await drain(stream)],
          ['cancelled', { error: { code: 'ERR_TASK_CANCELLED' } }],
        );
        t.strictSame(getEventListeners(controller.signal, 'abort'), []);
        await has('aborted: true');
      }
  });

  t.test(
    `${place}: a cancel closes a returned stream that has nothing to give, and fails the pending read`,
    async (t) => {
      for (const kind of ['node', 'web']) {
        const { file, has } = ledger(t);
        const stream = sup.stream(from, [kind, 1, 'wait', file], { grace: '1m' });
        await first(stream);
        const pending = failure(first(stream));
        stream.cancel();
        t.equal((await pending).code, 'ERR_TASK_CANCELLED');
        await has('closed');
      }
    },
  );

  t.test(`${place}: a stream that is returned after the cancel is closed`, async (t) => {
    const { file, has } = ledger(t);
    const late = async (file, { ctx, note, SOURCES }) => {
      await new Promise((resolve) => (ctx.signal.addEventListener('abort', resolve), note(file, 'started')));
      return SOURCES.node(1, 'wait', file);
    };
    const stream = sup.stream(script, code(late, file), { grace: '1m' });
    await has('started');
    stream.cancel();
    await has('closed');
    t.match(await drain(stream), { items: { length: 0 }, error: { code: 'ERR_TASK_CANCELLED' } });
  });

  t.test(`${place}: a second loop does not take what a break has cut short for the whole`, async (t) => {
    for (const count of [3, Infinity]) {
      const stream = sup.stream(numbers, { count });
      if (count === 3) await stream.outcome;
      for await (const item of stream) if (item === 0) break;
      t.match(await drain(stream), { items: { length: 0 }, error: Error }, `of ${count}`);
    }
  });

  t.test(`${place}: no two loops can share a stream, each taking its part for the whole`, async (t) => {
    const read = sup.stream(numbers, { count: 3 });
    t.strictSame(await drain(read), { items: [0, 1, 2] });
    t.match(await drain(read), { error: { message: /read only once/ } });

    const shared = sup.stream(numbers, { count: 100 });
    const [overtaken] = await Promise.all([drain(shared), drain(shared)]);
    t.match(overtaken, { error: { message: /read only once/ } });

    const iterator = sup.stream(from, ['web', 0, 'wait'])[Symbol.asyncIterator]();
    const pending = iterator.next();
    await iterator.return();
    t.match(await failure(pending), { code: 'ERR_TASK_CANCELLED' });
  });

  t.test(
    `${place}: a loop that has been taken over may leave, and the other gets all the rest`,
    async (t) => {
      const stream = sup.stream(numbers, { count: 5 });
      await stream.outcome;
      let rest;
      for await (const header of stream) {
        rest = stream[Symbol.asyncIterator]();
        if (header === 0) break;
      }
      t.strictSame(await drain(rest), { items: [1, 2, 3, 4] });
    },
  );

  t.test(`${place}: a Node stream has cleaned up before its place under a limit is given back`, async (t) => {
    const { file, lines } = ledger(t);
    for (let round = 0; round < 2; round++)
      for await (const item of sup.stream(cursorRows, file)) if (item === 0) break;
    await until(() => lines().length === 4);
    t.strictSame(lines(), ['opened', 'closed', 'opened', 'closed']);
  });

  t.test(
    `${place}: one that never says so gives its place back too, with a read pending or not`,
    async (t) => {
      for (const count of [1, Infinity])
        for (const destroys of [true, false]) {
          const stream = sup.stream(unclosing, { count, destroys });
          for await (const item of stream) if (item === 0) break;
        }
      await until(() => sup.health().limits.every(({ admitted }) => admitted === 0));
      t.strictSame(sup.health().abandoned, []);
    },
  );

  t.test(`${place}: the promises in an array are waited for`, async (t) => {
    const promises = code(() => [1, 2].map(async (item) => item));
    t.strictSame(await drain(sup.stream(script, promises)), { items: [1, 2] });
  });

  t.test(`${place}: any value is an item, and reads that overlap get them in order`, async (t) => {
    const values = [undefined, null, 0, '', new Map([[1, 2n]]), Buffer.alloc(0), Buffer.alloc(3 << 20, 1)];
    const stream = sup.stream(
      script,
      code((values) => values, values),
    );
    const results = await Promise.all(range(values.length + 1).map(() => first(stream)));
    t.strictSame(
      results.map(({ done }) => done),
      [...values.map(() => false), true],
    );
    t.ok(results.at(-2).value.equals(values.at(-1)));
    t.strictSame(
      results.slice(0, -2).map(({ value }) => value),
      values.slice(0, -1),
    );
  });

  t.test(`${place}: an item may hold a Blob, or memory that is moved`, async (t) => {
    function* give(_, { transfer }) {
      const bytes = new Uint8Array(100_000).fill(7);
      yield { blob: new Blob(['hello']) };
      yield transfer({ bytes }, [bytes.buffer]);
      yield bytes.length;
    }
    const [{ blob }, { bytes }, left] = (await drain(sup.stream(script, code(give)))).items;
    t.strictSame([await blob.text(), bytes.length, bytes.at(-1)], ['hello', 100_000, 7]);
    if (place === 'thread') t.equal(left, 0);
  });

  if (place === 'inline') continue;

  t.test(`${place}: an item is copied at its yield, so a buffer can be used again`, async (t) => {
    function* reuse(size) {
      for (let index = 0, buffer = Buffer.alloc(size); index < 50; index++) yield buffer.fill(index);
    }
    for (const size of [8, 200_000]) {
      const { items } = await drain(sup.stream(script, code(reuse, size)));
      t.ok(items.length === 50 && items.every((item, index) => item.equals(Buffer.alloc(size, index))));
    }
  });

  t.test(`${place}: an item that cannot cross fails the call, and closes the generator`, async (t) => {
    const { file, lines } = ledger(t);
    function* give(file, { note }) {
      try {
        yield* [1, { format() {} }, 3];
      } finally {
        note(file, 'closed');
      }
    }
    const { items, error } = await drain(sup.stream(script, code(give, file)));
    t.strictSame([items, error.code, lines()], [[1], 'ERR_NOT_CLONEABLE', ['closed']]);
    t.match(error.message, /item\.format/);
  });

  t.test(`${place}: run() of a generator says to use stream()`, async (t) => {
    t.match(await failure(sup.run(numbers)), { code: 'ERR_NOT_CLONEABLE', message: /with stream\(\)/ });
  });
}

for (const [place, end, reason] of [
  ['thread', 'exit', 'exit'],
  ['thread', 'uncaught', 'uncaught'],
  ['process', 'exit', 'exit'],
  ['process', 'uncaught', 'uncaught'],
  ['process', 'kill', 'signal'],
  ['process', 'hog', 'memory'],
])
  t.test(`${place}: every item before a crash (${end}) is delivered, and then the loop throws`, async (t) => {
    const sup = await start(t, on(place, end === 'hog' ? { memoryMb: 200 } : {}));
    const stream = sup.stream(ending, { count: 3000, end });
    const { items, error } = await drain(stream);
    t.strictSame([items, stream.status, error.reason], [range(3000), 'crashed', reason]);
  });

for (const place of WORKERS)
  t.test(`${place}: items reach the reader while the task spins on the next line`, async (t) => {
    const stream = sups[place].stream(ending, { count: 3, end: 'spin' }, { grace: 0 });
    for (const value of range(3)) t.strictSame(await first(stream), { done: false, value });
    stream.cancel();
    t.equal((await failure(first(stream))).code, 'ERR_TASK_CANCELLED');
  });

t.test("an item that is larger than the pool's maxResultMb fails the call", async (t) => {
  const sup = await start(t, on('thread', { maxResultMb: 1 }));
  const give = () => [1, Array.from({ length: 200_000 }, (_, id) => ({ id })), 3];
  const stream = sup.stream(script, code(give));
  const { items, error } = await drain(stream);
  t.strictSame([items, error.code, stream.status], [[1], 'ERR_LIMIT', 'error']);
});

t.test('in-process, items are passed by reference', async (t) => {
  const item = { format() {} };
  t.equal((await first(sups.inline.stream(defineTask({ name: 'give', run: () => [item] })))).value, item);
});

t.test('an endless stream on this thread lets the event loop turn', async (t) => {
  const stream = sups.inline.stream(numbers);
  await first(stream);
  setImmediate(stream.cancel);
  t.equal((await drain(stream)).error.code, 'ERR_TASK_CANCELLED');
});

t.test('a stream that is cancelled while it is queued never starts', async (t) => {
  const sup = await start(t, on('thread'));
  const { file, lines } = ledger(t);
  const holder = sup.stream(numbers);
  await first(holder);
  const [left, cancelled, next] = [file, file, undefined].map((file) =>
    sup.stream(numbers, { count: 1, file }),
  );
  const aborted = sup.stream(numbers, { file }, { signal: AbortSignal.abort() });
  t.equal(left.status, 'queued');
  await left[Symbol.asyncIterator]().return();
  cancelled.cancel();
  holder.cancel();
  t.strictSame(await drain(next), { items: [0] });
  for (const stream of [left, cancelled, aborted])
    t.equal((await drain(stream)).error.code, 'ERR_TASK_CANCELLED');
  t.strictSame(lines(), []);
});

t.test(
  'streams share a worker that has concurrency, and one that is not read holds up no other',
  async (t) => {
    const sup = await start(t, on('thread', { concurrency: 20 }));
    const [idle, ...streams] = range(20).map(() => sup.stream(numbers, { count: 1500 }));
    for (const { items } of await Promise.all(streams.map(drain))) t.equal(items.join(), range(1500).join());
    t.equal(idle.status, 'running');
    t.equal((await drain(idle)).items.length, 1500);
    const outcomes = await Promise.all([idle, ...streams].map(({ outcome }) => outcome));
    t.equal(new Set(outcomes.map(({ worker }) => worker)).size, 1);
  },
);

t.test("a stream's loop can call a task on a pool of one", async (t) => {
  const sup = await start(t, on('thread'));
  const doubled = [];
  for await (const row of sup.stream(numbers, { count: 5 }, { highWaterMark: { items: 1 } }))
    doubled.push(
      await sup.run(
        script,
        code((row) => row * 2, row),
      ),
    );
  t.strictSame(doubled, [0, 2, 4, 6, 8]);
});

t.test('stop() waits for a stream that is being read, and refuses a new one', async (t) => {
  const sup = await start(t, on('thread'));
  const stream = sup.stream(numbers, { count: 3000 });
  await first(stream);
  const stopped = sup.stop({ timeout: '1m' });
  t.match(await drain(sup.stream(numbers)), { error: { code: 'ERR_STOPPED' } });
  t.strictSame(await drain(stream), { items: range(3000).slice(1) });
  await stopped;
});

for (const place of ['inline', 'thread'])
  t.test(`${place}: stop() ends a stream that is not being read, whose loop then throws`, async (t) => {
    const sup = await start(t, on(place));
    const { file, has } = ledger(t);
    const stream = sup.stream(numbers, { file }, { highWaterMark: { items: 4 } });
    await has('3');
    await sup.stop({ timeout: 20 });
    t.match([stream.status, await drain(stream)], ['cancelled', { error: Error }]);
  });

t.test("a service's stream is cancelled when the service stops", async (t) => {
  let stream;
  const sup = await start(t, {
    children: [{ id: 'reader', start: (ctx) => void (stream = ctx.stream(numbers)) }],
  });
  await first(stream);
  await sup.terminateChild('reader');
  await until(() => stream.status === 'cancelled');
  t.equal((await drain(stream)).error.code, 'ERR_TASK_CANCELLED');
});

t.test('a bad option is refused by name', async (t) => {
  for (const [options, message] of [
    [{ highWaterMark: 0 }, /highWaterMark/],
    [{ highWaterMark: '1mb' }, /highWaterMark/],
    [{ highWaterMark: { items: 1.5 } }, /highWaterMark\.items/],
    [{ highWaterMark: { bytes: -1 } }, /highWaterMark\.bytes/],
    [{ highWaterMark: { item: 1 } }, /Did you mean "items"/],
    [{ stallTimeout: 0 }, /stallTimeout/],
    [{ stallTimeout: 'soon' }, /stallTimeout/],
    [{ yields: true }, /yields/],
  ]) {
    t.throws(() => sups.inline.stream(numbers, {}, options), { message });
    t.throws(() => defineTask({ name: 'bad', run() {}, ...options }), { message });
  }
});

t.test('a stream cannot be shared through dedupe', async (t) => {
  const shared = defineTask({ name: 'shared', dedupe: (id) => id, run: () => [1] });
  t.match(await drain(sups.inline.stream(shared, 'a')), { error: { message: /cannot be shared/ } });
  t.strictSame(await drain(sups.inline.stream(shared, undefined)), { items: [1] });
});
