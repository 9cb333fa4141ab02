import { request } from 'node:http';
import { setImmediate as turn } from 'node:timers/promises';
import t from 'tap';
import { monitorHandler } from 'overtree/monitor';
import { exit } from '../../fixtures/tasks.js';
import {
  get,
  inline,
  metric,
  monitored,
  openStream,
  serve,
  service,
} from '../../fixtures/monitor/support.js';
import { start, until } from '../../support/index.js';

t.test('events arrive in order, each under its own name', async (t) => {
  const { sup, url } = await monitored(t);
  const stream = await openStream(t, `${url}/events`);
  t.match(stream.response.headers['content-type'], /^text\/event-stream/);
  const { events, arrival } = stream.read();
  const name = 'two\n\nevent: forged\nlines';
  const task = inline(name, (_, ctx) => {
    if (ctx.attempt === 1) throw new Error('first');
    ctx.emit('progress');
  });
  const { id } = sup.spawn(task, undefined, { retry: { attempts: 2, backoff: { initial: 1 } } });
  await arrival('task.end');
  const execution = { id, name, chain: [name], depth: 0 };
  const own = events.filter(({ type }) => type !== 'task.blocking');
  t.has(own, [
    { named: 'task.start', execution, attempt: 1, isolation: 'inline' },
    { named: 'task.retry', execution, error: { message: 'first' } },
    { named: 'task.start', execution, attempt: 2 },
    { named: 'task.event', execution, name: 'progress' },
    { named: 'task.end', execution, outcome: { id, status: 'ok', attempts: 2 } },
  ]);
  t.equal(own.length, 5);
});

t.test('workers and children are reported too', async (t) => {
  const { sup, url } = await monitored(t, {
    children: [{ id: 'sub', intensity: 0, children: [service('db')] }],
  });
  const { arrival } = (await openStream(t, `${url}/events`)).read();
  await sup.spawn(exit, 7, { isolation: 'thread' }).outcome;
  t.match(await arrival('worker.start'), { pool: 'thread', worker: { id: String } });
  t.has(await arrival('worker.exit'), { pool: 'thread', reason: 'exit', exitCode: 7 });
  sup.get('sub/db').exit(new Error('lost'));
  t.has(await arrival('child.exit'), { path: 'sub/db', reason: 'crashed', error: { message: 'lost' } });
  t.has(await arrival('supervisor.giveUp'), { path: 'sub', error: { code: 'ERR_RESTART_LIMIT' } });
  t.has(await arrival('child.start'), { path: 'sub/db' });
});

t.test('no route shows an input, a result, event data, metadata or the fields of an error', async (t) => {
  const { sup, url } = await monitored(t, { children: [service('db')] });
  const { events, arrival } = (await openStream(t, `${url}/events`)).read();
  const revealing = () => {
    const cause = Object.assign(new Error('inner', { cause: { password: 'SECRET cause' } }), {
      code: { a: 'SECRET' },
    });
    const fields = {
      code: 'E_OUTER',
      body: 'SECRET field',
      pool: 'SECRET pool',
      stack: 'SECRET stack',
      toJSON: () => 'SECRET json',
    };
    return Object.assign(new TypeError('outer', { cause }), fields);
  };
  const task = inline('leaky', (input, ctx) => {
    ctx.emit('progress', 'SECRET data');
    if (input.fail) throw revealing();
    return 'SECRET result';
  });
  const options = {
    metadata: { tenant: 'SECRET metadata' },
    retry: { attempts: 2, backoff: { initial: 1 } },
  };
  for (const fail of [false, true]) await sup.spawn(task, { fail, key: 'SECRET input' }, options).outcome;
  const waiting = sup.spawn(
    inline('waiting', (_, ctx) => ctx.receive()),
    'SECRET input',
    options,
  );
  sup.get('db').exit(revealing());
  await arrival('child.start');

  t.strictSame(events.findLast(({ type }) => type === 'task.end').outcome.error, {
    name: 'TypeError',
    message: 'outer',
    code: 'E_OUTER',
    cause: { name: 'Error', message: 'inner' },
  });
  t.notMatch(JSON.stringify(events), /SECRET/);
  for (const path of ['/health', '/metrics']) {
    const { body } = await get(url + path);
    t.match(body, /leaky/);
    t.notMatch(body, /SECRET/, path);
  }
  waiting.cancel();
});

t.test('a long message is cut, and a chain of causes that loops ends', async (t) => {
  const { sup, url } = await monitored(t);
  const { arrival } = (await openStream(t, `${url}/events?types=task.end`)).read();
  const error = new Error('x'.repeat(100_000));
  sup.spawn(inline('loop', () => Promise.reject(Object.assign(error, { cause: error }))));
  const sent = (await arrival('task.end')).outcome.error;
  t.equal(sent.message.length, 500);
  t.strictSame(Object.keys(sent.cause.cause.cause), ['name', 'message']);
});

t.test('a client is subscribed only to its types, and only while it is connected', async (t) => {
  const sup = await start(t);
  const { url } = await serve(t, monitorHandler(sup));
  const listening = new Set();
  const { on } = sup;
  sup.on = (type, listener) => {
    const off = on(type, listener);
    listening.add(type);
    return () => (listening.delete(type), off());
  };
  const stream = await openStream(t, `${url}/events?types=health,child.exit&types=worker.exit`);
  const { events } = stream.read();
  t.strictSame([...listening].sort(), ['child.exit', 'worker.exit']);
  await sup.run(inline('ping'));
  await until(() => events.some(({ health }) => health.tasks.ok === 1));
  t.ok(events.length > 1 && events.every(({ type }) => type === 'health'), 'snapshots keep coming');
  stream.response.destroy();
  await until(() => listening.size === 0);

  t.match(await get(`${url}/events?types=task.ended`), { status: 400, body: /Did you mean "task.end"/ });
});

t.test('a stream works on a supervisor that does not know one of its types', async (t) => {
  const { sup, url } = await monitored(t);
  const { on } = sup;
  sup.on = (type, listener) => on(type === 'task.slow' ? 'task.unheard-of' : type, listener);
  const { arrival } = (await openStream(t, `${url}/events`)).read();
  await sup.run(inline('ping'));
  t.has(await arrival('task.end'), { execution: { name: 'ping' } });
});

t.test('a slow client loses events and is told how many; a quick one loses none', async (t) => {
  const { sup, url } = await monitored(t);
  const slow = await openStream(t, `${url}/events?types=task.event`);
  const quick = (await openStream(t, `${url}/events?types=task.event`)).read();
  const shout = inline('shout', (name, ctx) => ctx.emit(name));
  let emitted = 0;
  while ((await metric(url, 'events_dropped_total')) < 10) {
    for (let i = 0; i < 5; i++, emitted++) await sup.run(shout, 'x'.repeat(100_000));
    while (quick.events.length < emitted) await turn();
  }
  const dropped = await metric(url, 'events_dropped_total');

  const { events, arrival } = slow.read();
  t.equal((await arrival('dropped')).count, dropped);
  t.equal(events.length - 1 + dropped, emitted, 'each was either sent or counted');
  await sup.run(shout, 'again');
  await until(() => [events, quick.events].every((list) => list.at(-1).name === 'again'));
  t.equal(quick.events.length, emitted + 1);
});

t.test('streams are limited to 64, and one that closes makes room', async (t) => {
  const { url } = await monitored(t);
  const streams = await Promise.all(Array.from({ length: 64 }, () => openStream(t, `${url}/events`)));
  t.match(await get(`${url}/events`), { status: 503, body: /64 event streams/ });
  streams[0].response.destroy();
  await until(async () => (await metric(url, 'event_clients')) === 63);
  t.equal((await openStream(t, `${url}/events`)).response.statusCode, 200);
});

t.test("a client that left during the host's middleware takes no place", async (t) => {
  const monitor = monitorHandler(await start(t));
  let handled = false;
  const { url } = await serve(t, (incoming, response) => {
    if (incoming.url !== '/events') return monitor(incoming, response);
    response.on('close', () => turn().then(() => (monitor(incoming, response), (handled = true))));
    client.destroy();
  });
  const client = request(`${url}/events`).on('error', () => {});
  client.end();
  await until(() => handled);
  t.equal(await metric(url, 'event_clients'), 0);
});
