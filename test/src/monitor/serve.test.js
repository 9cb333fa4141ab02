import { Server } from 'node:http';
import t from 'tap';
import { createSupervisor } from 'overtree';
import * as exported from 'overtree/monitor';
import { isLoopback } from '#dist/src/shared/http-guard.js';
import { spin, gate } from '../../fixtures/tasks.js';
import {
  BEARER,
  degrade,
  get,
  monitored,
  openStream,
  service,
  slowToReturn,
  TOKEN,
} from '../../fixtures/monitor/support.js';
import { failure, node, on, seen, start } from '../../support/index.js';

const { monitorHandler, serveMonitor } = exported;
const PRIVATE = ['/health', '/metrics', '/events'];
const statuses = (url, paths, options) =>
  Promise.all(paths.map(async (path) => (await get(url + path, { method: 'HEAD', ...options })).status));

t.test('the subpath exports two functions', async (t) => {
  t.strictSame(Object.keys(exported), ['monitorHandler', 'serveMonitor']);
});

t.test('/health is the snapshot, and answers while the only worker spins', async (t) => {
  const { sup, url } = await monitored(t, { name: 'shop', ...on('thread') });
  const handle = sup.spawn(spin);
  await seen(handle, 'spinning');
  const { status, headers, body } = await get(`${url}/health?fresh=1`);
  t.equal(status, 200);
  t.match(headers, { 'content-type': /^application\/json/, 'cache-control': /no-store/ });
  const health = JSON.parse(body);
  t.strictSame(Object.keys(health), Object.keys(sup.health()));
  t.has(health, { name: 'shop', status: 'ok', pools: [{ workers: [{ tasks: [{ id: handle.id }] }] }] });
  handle.cancel();
});

t.test('the probes build no snapshot', async (t) => {
  const { sup, url } = await monitored(t);
  const snapshots = t.capture(sup, 'health', sup.health);
  t.strictSame(await statuses(url, ['/livez', '/readyz']), [200, 200]);
  t.equal(snapshots().length, 0);
  await statuses(url, ['/health']);
  t.equal(snapshots().length, 1);
});

t.test('the probes follow the supervisor, and the monitor outlives it', async (t) => {
  const { sup, url } = await monitored(t, { children: [slowToReturn('db')] });
  const answers = () => statuses(url, ['/livez', '/readyz', '/health']);
  t.strictSame(await answers(), [200, 200, 200], 'ok');
  await degrade(sup, 'db', 'lost');
  t.strictSame(await answers(), [200, 200, 200], 'degraded still serves');

  const handle = sup.spawn(gate);
  await seen(handle, 'waiting');
  const stopped = sup.stop({ timeout: Infinity });
  t.strictSame(await answers(), [200, 503, 503], 'stopping');
  handle.send('go');
  await stopped;
  t.strictSame(await answers(), [503, 503, 503], 'stopped');
  t.has(JSON.parse((await get(`${url}/health`)).body), { status: 'down', state: 'stopped' });
});

t.test('a root that gave up is not live, and the probe does not say why', async (t) => {
  const sup = await createSupervisor({ logger: false, intensity: 0, children: [service('db')] });
  const { url, close } = await serveMonitor(sup, { port: 0, token: TOKEN });
  t.teardown(close);
  sup.get('db').exit(new Error('private detail'));
  await t.rejects(sup.done, { code: 'ERR_RESTART_LIMIT', child: 'db', cause: { message: 'private detail' } });
  t.has(await get(`${url}/livez`), { status: 503, body: 'stopped\n' });
});

t.test('it is read-only, and knows only its own paths', async (t) => {
  const { url } = await monitored(t);
  for (const method of ['POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'])
    t.has(await get(`${url}/health`, { method }), { status: 405, headers: { allow: 'GET, HEAD' } }, method);
  for (const path of [
    '/ready',
    '/x/health',
    '/x/',
    '/../index.js',
    '/%2e%2e/index.js',
    '/handler.js',
    '/%',
    '//',
  ])
    t.equal((await get(url, { path })).status, 404, path);
  t.has(await get(`${url}/health`, { method: 'HEAD' }), { status: 200, body: '' });
});

t.test('a token guards the data, and not the probes or the empty page', async (t) => {
  const { url } = await monitored(t, { name: 'shop' }, { token: TOKEN });
  t.strictSame(await statuses(url, PRIVATE, { headers: BEARER }), [200, 200, 200]);
  t.strictSame(
    await statuses(url, PRIVATE, { headers: { authorization: `bearer ${TOKEN}` } }),
    [200, 200, 200],
  );
  for (const authorization of [
    '',
    'Bearer',
    `Bearer ${TOKEN}x`,
    `Bearer ${TOKEN.slice(1)}`,
    `Basic ${TOKEN}`,
    TOKEN,
  ])
    t.strictSame(
      await statuses(url, PRIVATE, { headers: { authorization } }),
      [401, 401, 401],
      `"${authorization}"`,
    );
  t.match(await get(`${url}/health/?token=${encodeURIComponent(TOKEN)}`), {
    status: 401,
    headers: { 'www-authenticate': /^Bearer/ },
  });
  t.strictSame(await statuses(url, ['/livez', '/readyz', '/']), [200, 200, 200]);
  t.notMatch((await get(url)).body, 'shop');
  t.strictSame(await statuses(url, ['/health'], { headers: { ...BEARER, host: 'ops.example' } }), [200]);
});

t.test("without a token it does not answer in another site's name", async (t) => {
  const { url, port } = await monitored(t);
  for (const host of [`localhost:${port}`, `[::1]:${port}`, '127.0.0.1:8080'])
    t.strictSame(await statuses(url, PRIVATE, { headers: { host } }), [200, 200, 200], host);
  for (const headers of [
    { host: `rebound.example:${port}` },
    { host: '127.0.0.1.example' },
    { host: 'not a host' },
    { origin: 'https://site.example' },
    { origin: 'null' },
  ])
    t.strictSame(await statuses(url, PRIVATE, { headers }), [403, 403, 403], JSON.stringify(headers));
  t.strictSame(await statuses(url, ['/readyz'], { headers: { host: 'pod.example' } }), [200]);
});

t.test('an address that is not loopback needs a token', async (t) => {
  const sup = await start(t);
  // Should the check ever fail, nothing is bound.
  const asked = t.capture(Server.prototype, 'listen', () => {
    throw new Error('would listen');
  });
  for (const host of ['0.0.0.0', '::', '192.0.2.1', 'localhost.example', '0']) {
    const error = await failure(serveMonitor(sup, { port: 0, host }));
    t.match(error, { code: 'ERR_INVALID_OPTION', message: `"${host}" without a token` });
  }
  t.strictSame(asked.args(), []);
  await t.rejects(serveMonitor(sup, { port: 0, host: '0.0.0.0', token: TOKEN }), /would listen/);
  await t.rejects(serveMonitor(sup, { port: 0 }), /would listen/);
  t.strictSame(asked.args(), [
    [0, '0.0.0.0'],
    [0, '127.0.0.1'],
  ]);
  t.ok(['localhost', '127.8.9.10', '::1', '::ffff:127.0.0.1'].every(isLoopback));
});

t.test('bad options are refused, and a bad token is not repeated', async (t) => {
  const { sup, port } = await monitored(t);
  const misuse = (message) => ({ code: 'ERR_INVALID_OPTION', message });
  await t.rejects(serveMonitor(sup), misuse(/"port" must be a whole number/));
  await t.rejects(serveMonitor(sup, { port: '80' }), misuse(/"port" must be a whole number/));
  await t.rejects(serveMonitor(sup, { port: 0, host: '' }), misuse(/"host" must be/));
  await t.rejects(serveMonitor(sup, { port: 0, tokn: 'x' }), misuse(/Did you mean "token"/));
  await t.rejects(serveMonitor(sup, { port: 0, token: '' }), misuse(/"token" must be/));
  await t.rejects(serveMonitor(Promise.resolve(sup), { port: 0 }), misuse(/Expected a supervisor/));
  await t.rejects(serveMonitor(sup, { port }), { code: 'EADDRINUSE' });
  t.notMatch((await failure(serveMonitor(sup, { port: 0, token: 'hunter2\n' }))).message, 'hunter2');
  t.throws(() => monitorHandler(sup, { prefix: 'ops' }), misuse(/starts with a slash/));
});

t.test('close() ends open streams, frees the port and may be called again', async (t) => {
  const { sup, url, port, close } = await monitored(t);
  const stream = await openStream(t, `${url}/events`);
  stream.read();
  await Promise.all([close(), close(), stream.closed]);
  const again = await serveMonitor(sup, { port });
  t.equal(again.url, url);
  await again[Symbol.asyncDispose]();
  await t.rejects(get(url), { code: 'ECONNREFUSED' });
});

t.test('only /metrics needs prom-client, and a closed monitor lets the process end', async (t) => {
  const { code, stdout } = await node(['test/fixtures/monitor/without-peer.js']);
  t.equal(code, 0);
  t.match(JSON.parse(stdout), {
    '/': 200,
    '/health': 200,
    '/readyz': 200,
    '/events': 200,
    '/metrics': [501, /npm install prom-client/],
  });
});
