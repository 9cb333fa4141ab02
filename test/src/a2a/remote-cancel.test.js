import t from 'tap';
import { remoteAgent, serveAgent } from 'overtree/a2a';
import { puppet } from '../../fixtures/a2a/agents.js';
import { far, reckless } from '../../fixtures/a2a/remotes.js';
import { CARD_PATH, deafServer, greets, sdkServer, toils } from '../../fixtures/a2a/sdk-server.js';
import { memoryLogger, next, on, seen, start, until, WORKERS } from '../../support/index.js';

const remote = ({ url }, options) =>
  remoteAgent({ name: 'far', description: 'Far away', url, cancelTimeout: '1m', ...options });
const warnings = ({ lines }) =>
  lines.filter(({ level, message }) => level === 'warn' && !/blocked/.test(message));
const startOn = (t, place, { url }) => start(t, on(place, { env: { ...process.env, A2A_URL: url } }));

/** Middleware that holds the matching requests in `held`, each a function that lets one through. */
function holding(matches) {
  const held = [];
  return { held, before: [(request, _, go) => (matches(request) ? held.push(go) : go())] };
}

const isSend = ({ body }) => body?.method?.startsWith('Send');

t.test('a timeout cancels the remote task', async (t) => {
  const server = await sdkServer(t, toils);
  const sup = await start(t);
  // On a busy machine a short timeout may pass before the message is sent.
  for (let timeout = 100; server.tasks.length === 0; timeout *= 2)
    t.equal((await sup.spawn(remote(server), { query: 'go' }, { timeout }).outcome).status, 'timeout');
  await sup.stop();
  t.ok(server.tasks.every(({ cancelled }) => cancelled));
});

t.test('a supervisor that stops without waiting cancels the remote task all the same', async (t) => {
  const server = await sdkServer(t, toils);
  const sup = await start(t);
  await seen(sup.spawn(remote(server), { query: 'go' }), 'agent.text');
  await sup.stop({ timeout: 0 });
  t.ok(await until(() => server.tasks[0].cancelled));
});

for (const streaming of [true, false]) {
  t.test(
    `a cancel that comes before the id is passed on once the id is known (${streaming ? 'streaming' : 'polling'})`,
    async (t) => {
      const { held, before } = holding(isSend);
      const server = await sdkServer(t, toils, { streaming, before });
      const logger = memoryLogger();
      const sup = await start(t, { logger });
      const handle = sup.spawn(remote(server), { query: 'go' });
      const release = await until(() => held[0]);
      handle.cancel();
      t.equal((await handle.outcome).status, 'cancelled', 'the caller does not wait for it');
      release();
      await sup.stop();
      t.ok(server.tasks[0].cancelled);
      t.strictSame(warnings(logger), []);
    },
  );
}

t.test('a cancel that comes while the card is read sends no message', async (t) => {
  const { held, before } = holding(({ path }) => path === CARD_PATH);
  const server = await sdkServer(t, toils, { before });
  const sup = await start(t);
  const handle = sup.spawn(remote(server), { query: 'go' });
  await until(() => held[0]);
  handle.cancel();
  await sup.stop();
  await until(() => server.requests[0].socket.destroyed);
  t.equal(server.requests.length, 1);
});

t.test('a cancel that comes while it connects closes the socket', async (t) => {
  const server = await deafServer(t);
  const handle = (await start(t)).spawn(remote(server, { connectTimeout: Infinity }), { query: 'go' });
  const socket = await until(() => server.sockets[0]);
  handle.cancel();
  t.ok(await until(() => socket.destroyed));
});

for (const place of WORKERS) {
  t.test(`it answers, streams and cancels from a ${place}, which is not killed for it`, async (t) => {
    const server = await sdkServer(t, (task) => (task.query === 'toil' ? toils(task) : greets(task)));
    const sup = await startOn(t, place, server);
    const exits = [];
    sup.on('worker.exit', (event) => exits.push(event));
    const handle = sup.spawn(far, { query: 'toil' }, { grace: '1m' });
    t.hasStrict((await seen(handle, 'agent.text')).data, { run: handle.id, delta: 'Working.' });
    handle.cancel();
    await server.tasks[0].stopped;
    t.hasStrict(await sup.spawn(far, { query: 'you' }).outcome, {
      isolation: place,
      value: { text: 'Hello, you' },
    });
    t.strictSame(exits, []);
    t.equal(server.requests.at(-1).headers.authorization, 'Bearer worker-secret');
  });

  t.test(`the remote task is cancelled though the ${place} is killed before the id is known`, async (t) => {
    const { held, before } = holding(isSend);
    const server = await sdkServer(t, toils, { before });
    const sup = await startOn(t, place, server);
    const handle = sup.spawn(reckless, undefined);
    const release = await until(() => held[0]);
    handle.send('spin');
    await seen(handle, 'spinning');
    const exit = next(sup, 'worker.exit');
    handle.cancel();
    t.equal((await exit).reason, 'killed');
    release();
    await sup.stop();
    t.ok(server.tasks[0].cancelled);
  });

  t.test(`the remote task is cancelled when the ${place} crashes`, async (t) => {
    const server = await sdkServer(t, toils);
    const sup = await startOn(t, place, server);
    const handle = sup.spawn(reckless, undefined);
    await seen(handle, 'agent.text');
    handle.send('exit');
    t.equal((await handle.outcome).status, 'crashed');
    await sup.stop();
    t.ok(server.tasks[0].cancelled);
  });
}

t.test('a retry is sent only after the task of the attempt before has been cancelled', async (t) => {
  const script = (task) =>
    server.tasks.length === 1 ? (task.begin(), task.become('INPUT_REQUIRED')) : greets(task);
  const server = await sdkServer(t, script);
  await (
    await start(t)
  ).run(remote(server), { query: 'go' }, { retry: { attempts: 2, backoff: { initial: 0 } } });
  t.strictSame(server.methods(), ['SendStreamingMessage', 'CancelTask', 'SendStreamingMessage']);
});

for (const [what, matches] of [
  ['never gives the id', isSend],
  ['never answers the cancel', ({ body }) => body?.method === 'CancelTask'],
]) {
  t.test(`a server that ${what} is left after "cancelTimeout", with a warning`, async (t) => {
    const { held, before } = holding(matches);
    const server = await sdkServer(t, toils, { before });
    const logger = memoryLogger();
    const sup = await start(t, { logger });
    const handle = sup.spawn(remote(server, { cancelTimeout: 50 }), { query: 'go' });
    await until(() => held[0] ?? server.tasks[0]);
    handle.cancel();
    await sup.stop();
    t.match(warnings(logger)[0], {
      message: /may still be running/,
      err: { message: /"cancelTimeout" of 50ms/ },
    });
    t.ok(await until(() => server.requests.every(({ socket }) => socket.destroyed)));
  });
}

t.test('a cancel passes through a server that is itself a client', async (t) => {
  const { agent, runs } = puppet();
  const [near, middle, distant] = [await start(t), await start(t), await start(t)];
  const relay = await serveAgent(middle, remote(await serveAgent(distant, agent, { port: 0 })), { port: 0 });
  const handle = near.spawn(remote(relay), { query: 'go', session: 's1' });
  (await until(() => runs[0])).say('From afar');
  t.equal(runs[0].input.session, 's1');
  t.equal((await seen(handle, 'agent.text')).data.delta, 'From afar');
  const end = next(distant, 'task.end');
  handle.cancel();
  t.equal((await end).outcome.status, 'cancelled');
});

for (const binding of ['JSONRPC', 'HTTP+JSON']) {
  t.test(`${binding}: a task that ended before the cancel came is no cause for a warning`, async (t) => {
    const { held, before } = holding(
      ({ url, body }) => url.includes('/tasks/') || /Task$/.test(body?.method),
    );
    const server = await sdkServer(t, toils, { binding, streaming: false, before });
    const logger = memoryLogger();
    const sup = await start(t, { logger });
    const handle = sup.spawn(remote(server), { query: 'go' });
    await until(() => held[0]);
    server.tasks[0].become('COMPLETED');
    handle.cancel();
    const release = await until(() => held[1]);
    held.push = (go) => go();
    release();
    await sup.stop();
    t.strictSame(warnings(logger), []);
  });
}
