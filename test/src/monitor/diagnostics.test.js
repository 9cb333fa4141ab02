import express from 'express';
import Fastify from 'fastify';
import t from 'tap';
import { monitorHandler, serveMonitor } from 'overtree/monitor';
import { thread as counter } from '../../fixtures/actors.js';
import { begin, diagnosed } from '../../fixtures/monitor/diagnosed.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import { BEARER, get, monitored, openStream, serve, TOKEN } from '../../fixtures/monitor/support.js';
import { grind, linger, order } from '../../fixtures/monitor/suspects.js';
import { start, until, WORKERS } from '../../support/index.js';

const PATHS = ['/failures', '/workers/thread-1/stack', '/workers/thread-1/profile?seconds=0.01'];
const ask = (url, options) => get(url, { headers: BEARER, ...options });
const askJson = async (url) => JSON.parse((await ask(url)).body);

t.test('diagnostics are refused without a token', async (t) => {
  const sup = await start(t);
  const misuse = (message) => ({ code: 'ERR_INVALID_OPTION', message });
  await t.rejects(serveMonitor(sup, { port: 0, diagnostics: true }), misuse(/"diagnostics" needs "token"/));
  t.throws(() => monitorHandler(sup, { diagnostics: true }), misuse(/"diagnostics" needs "token"/));
  t.throws(() => monitorHandler(sup, { token: TOKEN, diagnostics: 'no' }), misuse(/must be true or false/));
  t.throws(() => monitorHandler({}, { token: TOKEN, diagnostics: true }), misuse(/Expected a supervisor/));
  t.doesNotThrow(() => monitorHandler(sup, { diagnostics: false }));
});

t.test('without the option the routes do not exist', async (t) => {
  const { sup, url } = await monitored(t, {}, { token: TOKEN });
  const mounted = monitorHandler(sup, { token: TOKEN });
  const app = await serve(t, (request, response) => mounted(request, response, () => response.end('app')));
  for (const path of PATHS) {
    t.match(await ask(url + path), { status: 404, body: /"diagnostics: true" and "token"/ }, path);
    t.equal((await ask(app.url + path)).body, 'app', path);
  }
});

t.test('the routes need the token, and only GET takes a profile', async (t) => {
  const { sup, url } = await diagnosed(t);
  const asked = [t.capture(sup, 'inspect', sup.inspect), t.capture(sup, 'profile', sup.profile)];
  for (const path of [...PATHS, '/workers/%/stack']) {
    t.equal((await get(url + path)).status, 401, path);
    t.equal((await ask(url + path, { method: 'POST' })).status, 405, path);
  }
  t.has(await ask(url + PATHS[2], { method: 'HEAD' }), { status: 405, headers: { allow: 'GET' } });
  t.strictSame(
    asked.flatMap((calls) => calls()),
    [],
  );
});

t.test('the health frame says whether there are diagnostics', async (t) => {
  const frame = async ({ url }) =>
    (await openStream(t, `${url}/events?types=health`, { headers: BEARER })).read().arrival('health');
  t.equal((await frame(await diagnosed(t))).diagnostics, true);
  t.notOk('diagnostics' in (await frame(await monitored(t, {}, { token: TOKEN }))));
});

for (const isolation of WORKERS) {
  t.test(`a ${isolation} that never yields gives its stack and a profile`, async (t) => {
    const { sup, url } = await diagnosed(t);
    const { handle, worker } = await begin(sup, grind, { page: 7n }, { isolation });
    t.teardown(() => handle.cancel());
    const stack = await until(async () => {
      const answer = await askJson(`${url}/workers/${worker}/stack`);
      return answer.stack?.includes('grindForever') && answer;
    });
    t.match(stack, { activity: 'computing', tasks: [{ id: handle.id, name: 'grind', runningMs: Number }] });
    t.type(stack.tasks[0].about, 'string');
    t.match(stack.tasks[0].about, /page.*7/);

    const profiles = t.capture(sup, 'profile', sup.profile);
    const { status, headers, body } = await ask(`${url}/workers/${worker}/profile?seconds=0.2`);
    t.equal(status, 200);
    t.match(headers['content-type'], /^application\/json/);
    t.match(
      headers['content-disposition'],
      new RegExp(`^attachment; filename="${worker}-\\d{8}T\\d{6}Z.cpuprofile"$`),
    );
    t.match(JSON.parse(body), { nodes: Array, samples: Array, timeDeltas: Array });
    t.match(body, 'suspects.js');
    t.strictSame(profiles.args(), [[worker, { duration: 200 }]]);
  });
}

t.test('what cannot be done has a status, a code and a reason', async (t) => {
  const { sup, url } = await diagnosed(t, { pools: { far: remotePool } });
  const { handle, worker } = await begin(sup, grind);
  const refused = (status, code, body) => ({
    status,
    body,
    headers: { 'content-type': /^text\/plain/, 'overtree-error': code },
  });
  const invalid = (body) => refused(400, 'ERR_INVALID_OPTION', body);
  for (const what of ['stack', 'profile']) {
    t.match(await ask(`${url}/workers/thread-99/${what}`), refused(404, 'ERR_WORKER_NOT_FOUND', /thread-99/));
    t.match(await ask(`${url}/workers/node-a/${what}`), invalid(/node-a/));
    t.match(await ask(`${url}/workers/%E0%A4/${what}`), invalid(/percent-encoded/));
  }
  const profile = `${url}/workers/${worker}/profile`;
  for (const seconds of ['', '0', '-1', '61', '5s', '1e1', 'NaN', '1&seconds=2'])
    t.match(await ask(`${profile}?seconds=${seconds}`), invalid(/"seconds" must be .* at most 60/), seconds);
  t.match(await ask(`${profile}?duration=1`), invalid(/Unknown parameter "duration"/));

  const both = [1, 2].map(() => ask(`${profile}?seconds=60`));
  t.match(await Promise.race(both), refused(409, 'ERR_LIMIT', worker));
  handle.cancel();
  const [, cutShort] = (await Promise.all(both)).sort((a, b) => a.status - b.status);
  t.match(cutShort, refused(503, 'ERR_NOT_INSPECTABLE', worker));
});

t.test('/failures has the stacks and the describe data that no other route has', async (t) => {
  const { sup, url } = await diagnosed(t);
  const { events, arrival } = (await openStream(t, `${url}/events`, { headers: BEARER })).read();
  const input = { kind: 'nails', customer: 'PRIVATE' };
  const { handle, worker } = await begin(sup, linger, input, { slowAfter: 1 });
  await arrival('task.slow');
  handle.send('go');
  await handle.outcome;
  for (let i = 0; i < 2; i++) await sup.spawn(order, input, { isolation: 'thread' }).outcome;
  // A worker that is short of CPU may give no stack in time.
  const retry = { attempts: 2, backoff: { initial: 1 } };
  const timedOut = await until(async () => {
    const options = { isolation: 'thread', timeout: '200ms', slowAfter: '100ms', grace: 0, retry };
    const outcome = await sup.spawn(grind, input, options).outcome;
    return outcome.error.message.includes('grindForever') && outcome;
  });
  const end = await until(() => events.find(({ outcome }) => outcome?.id === timedOut.id));

  const { failureGroups } = await askJson(`${url}/failures`);
  t.match(failureGroups[0], { name: 'grind', status: 'timeout', stack: /grindForever/, about: /PRIVATE/ });
  t.match(failureGroups.at(-1), { name: 'order', count: 2, stack: /checkStock/, about: /PRIVATE/ });

  t.match(await arrival('task.slow'), { attempt: 1, runningMs: Number, worker, pool: 'thread' });
  t.match(await arrival('task.retry'), { worker: /^thread-\d+$/, pool: 'thread' });
  t.match(await arrival('worker.exit'), { execution: { name: 'grind' }, detail: /\w/ });
  const place = { worker: timedOut.worker, pool: 'thread' };
  t.match(end.outcome, { ...place, error: { ...place, activity: 'computing', message: /timeout of 200ms/ } });
  const others = await Promise.all(['/health', '/metrics'].map((path) => ask(url + path)));
  for (const text of [JSON.stringify(events), ...others.map(({ body }) => body)])
    t.notMatch(text, /PRIVATE|grindForever|checkStock|suspects\.js|taskStack/);
});

/** Each serves `monitor` under /ops, in an app that answers "app" elsewhere. */
const HOSTS = {
  async 'node:http'(t, monitor) {
    return (await serve(t, (request, response) => monitor(request, response, () => response.end('app')))).url;
  },
  async Express(t, monitor) {
    const app = express().use('/ops', monitor);
    app.use((_, response) => response.send('app'));
    return (await serve(t, app)).url;
  },
  async Fastify(t, monitor) {
    const app = Fastify().get('/*', async () => 'app');
    app.get('/ops/*', (request, reply) => monitor(request.raw, reply.hijack().raw));
    t.teardown(() => app.close());
    return app.listen({ port: 0, host: '127.0.0.1' });
  },
};

t.test("a child's worker is reached wherever the monitor is mounted", async (t) => {
  const sup = await start(t, {
    children: [{ id: 'ingest', children: [{ id: 'é "50%"?', actor: counter }] }],
  });
  const { id } = sup.health().pools.find(({ name }) => name.startsWith('child:')).workers[0];
  const worker = `/ops/workers/${encodeURIComponent(id)}`;
  for (const [host, mount] of Object.entries(HOSTS)) {
    for (const prefix of ['/ops', undefined]) {
      await t.test(`in ${host}, ${prefix ? 'with' : 'without'} a prefix`, async (t) => {
        const url = await mount(t, monitorHandler(sup, { token: TOKEN, diagnostics: true, prefix }));
        for (const end of ['', '/']) {
          t.match(await askJson(`${url}${worker}/stack${end}`), { activity: String, tasks: Array });
          t.strictSame(await askJson(`${url}/ops/failures${end}`), { failureGroups: [] });
        }
        t.match(await ask(`${url}${worker}/profile?seconds=0.01`), {
          status: 200,
          headers: { 'content-disposition': /^attachment; filename="child-ingest-50-1-\w+\.cpuprofile"$/ },
        });
        t.equal((await get(`${url}${worker}/stack`)).status, 401);
        t.equal((await ask(`${url}/shop/stack`)).body, 'app');
        if (prefix) t.equal((await ask(`${url}${worker.replace('%2F', '/')}/stack`)).status, 200);
      });
    }
  }
});
