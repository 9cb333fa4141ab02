import { streamed } from 'overtree';
import t from 'tap';
import {
  code,
  drain,
  everywhere,
  first,
  ledger,
  numbers,
  produce,
  range,
  relayRun,
  relayStream,
  script,
  SOURCES,
} from '../../fixtures/streams.js';
import { node, until } from '../../support/index.js';

t.jobs = 2;

const sups = await everywhere(t);
const sup = sups.inline;

/** Where a parent runs, and its child. A child that is `inline` under a worker runs on the host, and `auto` in that worker. */
const ROUTES = [
  ['thread', 'thread'],
  ['thread', 'process'],
  ['process', 'thread'],
  ['thread', 'inline'],
  ['thread', 'auto'],
  ['inline', 'thread'],
  ['inline', 'inline'],
];

const via = (method, [isolation, ...places], name, input, options) =>
  sup[method](
    method === 'run' ? relayRun : relayStream,
    { places, name, input, options },
    { ...options, isolation },
  );

/** Reads 12 items one by one, and gives how far the source ever got ahead. It waits each time for it to be `least` ahead. */
async function lead(read, made, least) {
  let most = 0;
  for (let taken = 0; taken < 12; taken++) {
    if (taken === 0) await until(() => made() >= least);
    most = Math.max(most, made() - taken);
    await read();
  }
  return most;
}

const WINDOWS = [
  ['items', { items: 4 }, undefined],
  ['bytes', 350_000, 100_000],
];

for (const [place, sup] of Object.entries(sups))
  for (const [unit, highWaterMark, size] of WINDOWS) {
    t.test(`${place}: a task gets ahead of its reader by highWaterMark, in ${unit}`, async (t) => {
      const { file, lines } = ledger(t);
      const stream = sup.stream(numbers, { size, file }, { highWaterMark });
      t.equal(
        await lead(
          () => first(stream),
          () => lines().length,
          4,
        ),
        4,
      );
      stream.cancel();
    });

    if (place === 'inline') continue;

    t.test(`${place}: so does a source of the task that reads it, in ${unit}`, async (t) => {
      const { file, lines } = ledger(t);
      const slowly = async (input, { ctx }) => {
        for await (const item of input) await Promise.all([item, ctx.receive()]);
      };
      const call = sup.spawn(script, code(slowly, streamed(produce({ size, file }))), { highWaterMark });
      // The task takes one item before it waits for a message.
      const most = await lead(
        () => (call.send('go'), new Promise(setImmediate)),
        () => lines().length,
        4,
      );
      t.ok(most === 4 || most === 5, `${most} ahead`);
      call.cancel();
    });
  }

t.test('by default that is 1,024 items or 1 MiB, and a larger item is still sent', async (t) => {
  for (const [size, ahead] of [
    [undefined, 1024],
    [300_000, 4],
    [3 << 20, 1],
  ]) {
    const { file, lines } = ledger(t);
    const stream = sups.thread.stream(numbers, { size, file });
    t.equal(
      await lead(
        () => first(stream),
        () => lines().length,
        ahead,
      ),
      ahead,
    );
    stream.cancel();
  }
});

for (const route of ROUTES) {
  const title = route.join(' to ');

  t.test(`${title}: a child's items pass through its parent, and then its error`, async (t) => {
    t.strictSame(await drain(via('stream', route, 'numbers', { count: 2500 })), { items: range(2500) });
    const { items, error } = await drain(via('stream', route, 'ending', { count: 50, end: 'throw' }));
    t.strictSame([items, error.code], [range(50), 'E_FAR']);
  });

  t.test(`${title}: a slow reader holds the child back, and leaving runs its finally`, async (t) => {
    for (const [, highWaterMark, size] of WINDOWS) {
      const { file, lines, has } = ledger(t);
      const stream = via('stream', route, 'numbers', { size, file }, { highWaterMark, grace: '1m' });
      t.equal(
        await lead(
          () => first(stream),
          () => lines().length,
          8,
        ),
        8,
        'a window for each',
      );
      await stream[Symbol.asyncIterator]().return();
      await has('closed');
    }
  });

  t.test(`${title}: an input is handed on to a child, with its error`, async (t) => {
    t.strictSame(await via('run', route, 'gather', streamed(range(2500))), { items: range(2500) });
    t.strictSame(await via('run', route, 'gather', streamed(SOURCES.node(3, 'fail'))), {
      items: range(3),
      error: 'broken',
    });
  });

  t.test(`${title}: both directions at once hold a source back, and close it`, async (t) => {
    const { file, lines, has } = ledger(t);
    const stream = via('stream', route, 'pass', streamed(produce({ file })), { highWaterMark: { items: 4 } });
    t.ok(
      (await lead(
        () => first(stream),
        () => lines().length,
        8,
      )) <= 16,
    );
    stream.cancel();
    await has('closed');
  });
}

t.test("what follows a stream in a child's input arrives too", async (t) => {
  const rest = ({ input: _, ...rest }) => rest;
  t.strictSame(
    await via('run', ['inline', 'thread'], 'script', code(rest, { input: streamed([]), after: 1 })),
    { after: 1 },
  );
});

t.test("items are copied even for a child in its parent's worker", async (t) => {
  const parent = async (_, { ctx, drain, script }) => {
    const source = 'function* () { const row = []; for (const n of [1, 2]) (row[0] = n), yield row; }';
    const stream = ctx.stream(script, { source }, { isolation: 'auto' });
    return [(await drain(stream)).items, (await stream.outcome).worker];
  };
  const { value, worker } = await sups.thread.spawn(script, code(parent)).outcome;
  t.strictSame(value, [[[1], [2]], worker]);
});

t.test("a child's crash reaches its parent's loop after the items", async (t) => {
  const { items, error } = await drain(
    via('stream', ['thread', 'process'], 'ending', { count: 50, end: 'kill' }),
  );
  t.strictSame([items, error.code], [range(50), 'ERR_WORKER_CRASH']);
});

t.test('a child whose parent dies never sees its input end', async (t) => {
  const parent = async (file, { ctx, script, SOURCES, streamed }) => {
    const source = `async ({ input, file }, { note }) => {
      try { for await (const item of input) note(file, item); note(file, 'ended'); } finally { note(file, 'over'); }
    }`;
    ctx.spawn(
      script,
      { source, input: { input: streamed(SOURCES.web(1, 'wait')), file } },
      { isolation: await ctx.receive(), grace: '1m' },
    );
    await ctx.receive();
    process.exit(1);
  };
  for (const isolation of ['thread', 'inline']) {
    const { file, has, lines } = ledger(t);
    const call = sups.thread.spawn(script, code(parent, file));
    call.send(isolation);
    await has('0');
    call.send('die');
    await has('over');
    t.strictSame(lines(), ['0', 'over']);
  }
});

t.test('an item that cannot reach a parent in a process fails its loop', async (t) => {
  const give = () => [1, new SharedArrayBuffer(8), 3];
  const { items, error } = await drain(via('stream', ['process', 'thread'], 'script', code(give)));
  t.strictSame([items, error.code], [[1], 'ERR_NOT_CLONEABLE']);
});

t.test('streams that have ended, in any way, leave nothing behind on either side', async (t) => {
  const { code, stdout, stderr } = await node(['--expose-gc', 'test/fixtures/hosts/many-streams.js']);
  t.strictSame([code, stderr], [0, '']);
  for (const [side, bytes] of Object.entries(JSON.parse(stdout)))
    t.ok(bytes < 10e6, `${side} grew by ${bytes}`);
});
