import { createInterface } from 'node:readline';
import { PassThrough, Readable } from 'node:stream';
import { streamed } from 'overtree';
import t from 'tap';
import {
  code,
  drain,
  ending,
  everywhere,
  gather,
  ledger,
  numbers,
  pass,
  produce,
  range,
  script,
  SOURCES,
  store,
} from '../../fixtures/streams.js';
import { failure, on, start } from '../../support/index.js';

t.jobs = 2;

const sups = await everywhere(t);
const peek = async (input, { first }) => (await first(input)).value;

for (const [place, sup] of Object.entries(sups)) {
  t.test(
    `${place}: a generator, an array, a Node stream or a web stream arrives as an async iterable`,
    async (t) => {
      for (const [kind, make] of Object.entries(SOURCES))
        for (const count of [0, 2500])
          t.strictSame(await sup.run(gather, streamed(make(count))), { items: range(count) }, kind);
    },
  );

  t.test(`${place}: an input may hold several, at any depth, to be read in any order`, async (t) => {
    const read = async ({ list: [a, b], map }, { drain }) => [
      await drain(map.get('c')),
      ...(await Promise.all([drain(b), drain(a)])),
    ];
    const [a, b, c] = [2000, 1500, 3].map((count) => streamed(range(count)));
    const results = await sup.run(script, code(read, { list: [a, b], map: new Map([['c', c]]) }));
    t.strictSame(
      results,
      [3, 1500, 2000].map((count) => ({ items: range(count) })),
    );
  });

  t.test(`${place}: each input of a map may be streamed`, async (t) => {
    const { items } = await drain(sup.map(gather, [streamed([1]), streamed([2, undefined])]));
    t.strictSame(items.map(({ value }) => value.items).sort(), [[1], [2, undefined]]);
  });

  t.test(
    `${place}: a source that fails or is cut short throws in the task's loop, after its items`,
    async (t) => {
      for (const [source, error] of [
        [SOURCES.node(3, 'fail'), 'broken'],
        [SOURCES.web(3, 'fail'), 'broken'],
        [SOURCES.node(3, 'destroy'), 'ERR_STREAM_PREMATURE_CLOSE'],
        [sups.inline.stream(ending, { count: 3, end: 'throw' }), 'E_FAR'],
      ])
        t.strictSame(await sup.run(gather, streamed(source)), { items: range(3), error });
    },
  );

  t.test(`${place}: a Node stream that fails before the task starts does so in its loop`, async (t) => {
    const source = new PassThrough();
    const result = sup.run(gather, streamed(source));
    source.destroy(new Error('early'));
    t.strictSame(await result, { items: [], error: 'early' });
  });

  t.test(`${place}: no line of a readline interface is lost while the call waits`, async (t) => {
    const input = Readable.from(['a\nb\n', 'c\n']);
    const lines = streamed(createInterface({ input }));
    await new Promise((resolve) => input.on('end', resolve));
    t.strictSame(await sup.run(gather, lines), { items: ['a', 'b', 'c'] });
  });

  t.test(
    `${place}: a source that has been opened is closed when the task returns, or leaves its loop`,
    async (t) => {
      const leave = async (input) => {
        for await (const item of input) return item;
      };
      for (const body of [peek, leave])
        for (const make of [
          (file) => produce({ file }),
          (file) => SOURCES.node(1, 'wait', file),
          (file) => SOURCES.web(1, 'wait', file),
        ]) {
          const { file, has } = ledger(t);
          t.equal(await sup.run(script, code(body, streamed(make(file)))), 0);
          await has('closed');
        }
    },
  );

  t.test(`${place}: a cancel closes the source, and throws in a loop that waits for it`, async (t) => {
    const read = async ({ input, file }, { note }) => {
      try {
        for await (const item of input) note(file, item);
      } catch (error) {
        note(file, error.code);
      }
    };
    for (const kind of ['node', 'web']) {
      const { file, has } = ledger(t);
      const call = sup.spawn(script, code(read, { input: streamed(SOURCES[kind](1, 'wait', file)), file }), {
        grace: '1m',
      });
      await has('0');
      call.cancel();
      await Promise.all([has('closed'), has('ERR_TASK_CANCELLED')]);
      t.equal(call.status, 'cancelled');
    }
  });

  t.test(`${place}: a source that the task never reads is left for another call`, async (t) => {
    const source = streamed(SOURCES.node(3));
    await sup.run(
      script,
      code(() => {}, source),
    );
    await t.rejects(sup.run(gather, source, { signal: AbortSignal.abort() }), { code: 'ERR_TASK_CANCELLED' });
    t.strictSame(await sup.run(gather, source), { items: range(3) });
  });

  t.test(`${place}: it can be read only once`, async (t) => {
    const source = streamed([1]);
    const twice = async (input, { drain }) => (await drain(input), (await drain(input)).error.message);
    t.match(await sup.run(script, code(twice, source)), /only once/);
    t.match(
      await sup.run(
        script,
        code(async (input, { drain }) => (await drain(input)).error.message, source),
      ),
      /only once/,
    );
  });

  t.test(`${place}: what reads ahead for a task that has returned throws nothing`, async (t) => {
    const firstLine = async (upload, { createInterface, Readable }) => {
      for await (const line of createInterface({ input: Readable.from(upload) })) return line;
    };
    const source = new PassThrough();
    const closed = new Promise((resolve) => source.on('close', resolve));
    source.write('a\n');
    t.equal(await sup.run(script, code(firstLine, streamed(source))), 'a');
    await closed;
  });

  t.test(`${place}: nor does what reads ahead for a stream whose reader has left`, async (t) => {
    const { file, has } = ledger(t);
    async function* lines({ upload, file }, { createInterface, note, Readable }) {
      try {
        yield* createInterface({ input: Readable.from(upload) });
      } finally {
        setImmediate(() => setImmediate(note, file, 'over'));
      }
    }
    const source = new PassThrough();
    source.write('line\n'.repeat(100));
    const stream = sup.stream(script, code(lines, { upload: streamed(source), file }), {
      highWaterMark: { items: 2 },
      grace: '1m',
    });
    for await (const line of stream) {
      t.equal(line, 'line');
      await new Promise(setImmediate);
      break;
    }
    await has('over');
    t.ok(source.destroyed);
  });

  t.test(`${place}: or for a task that ends as soon as it is cancelled`, async (t) => {
    const { file, has } = ledger(t);
    const read = async ({ upload, file }, { createInterface, ctx, note, Readable }) => {
      try {
        for await (const line of createInterface({ input: Readable.from(upload) }))
          await (note(file, line), ctx.receive());
      } finally {
        setImmediate(() => setImmediate(note, file, 'over'));
      }
    };
    const source = new PassThrough();
    source.write('line\n');
    const call = sup.spawn(script, code(read, { upload: streamed(source), file }), { grace: '1m' });
    await has('line');
    call.cancel();
    await has('over');
    t.ok(source.destroyed);
  });

  t.test(
    `${place}: a generator that feeds a returned stream runs its finally, though it waits for input`,
    async (t) => {
      const { file, has } = ledger(t);
      const feed = ({ upload, file }, { note, Readable }) => {
        async function* copy() {
          try {
            for await (const item of upload) (note(file, item), yield item);
          } finally {
            note(file, 'cleaned up');
          }
        }
        return Readable.from(copy(), { highWaterMark: 16 });
      };
      const stream = sup.stream(script, code(feed, { upload: streamed(SOURCES.node(3, 'wait')), file }), {
        highWaterMark: { items: 1 },
        grace: '1m',
      });
      await has('2');
      stream.cancel();
      await has('cleaned up');
      t.equal(stream.status, 'cancelled');
    },
  );

  if (place === 'inline') continue;

  t.test(
    `${place}: an item is copied as it is read from the source, and one that cannot be throws in the loop`,
    async (t) => {
      function* reuse() {
        for (let index = 0, buffer = Buffer.alloc(100_000); index < 20; index++) yield buffer.fill(index);
        yield () => {};
      }
      const { items, error } = await sup.run(gather, streamed(reuse()));
      t.strictSame([items.map((item) => item.at(-1)), error], [range(20), 'ERR_NOT_CLONEABLE']);
    },
  );

  t.test(`${place}: only an input may hold one, and a bare stream there says to use it`, async (t) => {
    t.match(await failure(sup.run(gather, { upload: new PassThrough() })), {
      code: 'ERR_NOT_CLONEABLE',
      message: /wrap it in streamed/,
    });
    const refusal = { code: 'ERR_NOT_CLONEABLE', message: /only a call's input/ };
    t.match(await failure(sup.run(pass, streamed([1]))), refusal);
    t.match(
      (
        await drain(
          sup.stream(
            script,
            code((_, { streamed }) => [streamed([1])]),
          ),
        )
      ).error,
      refusal,
    );
  });
}

t.test('streamed() takes only what has items', async (t) => {
  for (const value of ['text', Buffer.from('bytes'), {}, null, undefined, produce])
    t.throws(() => streamed(value), { message: /async iterable/ });
});

t.test('a Node stream that is offered to many calls gathers no listeners', async (t) => {
  const source = new PassThrough();
  for (let turn = 0; turn < 20; turn++) streamed(source);
  t.equal(source.listenerCount('error'), 1);
});

t.test('a source is closed when the worker that reads it dies', async (t) => {
  const { file, has } = ledger(t);
  const die = async (input, { first }) => (await first(input), process.exit(1));
  t.match(await failure(sups.thread.run(script, code(die, streamed(SOURCES.node(1, 'wait', file))))), {
    code: 'ERR_WORKER_CRASH',
  });
  await has('closed');
});

t.test('one stream can feed another, or a plain call, on a pool of one', async (t) => {
  const sup = await start(t, on('thread'));
  const source = () => streamed(sup.stream(numbers, { count: 5000 }));
  t.strictSame(await drain(sup.stream(pass, source())), { items: range(5000) });
  t.strictSame(await sup.run(gather, source()), { items: range(5000) });
});

t.test('leaving the last of a chain of streams cancels the first', async (t) => {
  const source = sups.thread.stream(ending, { count: 1, end: 'wait' });
  for await (const item of sups.thread.stream(pass, streamed(source))) if (item === 0) break;
  t.equal((await source.outcome).status, 'cancelled');
});

for (const serial of [false, true])
  for (const key of [undefined, 'k'])
    t.test(
      `the methods of ${key ? 'a keyed' : 'an'} actor take streams${serial ? ' in serial mode' : ''}`,
      async (t) => {
        const sup = await start(t, {
          serial,
          children: [{ id: 'store', actor: store, ...(key && { keyed: {} }) }],
        });
        const actor = sup.actor('store', key);
        const whole = { items: range(2500), key: key ?? '' };
        t.strictSame(await actor.add(streamed(range(2500))), whole, 'from the host');
        const call = (key, { ctx, streamed, produce }) =>
          ctx.actor('store', key).add(streamed(produce({ count: 2500 })));
        t.strictSame(await sup.run(script, code(call, key), { isolation: 'thread' }), whole, 'from a worker');
        const handOn = ({ key, input }, { ctx }) => ctx.actor('store', key).add(input);
        for (const isolation of ['inline', 'thread'])
          t.strictSame(
            await sup.run(script, code(handOn, { key, input: streamed(range(2500)) }), { isolation }),
            whole,
            'handed on to it',
          );
        t.strictSame(await actor.handOn(streamed([1])), { items: [1] }, 'handed on by it');
        t.strictSame(await actor.add(streamed(SOURCES.node(1, 'fail'))), { items: [0], error: 'broken' });
        t.strictSame(await actor.count(3), range(3), 'it can read a stream of its own');

        const { file, has } = ledger(t);
        t.equal(await actor.peek({ input: streamed(produce({ file })) }), 0);
        await has('closed');
        await actor.keep(streamed([1]));
        t.match(await actor.readKept(), /only while its call is running/);
      },
    );

t.test("an actor's loop throws if the task that feeds it has gone", async (t) => {
  const sup = await start(t, { children: [{ id: 'store', actor: store }] });
  const feed = async ({ input, file, end }, { ctx, streamed, SOURCES }) => {
    ctx
      .actor('store')
      .add(input ?? streamed(SOURCES.node(1, 'wait')), file)
      .catch(() => {});
    await ctx.receive();
    if (end === 'exit') process.exit(1);
  };
  for (const [isolation, end, handedOn] of [
    ['thread', 'exit', false],
    ['thread', 'return', true],
    ['thread', 'cancel', true],
    ['inline', 'return', true],
    ['inline', 'cancel', true],
  ]) {
    const { file, has, lines } = ledger(t);
    const input = handedOn ? streamed(SOURCES.node(1, 'wait')) : undefined;
    const call = sup.spawn(script, code(feed, { input, file, end }), { isolation });
    await has('adding');
    if (end === 'cancel') call.cancel();
    else call.send('end');
    await sup.actor('store').count(0);
    t.strictSame(lines(), ['adding', 'failed'], `${isolation}, ${end}`);
  }
});
