import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { remoteAgent, serveAgent } from 'overtree/a2a';
import { parrot } from '../../fixtures/a2a/agents.js';
import {
  CARD_PATH,
  cardFor,
  deafServer,
  greets,
  httpServer,
  sdkServer,
  toils,
} from '../../fixtures/a2a/sdk-server.js';
import { failure, memoryLogger, seen, start, until } from '../../support/index.js';

const TOKEN = 'hunter2-"and/more"';
const remote = ({ url }, options) => remoteAgent({ name: 'far', description: 'Far away', url, ...options });
const call = async (t, server, options) => (await start(t)).run(remote(server, options), { query: 'go' });
const redirect = (status, location) => (_, response) => response.writeHead(status, { location }).end();
const SSE = { 'content-type': 'text/event-stream' };

/** A server with a good card, which gives any other request to `listener`. */
async function carded(t, listener, { endpoint, ...options } = {}) {
  const server = await httpServer(t, (request, response) => {
    if (request.url !== CARD_PATH) return listener(request, response);
    response.end(JSON.stringify(cardFor(endpoint ?? `${server.url}/a2a`, options)));
  });
  return server;
}

t.test('the token goes with every request, and a wrong or missing one is said to be so', async (t) => {
  const foreign = await sdkServer(t, greets, { streaming: false });
  await call(t, foreign, { token: TOKEN });
  t.strictSame(
    [...new Set(foreign.requests.map(({ headers }) => headers.authorization))],
    [`Bearer ${TOKEN}`],
  );
  const ours = await serveAgent(await start(t), parrot, { port: 0, token: TOKEN });
  await t.rejects(call(t, ours), { reason: 'unauthorized', message: /HTTP 401\. Set "token"/ });
  await t.rejects(call(t, ours, { token: 'wrong' }), { reason: 'unauthorized', message: /Check "token"/ });
});

for (const [what, lure] of [
  ['its card', (t, { url }) => carded(t, undefined, { endpoint: `${url}/a2a` })],
  ['a redirect of the card', (t, { url }) => httpServer(t, redirect(302, url + CARD_PATH))],
  ['a redirect of the message', (t, { url }) => carded(t, redirect(307, `${url}/a2a`))],
]) {
  t.test(`the token does not go to another origin that ${what} names, unless that is trusted`, async (t) => {
    const other = await sdkServer(t, greets);
    const server = await lure(t, other);
    const error = await failure(call(t, server, { token: TOKEN }));
    t.match(error, { code: 'ERR_REMOTE_AGENT', reason: 'untrusted_origin', message: other.url });
    t.equal(other.requests.length, 0);
    t.equal((await call(t, server)).text, 'Hello, go', 'with no token there is nothing to keep from it');
    t.equal((await call(t, server, { token: TOKEN, trustedOrigins: [`${other.url}/`] })).text, 'Hello, go');
    t.equal(other.requests.at(-1).headers.authorization, `Bearer ${TOKEN}`);
  });
}

t.test('a redirect within the origin is followed, but not for ever', async (t) => {
  const before = [
    (request, response, go) => (request.path.startsWith('/old') ? response.redirect(301, CARD_PATH) : go()),
  ];
  const { url } = await sdkServer(t, greets, { before });
  t.equal((await call(t, { url: `${url}/old` }, { token: TOKEN })).text, 'Hello, go');
  await t.rejects(call(t, await httpServer(t, redirect(308, '/'))), {
    reason: 'protocol',
    message: /more than 5 times/,
  });
});

t.test('a server that repeats the token gets it into no error, event or log line', async (t) => {
  const rpcError = (message) => JSON.stringify({ jsonrpc: '2.0', id: 1, error: { code: -32603, message } });
  const printed = t.capture(console, 'error');
  const servers = await Promise.all([
    carded(t, ({ headers }, response) => response.writeHead(401).end(JSON.stringify(headers))),
    carded(t, (_, response) => response.writeHead(500).end(`${'x'.repeat(485)}${TOKEN}`)),
    carded(t, (_, response) => response.end(rpcError(TOKEN))),
    carded(t, (_, response) => response.end(TOKEN), { streaming: false }),
    carded(t, (_, response) => response.writeHead(200, SSE).end(`data: ${rpcError(TOKEN)}\n\n`)),
    carded(t, (_, response) => response.writeHead(200, SSE).end(`data: ${'x'.repeat(92)}${TOKEN}\n\n`)),
    carded(t, (_, response) => response.writeHead(200, SSE).end(`data: ${TOKEN}\n\n`), {
      binding: 'HTTP+JSON',
    }),
    carded(t, redirect(307, `ftp:${encodeURIComponent(TOKEN)}`)),
    sdkServer(t, (task) => (task.begin(), task.become('FAILED', `Bad token ${TOKEN}`))),
  ]);
  const logger = memoryLogger();
  const sup = await start(t, { logger });
  const events = [];
  sup.on('*', (event) => events.push(event));
  for (const server of servers) {
    const far = remote(server, { token: TOKEN });
    const error = await failure(sup.run(far, { query: 'go' }));
    t.equal(error.code, 'ERR_REMOTE_AGENT');
    t.notMatch(inspect([error, far], { depth: Infinity, showHidden: true }), /hunter/);
  }
  t.notMatch(inspect([events, logger.lines, sup.health(), printed()], { depth: Infinity }), /hunter/);
});

t.test('what is not an A2A agent gives an error that says so', async (t) => {
  const gone = await httpServer(t, (request) => request.socket.destroy());
  const says =
    (body, status = 200, headers = {}) =>
    (_, response) =>
      response.writeHead(status, headers).end(body);
  const empty = JSON.stringify({ jsonrpc: '2.0', id: 1, result: { task: {} } });
  for (const [server, reason, message] of [
    [gone, 'unreachable', /could not be reached, or dropped the connection/],
    [await httpServer(t, says('Busy', 503)), 'unreachable', /HTTP 503.*Busy/],
    [await httpServer(t, says('', 404)), 'protocol', /HTTP 404.*agent-card\.json/],
    [await httpServer(t, says('<html>')), 'protocol', /not JSON/],
    [await httpServer(t, says(gzipSync('{}'), 200, { 'content-encoding': 'gzip' })), 'protocol', /not JSON/],
    [await httpServer(t, says('null')), 'protocol', /card/],
    [await httpServer(t, says('{}')), 'protocol', /card/],
    [await carded(t, undefined, { binding: 'GRPC' }), 'protocol', /card/],
    [await carded(t, undefined, { endpoint: '/a2a' }), 'protocol', /no HTTP URL/],
    [await carded(t, says('', 200, SSE)), 'protocol', /neither a task nor a message/],
    [await carded(t, says(empty), { streaming: false }), 'protocol', /neither a task nor a message/],
  ]) {
    await t.rejects(call(t, server), { code: 'ERR_REMOTE_AGENT', reason, message });
  }
});

t.test('a connection or a response that stays silent is given up on', async (t) => {
  const stalled = (_, response) => response.writeHead(200, SSE).flushHeaders();
  const idle = { reason: 'idle', message: /Raise "idleTimeout"/ };
  const deaf = await deafServer(t);
  await Promise.all([
    t.rejects(call(t, await httpServer(t, () => {}), { idleTimeout: 50 }), idle),
    t.rejects(call(t, await carded(t, stalled), { idleTimeout: 50 }), idle),
    t.rejects(call(t, deaf, { connectTimeout: 50 }), {
      reason: 'unreachable',
      message: /"connectTimeout" of 50ms/,
    }),
  ]);
});

t.test('a response over the limit is an error, and its task is cancelled', async (t) => {
  const options = { maxResponseBytes: 20_000 };
  const huge = await httpServer(t, (_, response) => response.end(' '.repeat(30_000)));
  await t.rejects(call(t, huge, options), { reason: 'too_large', message: /Raise "maxResponseBytes"/ });

  const server = await sdkServer(t, toils);
  const handle = (await start(t)).spawn(remote(server, options), { query: 'go' });
  await seen(handle, 'agent.text');
  for (let i = 0; i < 30; i++) server.tasks[0].artifact('a', { text: 'x'.repeat(1000) }, true);
  await t.rejects(handle.result, { reason: 'too_large', taskId: server.tasks[0].id });
  t.ok(server.tasks[0].cancelled);
});

t.test('a stream that breaks gives way to polling, which rides out a few failures', async (t) => {
  let refusals = 2;
  const before = [
    ({ body }, response, go) =>
      body?.method === 'GetTask' && refusals-- > 0 ? response.sendStatus(503) : go(),
  ];
  const server = await sdkServer(t, toils, { before });
  const handle = (await start(t)).spawn(remote(server), { query: 'go' });
  await seen(handle, 'agent.text');
  server.requests.at(-1).socket.destroy();
  await until(() => refusals < 0);
  server.tasks[0].artifact('a', { text: ' Done.' }, true);
  server.tasks[0].become('COMPLETED');
  t.equal((await handle.result).text, 'Working. Done.');
  t.equal(server.tasks.length, 1, 'the message is not sent again');
});

t.test('a task that works in silence for longer than "idleTimeout" is polled, not given up on', async (t) => {
  const server = await sdkServer(t, toils);
  const handle = (await start(t)).spawn(remote(server, { idleTimeout: '2s' }), { query: 'go' });
  await until(() => server.methods().includes('GetTask'));
  server.tasks[0].become('COMPLETED');
  t.equal((await handle.result).text, 'Working.');
});

t.test('a server that stops answering mid-task fails the call', async (t) => {
  const before = [
    ({ body, socket }, _, go) => (/^(Get|Cancel)Task$/.test(body?.method) ? socket.destroy() : go()),
  ];
  const server = await sdkServer(t, toils, { before, streaming: false });
  const logger = memoryLogger();
  const error = await failure((await start(t, { logger })).run(remote(server), { query: 'go' }));
  t.hasStrict(error, { reason: 'unreachable', taskId: server.tasks[0].id });
  t.ok(logger.lines.some(({ message }) => /could not be cancelled/.test(message)));
});
