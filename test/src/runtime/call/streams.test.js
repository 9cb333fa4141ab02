import { streamed } from 'overtree';
import t from 'tap';
import { code, drain, everywhere, range, script } from '../../../fixtures/streams.js';

t.jobs = 2;

const sups = await everywhere(t);
const retry = { attempts: 3, backoff: { initial: 0 } };

/** Its first attempt gives `before` items, and fails. */
async function* flaky({ before, exit }, { ctx }) {
  if (ctx.attempt > 1) return yield* [0, 1, 2];
  yield* [0].slice(0, before);
  if (exit) process.exit(1);
  throw new Error('failed');
}

async function flakyReader({ input, reads }, { ctx, drain, first }) {
  if (ctx.attempt > 1) return drain(input);
  if (reads) await first(input);
  throw new Error('failed');
}

for (const [place, sup] of Object.entries(sups)) {
  t.test(`${place}: a stream is retried only until its first item`, async (t) => {
    for (const exit of place === 'thread' ? [false, true] : [false]) {
      const early = sup.stream(script, code(flaky, { before: 0, exit }), { retry });
      t.strictSame([await drain(early), (await early.outcome).attempts], [{ items: range(3) }, 2]);
      const late = sup.stream(script, code(flaky, { before: 1, exit }), { retry });
      t.match(
        [(await late.outcome).attempts, await drain(late)],
        [1, { items: { length: 1 }, error: Error }],
      );
    }
  });

  t.test(`${place}: so is a child's`, async (t) => {
    const parent = ([call, options], { ctx, script }) => ctx.stream(script, call, options);
    for (const isolation of ['auto', 'thread']) {
      const read = (before) =>
        drain(sup.stream(script, code(parent, [code(flaky, { before }), { retry, isolation }])));
      t.strictSame(await read(0), { items: range(3) });
      t.match(await read(1), { items: { length: 1 }, error: { message: 'failed' } });
    }
  });

  t.test(`${place}: a call is retried only until it reads its input`, async (t) => {
    const call = (reads) =>
      sup.spawn(script, code(flakyReader, { input: streamed(range(3)), reads }), { retry }).outcome;
    t.hasStrict(await call(false), { attempts: 2, value: { items: range(3) } });
    t.match(await call(true), { attempts: 1, error: { message: 'failed' } });
  });

  t.test(`${place}: a parent that has handed its input on is retried only until that is read`, async (t) => {
    const parent = ([call, isolation], { ctx, drain, script }) =>
      ctx.attempt > 1 ? drain(call.input.input) : ctx.run(script, call, { isolation });
    for (const isolation of ['inline', 'auto', 'thread']) {
      const call = (reads) =>
        sup.spawn(
          script,
          code(parent, [code(flakyReader, { input: streamed(range(3)), reads }), isolation]),
          { retry },
        ).outcome;
      t.hasStrict(await call(false), { attempts: 2, value: { items: range(3) } }, isolation);
      t.match(await call(true), { attempts: 1, error: { message: 'failed' } }, isolation);
    }
  });

  t.test(`${place}: a parent that makes the stream itself is retried all the same`, async (t) => {
    const parent = async (isolation, { ctx, gather, streamed }) => {
      const result = await ctx.run(gather, streamed([ctx.attempt]), { isolation });
      if (ctx.attempt === 1) throw new Error('failed');
      return result;
    };
    for (const isolation of ['inline', 'auto', 'thread'])
      t.strictSame(await sup.run(script, code(parent, isolation), { retry }), { items: [2] }, isolation);
  });
}
