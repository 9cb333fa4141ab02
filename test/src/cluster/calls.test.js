// Moving a task to a cluster changes its pool and nothing else.
import { writeFileSync } from 'node:fs';
import { createSupervisor, defineTask, SupervisorError, transfer } from 'overtree';
import { redisPool } from 'overtree/cluster';
import t from 'tap';
import { caller, nodeProcess, queued, redis, scratch, skip } from '../../fixtures/cluster/support.js';
import * as tasks from '../../fixtures/cluster/tasks.js';
import { add, code } from '../../fixtures/tasks.js';
import { failure, memoryLogger, seen, until } from '../../support/index.js';

const MIB = 2 ** 20;

async function eventsOf(handle) {
  const events = [];
  for await (const event of handle.events()) events.push(event);
  return events;
}

t.test('on a node in another process', { skip }, async (t) => {
  const server = await redis(t);
  const { at } = server;
  const node = await nodeProcess(t, at, '--concurrency', '1');
  const logger = memoryLogger();
  const sup = await caller(t, at, { logger });
  const script = (body, input, options) => sup.spawn(tasks.script, code(body, input), options);

  await t.test('a task runs there, off the thread that renews locks', async (t) => {
    const outcome = await sup.spawn(tasks.where).outcome;
    t.match(outcome, { status: 'ok', isolation: 'remote', attempts: 1, value: { pid: node.pid } });
    t.not(outcome.value.threadId, 0);
    t.not(await sup.run(tasks.apart), node.pid, 'or in a process, if it asks for one');
  });

  await t.test('values arrive as a structured clone would', async (t) => {
    const rich = {
      buffer: Buffer.from('bytes'),
      floats: new Float64Array([-0, NaN]),
      map: new Map([[1n, new Set([new Date(5)])]]),
      text: 'é 😀 \ud800 \0',
      nothing: undefined,
    };
    for (const value of [undefined, null, '', 0, -0, 'é\ud800', { v8: 'AA==' }, rich])
      t.strictSame(await sup.run(tasks.echo, value), value);
    const cycle = {};
    const back = await sup.run(tasks.echo, Object.assign(cycle, { cycle }));
    t.equal(back.cycle, back);
  });

  await t.test('an error keeps its class, stack, cause and fields', async (t) => {
    const { status, error } = await script(() => {
      throw Object.assign(new RangeError('too far', { cause: new Error('why') }), { code: 'E_FAR', n: 1n });
    }).outcome;
    t.equal(status, 'error');
    t.type(error, RangeError);
    t.match(error, { message: 'too far', code: 'E_FAR', n: 1n, stack: /fixtures.tasks\.js/ });
    t.equal(error.cause.message, 'why');
  });

  await t.test("the task has the caller's id, attempt number and metadata", async (t) => {
    const metadata = { tenant: 'acme', since: new Date(0) };
    const handle = sup.spawn(tasks.whoAmI, undefined, { metadata });
    const execution = { id: handle.id, name: 'whoAmI', parentId: undefined, chain: ['whoAmI'], depth: 0 };
    t.strictSame(await handle.result, { execution, metadata, attempt: 1 });
  });

  await t.test('a child that a local task sends there knows its parent', async (t) => {
    const parent = defineTask({ name: 'parent', run: (_, ctx) => ctx.run(tasks.whoAmI) });
    const handle = sup.spawn(parent);
    t.match((await handle.result).execution, { parentId: handle.id, chain: ['parent', 'whoAmI'], depth: 1 });
  });

  await t.test("its events and its descendants' come in order, before the result", async (t) => {
    const handle = script(async (ctx, tasks) => {
      ctx.emit('first', Buffer.from('a'));
      await ctx.run(
        tasks.script,
        tasks.code((ctx) => (ctx.emit('below'), 7)),
      );
      ctx.emit('last');
    });
    const events = await eventsOf(handle);
    t.strictSame(
      events.map(({ type, name, execution }) => `${execution.depth} ${name ?? type}`),
      ['0 task.start', '0 first', '1 task.start', '1 below', '1 task.end', '0 last', '0 task.end'],
    );
    t.strictSame(events[1].data, Buffer.from('a'));
    t.match(events[4], { execution: { parentId: handle.id }, outcome: { value: 7 } });
  });

  await t.test("log lines reach the caller's logger", async (t) => {
    const handle = script((ctx) => ctx.log.warn({ rows: 3 }, 'from %s', 'afar'), 0, { metadata: { a: 1 } });
    await handle.result;
    t.match(logger.lines.at(-1), {
      level: 'warn',
      message: 'from afar',
      rows: 3,
      execution: { id: handle.id },
      metadata: { a: 1 },
    });
  });

  await t.test('what toJSON hides stays hidden in a log line', async (t) => {
    await script((ctx) => {
      const hiding = () => Object.assign(Object.create({ toJSON: () => 'hidden' }), { key: 'secret' });
      ctx.log.warn({ user: hiding(), err: hiding() }, 'secrets');
    }).result;
    const { user, err } = logger.lines.at(-1);
    t.equal(JSON.stringify([user, err]), '["hidden","hidden"]');
  });

  await t.test('children run on the same node, even those whose own pool is the cluster', async (t) => {
    t.strictSame(await sup.run(tasks.countdown, 3), [node.pid, node.pid, node.pid]);
    t.match(await script((ctx, { where }) => ctx.run(where, 0, { pool: 'far' })).result, { pid: node.pid });
  });

  await t.test('a timeout stops an endless loop, and queueing does not count towards it', async (t) => {
    const spinning = sup.spawn(tasks.spin, undefined, { timeout: '1s', grace: 10 });
    const behind = sup.spawn(tasks.echo, 'next', { timeout: '900ms' });
    t.match(await spinning.outcome, { status: 'timeout', error: { code: 'ERR_TASK_TIMEOUT' } });
    t.equal(await behind.result, 'next');
  });

  await t.test('a cancel reaches a running task, with its reason, and it has its grace', async (t) => {
    const handle = script(
      async (ctx) => {
        ctx.emit('waiting');
        await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve));
        ctx.log.info({ reason: ctx.signal.reason }, 'tidied');
      },
      0,
      { grace: '60s' },
    );
    await seen(handle, 'waiting');
    handle.cancel('enough');
    t.equal(handle.status, 'cancelled', 'the caller is answered at once');
    const { reason } = await until(() => logger.lines.find(({ message }) => message === 'tidied'));
    t.match(reason, { code: 'ERR_TASK_CANCELLED', cause: 'enough' });
  });

  await t.test('a deadline kills a task that ignores its signal', async (t) => {
    const { error } = await sup.spawn(tasks.deaf, undefined, { deadline: 300 }).outcome;
    t.match(error, { code: 'ERR_TASK_TIMEOUT', deadline: 300 });
    t.equal(await sup.run(tasks.echo, 'free'), 'free', "the node's one place is free again");
  });

  await t.test("a worker's crash on the node is the task's crash", async (t) => {
    const { status, error } = await sup.spawn(tasks.exit, 3).outcome;
    t.equal(status, 'crashed');
    t.type(error, SupervisorError);
    t.match(error, { code: 'ERR_WORKER_CRASH', reason: 'exit', exitCode: 3 });
  });

  await t.test('the caller retries errors, crashes and timeouts', async (t) => {
    for (const by of ['error', 'exit', 'spin']) {
      const options = { retry: { attempts: 3, backoff: { initial: 0 } }, timeout: '1s', grace: 0 };
      t.match(await sup.spawn(tasks.flaky, { until: 2, by }, options).outcome, { value: 2, attempts: 2 }, by);
    }
  });

  await t.test('bad input and bad output are not retried', async (t) => {
    const options = { retry: { attempts: 3 } };
    const ended = (task, input) => sup.spawn(task, input, options).outcome;
    t.match(await ended(tasks.strict, 5), {
      status: 'rejected',
      attempts: 0,
      error: { code: 'ERR_INVALID_INPUT' },
    });
    t.match(await ended(tasks.strict, { give: 'x' }), { attempts: 1, error: { code: 'ERR_INVALID_OUTPUT' } });
    for (const body of [() => () => {}, () => new SharedArrayBuffer(1)])
      t.match(await ended(tasks.script, code(body)), { attempts: 1, error: { code: 'ERR_NOT_CLONEABLE' } });
  });

  await t.test('higher priority goes first, and equals in order', async (t) => {
    const [gate, { file, lines }] = [scratch(t), scratch(t)];
    await seen(sup.spawn(tasks.waitFor, gate.file), 'waiting');
    const priorities = { a: 0, b: -5, c: 7, d: 0, e: 1e12, f: 7, g: -1e12 };
    const handles = Object.entries(priorities).map(([mark, priority]) =>
      sup.spawn(tasks.note, { file, mark }, { priority }),
    );
    await queued(server, handles.length);
    writeFileSync(gate.file, '');
    await sup.collect(handles);
    t.equal(lines().join(''), 'ecfadbg');
  });

  await t.test('map gives every outcome in order', async (t) => {
    const items = Array.from({ length: 100 }, (_, index) => index);
    t.strictSame(
      (await sup.map(tasks.echo, items).toArray()).map(({ value }) => value),
      items,
    );
  });

  await t.test('a task that the node was not given is refused, though its module is there', async (t) => {
    const outcome = await sup.spawn(add, [1, 2], { retry: { attempts: 3 } }).outcome;
    t.match(outcome, { status: 'rejected', attempts: 0, error: { code: 'ERR_UNKNOWN_TASK', task: 'add' } });
    t.match(outcome.error.message, /not among those that node .+ serves/);
  });

  await t.test('send and transfer are refused', async (t) => {
    const handle = sup.spawn(tasks.echo, 1);
    t.throws(() => handle.send('hello'), { code: 'ERR_INVALID_OPTION', message: /send\(\) cannot reach it/ });
    t.equal(await handle.result, 1);
    const bytes = new Uint8Array(8);
    const error = await failure(sup.run(tasks.echo, { bytes: transfer(bytes, [bytes.buffer]) }));
    t.match(error, { code: 'ERR_NOT_CLONEABLE', path: 'input.bytes', message: /transfer\(\)/ });
    t.equal(bytes.length, 8, 'and nothing has been moved');
  });

  await t.test('8 MiB is the limit, each way', async (t) => {
    const most = Buffer.alloc(8 * MIB - 100, 7);
    t.ok(most.equals(await sup.run(tasks.echo, most)));
    const limit = { code: 'ERR_LIMIT', message: /at most 8 MiB/ };
    t.match(await sup.spawn(tasks.echo, Buffer.alloc(8 * MIB)).outcome, { status: 'rejected', error: limit });
    const metadata = { pad: 'x'.repeat(200) };
    t.match(await failure(sup.run(tasks.echo, most, { metadata })), limit, 'metadata counts');
    const result = script((_, __, bytes) => Buffer.alloc(bytes), 8 * MIB, { retry: { attempts: 2 } });
    t.match(await result.outcome, { status: 'error', attempts: 1, error: limit });
  });

  await t.test('an event past the limit is dropped and counted', async (t) => {
    const handle = script(
      (ctx, _, bytes) => (ctx.emit('big', Buffer.alloc(bytes)), ctx.emit('small')),
      8 * MIB,
    );
    t.strictSame(
      (await eventsOf(handle)).flatMap(({ name }) => name ?? []),
      ['small'],
    );
    t.match(logger.lines.at(-1), { level: 'warn', dropped: 1, execution: { id: handle.id } });
  });
});

t.test(
  'a retry waits until the attempt before it has stopped, though another place is free',
  { skip },
  async (t) => {
    const { at } = await redis(t);
    await nodeProcess(t, at, '--concurrency', '2');
    const sup = await caller(t, at);
    const { file, lines } = scratch(t);
    const [aborted, released] = [scratch(t), scratch(t)];
    const linger = async (ctx, { appears }, { file, aborted, released }) => {
      const { appendFileSync } = process.getBuiltinModule('node:fs');
      appendFileSync(file, `${ctx.attempt} began\n`);
      if (ctx.attempt > 1) return;
      await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve));
      appendFileSync(aborted, 'aborted\n');
      await appears(released);
      appendFileSync(file, `1 ended\n`);
    };
    const options = { timeout: '1s', grace: '60s', retry: { attempts: 2, backoff: { initial: 0 } } };
    const files = { file, aborted: aborted.file, released: released.file };
    const handle = sup.spawn(tasks.script, code(linger, files), options);
    await until(() => aborted.lines().length > 0);
    // The first answer follows the news of the timeout, so the second call queues behind any early retry.
    for (const probe of [1, 2]) await sup.run(tasks.echo, probe);
    writeFileSync(released.file, '');
    await handle.result;
    t.strictSame(lines(), ['1 began', '1 ended', '2 began']);
  },
);

t.test('an attempt that its node cannot kill is abandoned, and not retried', { skip }, async (t) => {
  const { at } = await redis(t);
  await nodeProcess(t, at, '--concurrency', '1');
  const sup = await caller(t, at);
  const gate = scratch(t);
  const blocked = (_, __, file) => {
    const wait = `setInterval(() => (fs.existsSync(process.argv[1]) || !fs.existsSync(path.dirname(process.argv[1]))) && process.exit(), 20)`;
    process.getBuiltinModule('node:child_process').execFileSync(process.execPath, ['-e', wait, file]);
  };
  const options = { timeout: '1s', grace: 0, retry: { attempts: 2 } };
  const handle = sup.spawn(tasks.script, code(blocked, gate.file), options);
  t.match(await handle.outcome, { status: 'timeout', attempts: 1 });
  t.match(sup.health().abandoned, [{ id: handle.id }]);
  t.equal(await sup.run(tasks.echo, 'free'), 'free', 'it holds no place');
  writeFileSync(gate.file, '');
  await until(() => sup.health().abandoned.length === 0);
});

t.test('in serial mode the task runs here, and Redis is not contacted', { skip }, async (t) => {
  const server = await redis(t);
  const sup = await createSupervisor({ serial: true, pools: { far: redisPool(server.at) } });
  t.strictSame(await sup.run(tasks.where, undefined, { pool: 'far' }), { pid: process.pid, threadId: 0 });
  t.equal(sup.health().status, 'ok');
  await sup.stop();
  t.match(await server.call('info', 'stats'), /total_connections_received:1\r/);
});
