import { defineChild, transfer } from 'overtree';
import t from 'tap';
import * as actors from '../../../fixtures/actors.js';
import { code, flaky, script } from '../../../fixtures/tasks.js';
import { memoryLogger, next, PLACES, start, until } from '../../../support/index.js';

t.test('a retry.on function that throws is logged, and ends the call with its own error', async (t) => {
  const logger = memoryLogger();
  const sup = await start(t, { logger });
  const retry = { attempts: 3, on: () => JSON.parse('{') };
  await t.rejects(sup.run(flaky, { until: 3 }, { retry }), { message: 'attempt 1' });
  t.match(logger.lines[0], {
    level: 'error',
    message: /retry.on function of task "flaky" threw/,
    err: SyntaxError,
  });
});

for (const isolation of PLACES) {
  t.test(
    `${isolation}: a child's retry.on or hints function that throws fails only that child`,
    async (t) => {
      const sup = await start(t);
      const body = async (ctx, { flaky }) => {
        const fail = () => JSON.parse('{');
        const ways = [{ retry: { attempts: 3, on: fail } }, { hints: fail }];
        const outcomes = await ctx.collect(ways.map((options) => ctx.spawn(flaky, { until: 3 }, options)));
        return outcomes.map(({ status, attempts, error }) => [status, attempts, error.name]);
      };
      t.strictSame(await sup.run(script, code(body), { isolation }), [
        ['error', 1, 'Error'],
        ['error', 0, 'SyntaxError'],
      ]);
    },
  );
}

t.test("a child's events that its parent's worker is too busy to read are dropped and counted", async (t) => {
  const sup = await start(t);
  const flag = new Int32Array(new SharedArrayBuffer(4));
  const body = async (ctx, { script, code }, flag) => {
    const chatter = code((ctx) => Array.from({ length: 12_000 }, () => ctx.emit('tick')).length);
    const child = ctx.spawn(script, chatter, { isolation: 'inline' });
    Atomics.wait(flag, 0, 0);
    return [await child.result, child.droppedEvents];
  };
  const parent = sup.run(script, code(body, flag), { isolation: 'thread' });
  await next(sup, 'task.end');
  Atomics.store(flag, 0, 1);
  Atomics.notify(flag, 0);
  // Its start and its end are events too.
  t.strictSame(await parent, [12_000, 2002]);
});

t.test('what a finished task leaves to throw is logged with its name', async (t) => {
  const logger = memoryLogger();
  const sup = await start(t, { logger });
  const litter = code(() => void setImmediate(() => JSON.parse('{')));
  await sup.run(script, litter, { isolation: 'thread' });
  // An idle supervisor would not keep this process alive for an event.
  t.match(await until(() => logger.lines[0]), {
    level: 'error',
    message: /^Task "script" left code running that threw/,
  });
});

t.test('get() of an actor, and transfer() of what is no object, say what is wrong', async (t) => {
  const sup = await start(t, { children: [defineChild({ id: 'tally', actor: actors.thread })] });
  t.throws(() => sup.get('tally'), { code: 'ERR_INVALID_OPTION', message: /Use actor\(\)/ });
  t.throws(() => transfer({}, [1]), { code: 'ERR_INVALID_OPTION', message: /"transferables"/ });
});
