import t from 'tap';
import { code, echo, fail, gate, script } from '../../fixtures/tasks.js';
import { on, PLACES, seen, start } from '../../support/index.js';

async function eventsOf(handle) {
  const events = [];
  for await (const event of handle.events()) events.push(event);
  return events;
}

for (const place of PLACES) {
  t.test(
    `${place}: 100 events arrive in order before the result, and are replayed to a late reader`,
    async (t) => {
      const sup = await start(t, on(place));
      const heard = [];
      sup.on('task.event', ({ data }) => heard.push(data));
      const count = (ctx) => {
        for (let i = 0; i < 100; i++) ctx.emit('step', i);
      };
      const handle = sup.spawn(script, code(count));
      await handle.result;
      t.strictSame(heard, [...Array(100).keys()]);
      t.strictSame(
        (await eventsOf(handle)).map(({ type, data }) => data ?? type),
        ['task.start', ...heard, 'task.end'],
      );
    },
  );

  t.test(`${place}: messages reach the task in order, those sent before it started too`, async (t) => {
    const sup = await start(t, on(place));
    const handle = sup.spawn(
      script,
      code(async (ctx) => [await ctx.receive(), ctx.emit('ready'), await ctx.receive()]),
    );
    t.equal(handle.status, 'queued');
    handle.send(new Map([[1, 2]]));
    await seen(handle, 'ready');
    t.equal(handle.status, 'running');
    handle.send('second');
    t.strictSame(await handle.result, [new Map([[1, 2]]), undefined, 'second']);
    t.equal(handle.status, 'ok');
  });
}

t.test('unread messages and unread events have a limit', async (t) => {
  const sup = await start(t);
  const deafened = sup.spawn(gate);
  for (let i = 0; i < 10_000; i++) deafened.send(i);
  t.throws(() => deafened.send('one more'), { code: 'ERR_QUEUE_FULL' });

  const chatty = sup.spawn(
    script,
    code((ctx) => Array.from({ length: 10_050 }, () => ctx.emit('noise'))),
  );
  await chatty.result;
  t.strictSame([(await eventsOf(chatty)).length, chatty.droppedEvents], [10_002, 50]);
});

t.test('an ignored handle causes no unhandled rejection', async (t) => {
  const sup = await start(t);
  const { result, outcome } = sup.spawn(fail);
  t.match(await outcome, {
    status: 'error',
    attempts: 1,
    isolation: 'inline',
    durationMs: Number,
    id: String,
  });
  await sup.stop();
  await t.rejects(result, { code: 'E_PURPOSE' });
});

t.test(
  'collect keeps the order, and at its timeout cancels the unfinished and keeps the finished',
  async (t) => {
    const sup = await start(t);
    const handles = [sup.spawn(gate), sup.spawn(echo, 'kept'), sup.spawn(fail)];
    await handles[2].outcome;
    t.match(await sup.collect(handles, { timeout: 20 }), [
      { status: 'cancelled' },
      { value: 'kept' },
      { status: 'error' },
    ]);
    await t.rejects(sup.collect([Promise.resolve()]), {
      code: 'ERR_INVALID_OPTION',
      message: /handles from spawn/,
    });
  },
);
