import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { streamed } from 'overtree';
import t from 'tap';
import {
  code,
  drain,
  everywhere,
  first,
  ledger,
  pass,
  range,
  relayStream,
  script,
} from '../../fixtures/streams.js';
import { on, start, until } from '../../support/index.js';

t.jobs = 2;

const sups = await everywhere(t);

/** Gives whole numbers below a bound. */
const seeded = (state) => (bound) => (state = (state * 48_271) % 2_147_483_647) % bound;

for (const place of ['inline', 'thread', 'serial'])
  t.test(
    `${place}: every item arrives in order, whatever the window, the sizes and the pace of each end`,
    async (t) => {
      const round = async (seed) => {
        const below = seeded(seed * 7919);
        const dawdle = () => [() => sleep(22), nextTurn, nextTurn][below(20)]?.();
        const sent = range(below(60)).map((index) => `${index}`.padEnd(below(4) ** 7, '.'));
        async function* source() {
          for (const item of sent) yield (await dawdle(), item);
        }
        const got = [];
        const highWaterMark = { items: 1 + below(9), bytes: 1 + below(3000) };
        for await (const item of sups[place].stream(pass, streamed(source()), { highWaterMark }))
          await dawdle(got.push(item));
        return got.join() === sent.join() ? [] : [seed];
      };
      const wrong = [];
      for (let seed = 1; seed <= (place === 'thread' ? 10 : 20); seed += 5)
        wrong.push(...(await Promise.all(range(5).map((n) => round(seed + n)))).flat());
      t.strictSame(wrong, []);
    },
  );

for (const place of ['inline', 'thread', 'process'])
  t.test(`${place}: Blobs and moved memory count towards the window`, async (t) => {
    function* give({ kind, file }, { note, transfer }) {
      for (;;) {
        const bytes = new Uint8Array(300_000);
        note(file, 'made');
        yield kind === 'blob' ? { blob: new Blob([bytes]) } : transfer({ bytes }, [bytes.buffer]);
      }
    }
    for (const kind of ['blob', 'moved']) {
      const { file, lines } = ledger(t);
      const stream = sups[place].stream(script, code(give, { kind, file }));
      await until(() => lines().length >= 4);
      await first(stream);
      stream.cancel();
      t.ok(lines().length <= 5, `${kind}: ${lines().length} were made`);
    }
  });

t.test('in a worker too, streams can feed one another and call tasks on a pool of one', async (t) => {
  const sup = await start(t, on('thread'));
  const parent = async (_, { ctx, gather, numbers, pass, streamed }) => {
    const options = { isolation: 'thread', highWaterMark: { items: 1 } };
    const results = [];
    for await (const row of ctx.stream(pass, streamed(ctx.stream(numbers, { count: 8 }, options)), options))
      results.push(...(await ctx.run(gather, [row], options)).items);
    return results;
  };
  t.strictSame(await sup.run(script, code(parent)), range(8));
});

t.test(
  "a stream that reads another can call tasks while that one reads a child's, on a pool of one",
  async (t) => {
    const sup = await start(t, on('thread'));
    const options = { highWaterMark: { items: 1 }, stallTimeout: '15s' };
    const rows = sup.stream(
      relayStream,
      { places: ['thread'], name: 'numbers', input: { count: 8 }, options },
      options,
    );
    async function* each(rows, { ctx, gather }) {
      for await (const row of rows) yield* (await ctx.run(gather, [row], { isolation: 'thread' })).items;
    }
    t.strictSame(await drain(sup.stream(script, code(each, streamed(rows)), options)), { items: range(8) });
  },
);
