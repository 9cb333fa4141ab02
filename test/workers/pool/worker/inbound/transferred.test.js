import t from 'tap';
import { code, drain, range, script } from '../../../../fixtures/streams.js';
import { failure, on, start, until } from '../../../../support/index.js';

t.jobs = 2;

const CUT_SHORT = { code: 'ERR_WORKER_CRASH', message: /with stream\(\)/ };

const readable = ([count, then], { SOURCES, transfer }) => {
  const stream = SOURCES.web(count, then);
  return transfer({ stream }, [stream]);
};
const writable = (_, { transfer }) => {
  const stream = new WritableStream({ write: (chunk) => void (globalThis.written ??= []).push(chunk) });
  return transfer(stream, [stream]);
};
const transform = (_, { transfer }) => {
  const stream = new TransformStream({ transform: (n, controller) => controller.enqueue(n * 2) });
  return transfer(stream, [stream]);
};
const crash = (sup) =>
  failure(
    sup.run(
      script,
      code(() => process.exit(1)),
    ),
  );

t.test('a web stream of any kind works for as long as its thread lives', async (t) => {
  const sup = await start(t, on('thread'));
  t.strictSame(await drain((await sup.run(script, code(readable, [100]))).stream), { items: range(100) });
  t.match(await drain((await sup.run(script, code(readable, [1, 'fail']))).stream), {
    error: { message: 'broken' },
  });
  await ReadableStream.from(range(3)).pipeTo(await sup.run(script, code(writable)));
  t.strictSame(
    await until(() =>
      sup.run(
        script,
        code(() => globalThis.written?.length === 3 && globalThis.written),
      ),
    ),
    range(3),
  );
  t.strictSame(
    await drain(ReadableStream.from(range(3)).pipeThrough(await sup.run(script, code(transform)))),
    { items: [0, 2, 4] },
  );
});

t.test('a transform that is not read takes only so much, and one that is left is cancelled', async (t) => {
  const sup = await start(t, on('thread'));
  let made = 0;
  let cancelled = false;
  const source = new ReadableStream({
    pull: (controller) => controller.enqueue(made++),
    cancel: () => void (cancelled = true),
  });
  for await (const item of source.pipeThrough(await sup.run(script, code(transform)))) {
    t.equal(item, 0);
    for (let turn = 0; turn < 100; turn++)
      await sup.run(
        script,
        code((_, { sleep }) => sleep(0)),
      );
    break;
  }
  await until(() => cancelled);
  t.ok(made < 30, `${made} were taken`);
});

t.test('each fails when the thread dies, whether it is waiting then or is used later', async (t) => {
  const sup = await start(t, on('thread'));
  const run = (body, input) => sup.run(script, code(body, input));
  const waiting = drain((await run(readable, [0, 'wait'])).stream);
  const [{ stream }, sink, both, unused] = [
    await run(readable, [100]),
    await run(writable),
    await run(transform),
    await run(readable, [100]),
  ];
  await crash(sup);
  t.match((await waiting).error, CUT_SHORT);
  t.match((await drain(stream)).error, CUT_SHORT);
  t.match(await failure(ReadableStream.from(range(100)).pipeTo(sink)), CUT_SHORT);
  t.match((await drain(ReadableStream.from(range(100)).pipeThrough(both))).error, CUT_SHORT);
  await t.resolves(unused.stream.cancel());
});

t.test('so does one that was an item of a stream, or the input of a child', async (t) => {
  const sup = await start(t, {
    pools: { thread: { size: 1, maxTasks: 1 } },
    defaults: { isolation: 'thread' },
  });
  const give = function* (_, { SOURCES, transfer }) {
    const stream = SOURCES.web(1, 'wait');
    yield transfer(stream, [stream]);
  };
  const { items } = await drain(sup.stream(script, code(give)));
  t.match((await drain(items[0])).error, CUT_SHORT);

  const handOn = (keep, { ctx, script, SOURCES, transfer }) => {
    const input = SOURCES.web(1, 'wait');
    return ctx.run(script, transfer({ ...keep, input }, [input]), { isolation: 'inline' });
  };
  await sup.run(
    script,
    code(
      handOn,
      code((input) => void (globalThis.handedOn = input)),
    ),
  );
  t.match((await drain(globalThis.handedOn)).error, CUT_SHORT);
});

t.test('or retires', async (t) => {
  const sup = await start(t, on('thread', { maxTasks: 1 }));
  const { stream } = await sup.run(script, code(readable, [1, 'wait']));
  t.match((await drain(stream)).error, CUT_SHORT);
});

t.test('a write or a close that the dead thread never took does not succeed', async (t) => {
  const sup = await start(t, on('thread'));
  const writers = [
    (await sup.run(script, code(writable))).getWriter(),
    (await sup.run(script, code(writable))).getWriter(),
  ];
  await crash(sup);
  await sup.stop();
  t.match(await failure(writers[0].write('lost')), CUT_SHORT);
  t.match(await failure(writers[1].close()), CUT_SHORT);
});

t.test('one that had finished does not fail', async (t) => {
  const sup = await start(t, on('thread'));
  const finished = (_, { transfer }) => {
    const stream = new ReadableStream({
      start: (controller) => (controller.enqueue('only'), controller.close()),
    });
    return transfer(stream, [stream]);
  };
  const stream = await sup.run(script, code(finished));
  const reader = stream.getReader();
  t.equal((await reader.read()).value, 'only');
  // Its end follows by itself, in a few turns of the thread's event loop.
  for (let turn = 0; turn < 5; turn++)
    await sup.run(
      script,
      code((_, { sleep }) => sleep(0)),
    );
  await crash(sup);
  await sup.stop();
  t.equal((await reader.read()).done, true);
});

for (const [kind, child] of Object.entries({
  readable: code(readable, [1, 'wait']),
  writable: code(writable),
  transform: code(transform),
}))
  t.test(`a ${kind} stream fails for a parent in another worker too`, async (t) => {
    const sup = await start(t, {
      pools: { thread: { size: 1 }, brief: { isolation: 'thread', maxTasks: 1 } },
    });
    const parent = async (child, { ctx, drain, script }) => {
      const result = await ctx.run(script, child, { pool: 'brief' });
      const endless = new ReadableStream({ pull: (controller) => controller.enqueue(1) });
      if (result instanceof WritableStream) return endless.pipeTo(result).catch((error) => error.message);
      return (await drain(result.stream ?? endless.pipeThrough(result))).error.message;
    };
    t.match(await sup.run(script, code(parent, child), { isolation: 'thread' }), /cut short/);
  });
