import t from 'tap';
import { weigh } from '#dist/workers/util/weigh.js';
import { code, script } from '../../fixtures/tasks.js';
import { PLACES, start } from '../../support/index.js';

const MB = 2 ** 20;

async function readAll(handle) {
  const events = [];
  for await (const event of handle.events())
    events.push(event.name ?? `${event.execution.name} ${event.type}`);
  return events;
}

const frames = (ctx, _, count) => {
  for (let frame = 0; frame < count; frame++) ctx.emit('frame', Buffer.alloc(2 ** 20));
};

for (const isolation of PLACES) {
  t.test(
    `${isolation}: large events that nobody reads are bounded in bytes, and the loss is counted`,
    async (t) => {
      const sup = await start(t);
      const handle = sup.spawn(script, code(frames, 50), { isolation });
      await handle.result;
      t.strictSame(await readAll(handle), [
        'script task.start',
        ...Array(32).fill('frame'),
        'script task.end',
      ]);
      t.equal(handle.droppedEvents, 18);
    },
  );

  t.test(`${isolation}: readers that keep up get every large event, which is then let go of`, async (t) => {
    const sup = await start(t);
    const handle = sup.spawn(script, code(frames, 50), { isolation });
    const [first, second] = await Promise.all([readAll(handle), readAll(handle)]);
    t.strictSame([first.length, second.length, handle.droppedEvents], [52, 52, 0]);
    t.strictSame(await readAll(handle), ['script task.start', 'script task.end']);
    t.equal(handle.droppedEvents, 50);
  });
}

t.test("descendants' results are bounded likewise", async (t) => {
  const sup = await start(t);
  const body = async (ctx, { echo }) => {
    for (let child = 0; child < 50; child++) await ctx.run(echo, 'x'.repeat(2 ** 20));
  };
  const handle = sup.spawn(script, code(body));
  await handle.result;
  const events = await readAll(handle);
  t.equal(events.filter((event) => event === 'echo task.end').length, 31);
  t.strictSame([events[0], events.at(-1)], ['script task.start', 'script task.end']);
});

t.test('a flood of emitted events pushes out no start or end', async (t) => {
  const sup = await start(t);
  const body = async (ctx, { echo }) => {
    await ctx.run(echo);
    for (let delta = 0; delta < 10_500; delta++) ctx.emit('delta', 'x');
  };
  const handle = sup.spawn(script, code(body));
  await handle.result;
  t.strictSame(
    (await readAll(handle)).filter((event) => event !== 'delta'),
    ['script task.start', 'echo task.start', 'echo task.end', 'script task.end'],
  );
  t.equal(handle.droppedEvents, 500);
});

t.test('weigh finds the bulk of a value, and runs none of its code', async (t) => {
  const text = 'x'.repeat(MB);
  const rows = Array.from({ length: 10_000 }, (_, id) => ({ id, tags: ['x'.repeat(50)] }));
  const cells = Array.from({ length: 30 }, () => Array.from({ length: 30 }, () => ({})));
  const circle = { text };
  circle.circle = circle;
  const heavy = [
    text,
    { a: { b: [text] } },
    new Map([[1, text]]),
    new Set([text]),
    new Blob([text]),
    circle,
    { cells, text },
  ];
  for (const value of [
    ...heavy,
    new Float64Array(MB / 8),
    new Error('', { cause: text }),
    rows,
    { id: 1, rows },
  ])
    t.ok(Math.abs(weigh(value) / MB - 1) < 0.5, `${weigh(value)} bytes`);

  const trap = () => t.fail('its code ran');
  const guarded = [
    new Proxy({}, { get: trap, ownKeys: trap }),
    Object.defineProperty({}, 'a', { get: trap }),
  ];
  t.ok(weigh(guarded) < 100);
});
