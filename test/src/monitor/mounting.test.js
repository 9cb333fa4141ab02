import express from 'express';
import Fastify from 'fastify';
import t from 'tap';
import { monitorHandler } from 'overtree/monitor';
import { BEARER, get, inline, openStream, serve, TOKEN } from '../../fixtures/monitor/support.js';
import { start } from '../../support/index.js';

const closing = ({ server, url }) => ({ url, close: () => new Promise((resolve) => server.close(resolve)) });

/** Each mounts the monitor under /internal/ops, in an app that answers "app" elsewhere. */
const HOSTS = {
  async 'node:http'(t, sup) {
    const monitor = monitorHandler(sup, { token: TOKEN, prefix: '/internal/ops/' });
    return closing(
      await serve(t, (request, response) => monitor(request, response, () => response.end('app'))),
    );
  },
  async Express(t, sup) {
    const internal = express.Router().use('/ops', monitorHandler(sup, { token: TOKEN }));
    const app = express().use('/internal', internal);
    return closing(
      await serve(
        t,
        app.use((_, response) => response.send('app')),
      ),
    );
  },
  async Fastify(t, sup) {
    const monitor = monitorHandler(sup, { token: TOKEN, prefix: '/internal/ops' });
    const app = Fastify().get('/*', async () => 'app');
    for (const path of ['/internal/ops', '/internal/ops/*'])
      app.get(path, (request, reply) => monitor(request.raw, reply.hijack().raw));
    t.teardown(() => app.close());
    return { url: await app.listen({ port: 0, host: '127.0.0.1' }), close: () => app.close() };
  },
};

for (const [name, mount] of Object.entries(HOSTS)) {
  t.test(`it mounts under a prefix in ${name}`, async (t) => {
    const sup = await start(t);
    const { url, close } = await mount(t, sup);
    const base = `${url}/internal/ops`;
    const bodies = {
      '': /<!doctype html>/,
      '/': /<!doctype html>/,
      '?from=menu': /<!doctype html>/,
      '/main.js': /^import /,
      '/health': /"status":"ok"/,
      '/health/': /"status":"ok"/,
      '/metrics': /^# HELP overtree_/,
      '/readyz': /^running\n$/,
    };
    for (const [path, body] of Object.entries(bodies))
      t.match(await get(base + path, { headers: BEARER }), { status: 200, body }, `"${path}"`);
    t.equal((await get(`${base}/health`)).status, 401);
    for (const path of ['/', '/health', '/internal/opshealth', '/internal/ops2/health'])
      t.equal((await get(url + path)).body, 'app', `${path} is the app's`);

    const stream = await openStream(t, `${base}/events`, { headers: BEARER });
    const { arrival } = stream.read();
    await sup.run(inline('ping'));
    t.has(await arrival('task.end'), { execution: { name: 'ping' } });
    await t.resolves(
      Promise.all([close(), stream.closed]),
      'an open stream does not keep the server from closing',
    );
  });
}

t.test('with no prefix given, the last segment decides', async (t) => {
  const { url } = await serve(t, monitorHandler(await start(t)));
  for (const mount of ['', '/a/b']) {
    t.match(await get(`${url}${mount}/`), { status: 200, body: /<!doctype html>/ });
    t.match(await get(`${url}${mount}/health`), { status: 200, body: /"status":"ok"/ });
    t.has(await get(`${url}${mount}/readyz/`), { status: 200, body: 'running\n' });
    t.equal((await get(`${url}${mount}/ready`)).status, 404, 'a misspelt probe does not pass');
  }
});

t.test('a prefix may have the name of a route', async (t) => {
  const { url } = await serve(t, express().use('/health', monitorHandler(await start(t))));
  t.match((await get(`${url}/health`)).body, /<!doctype html>/);
  t.match((await get(`${url}/health/health`)).body, /"status":"ok"/);
});

t.test('an answer that the host gave first stands', async (t) => {
  const monitor = monitorHandler(await start(t));
  const { url } = await serve(t, (request, response) => {
    monitor(request, response);
    response.end('too slow');
  });
  for (const path of ['/metrics', '/health']) t.equal((await get(url + path)).body, 'too slow');
});
