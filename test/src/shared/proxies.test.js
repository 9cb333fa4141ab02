import { execFileSync } from 'node:child_process';
import dns from 'node:dns';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { remoteAgent } from 'overtree/a2a';
import { anthropic, defineAgent, mcpTools, openaiCompatible } from 'overtree/agents';
import { serveMonitor } from 'overtree/monitor';
import t from 'tap';
import * as undici from 'undici';
import { KEY, worker } from '../../fixtures/agents/agents.js';
import { call, CUT, modelServer, rawServer, replies, RESET, STALL } from '../../fixtures/agents/server.js';
import { gaveUp, givesUp } from '../../fixtures/proxies/gives-up.js';
import { a2aServer, mcpServer, mcpUser, modelUrl, proxyServer } from '../../fixtures/proxies/servers.js';
import { failure, node, on, program, start, tempDir, until, WORKERS } from '../../support/index.js';

const { Agent, interceptors, MockAgent, ProxyAgent } = undici;
const PASSWORD = 'opensesame';

// A host that is not loopback by its name, and still never leaves this machine.
const { lookup } = dns;
dns.lookup = (host, ...rest) => lookup(host.endsWith('.test') ? '127.0.0.1' : host, ...rest);
const elsewhere = (url) => url.replace('127.0.0.1', 'server.test');
const hostOf = (url) => new URL(url).host;

for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];

function setEnv(t, variables) {
  Object.assign(process.env, variables);
  t.teardown(() => Object.keys(variables).forEach((name) => delete process.env[name]));
}

function setGlobal(t, dispatcher) {
  undici.setGlobalDispatcher(dispatcher);
  t.teardown(() => undici.setGlobalDispatcher(new Agent()));
}

const asking = (provider) => (baseURL, options) =>
  defineAgent({
    name: 'asker',
    maxRetries: 0,
    model: provider({ baseURL, apiKey: KEY, model: 'm', ...options }),
  });

/** For each kind of client, a server and a task that calls it. */
const CLIENTS = {
  'openaiCompatible()': [(t) => modelUrl(t, 'openai'), asking(openaiCompatible)],
  'anthropic()': [(t) => modelUrl(t, 'anthropic'), asking(anthropic)],
  'mcpTools()': [
    mcpServer,
    (url, { connectTimeout, ...options } = {}) => mcpUser({ url, startTimeout: connectTimeout, ...options }),
  ],
  'remoteAgent()': [
    a2aServer,
    (url, options) => remoteAgent({ name: 'far', description: 'Far', url, ...options }),
  ],
};
const askModel = CLIENTS['openaiCompatible()'][1];
const askRemote = CLIENTS['remoteAgent()'][1];
const run = async (t, task) => (await (await start(t)).run(task, { query: 'hello' })).text;

for (const [name, [serve, define]] of Object.entries(CLIENTS)) {
  t.test(`${name} takes the option, then the global dispatcher, then the environment`, async (t) => {
    const url = await serve(t);
    const proxies = await Promise.all([1, 2, 3].map(() => proxyServer(t)));
    const [ofEnv, ofGlobal, ofOption] = proxies;
    const used = () => proxies.map(({ tunnels }) => tunnels.splice(0).length > 0);

    setEnv(t, { HTTP_PROXY: ofEnv.url, NO_PROXY: '' });
    t.equal(await run(t, define(url)), 'hello');
    t.strictSame(used(), [true, false, false]);

    const dispatchers = [new ProxyAgent(ofGlobal.url), new ProxyAgent(ofOption.url)];
    setGlobal(t, dispatchers[0]);
    t.equal(await run(t, define(url)), 'hello');
    t.strictSame(used().slice(1), [true, false]);

    const sup = await start(t);
    t.match(await sup.run(define(url, { dispatcher: dispatchers[1] }), { query: 'hello' }), {
      text: 'hello',
    });
    t.equal(used()[2], true);
    await sup.stop();
    t.notOk(
      dispatchers.some(({ closed, destroyed }) => closed || destroyed),
      'neither is closed',
    );
  });

  t.test(`${name} names a proxy that fails, and never its password`, async (t) => {
    const url = await serve(t);
    const FAULTS = [
      [
        (socket) => socket.end('HTTP/1.1 407 No\r\n\r\n'),
        /the proxy at 127.0.0.1:\d+ \(HTTP_PROXY\) refused.*407/,
      ],
      [(socket) => socket.destroy(), /the proxy at .* could not be used/],
      [() => {}, /did not open a connection in time|"connectTimeout"|"startTimeout"/],
    ];
    for (const [refuse, message] of FAULTS) {
      const proxy = await proxyServer(t, refuse);
      setEnv(t, { HTTP_PROXY: `http://me:${PASSWORD}@${proxy.host}`, NO_PROXY: '' });
      const isSilent = refuse.length === 0;
      const error = await failure(run(t, define(url, isSilent ? { connectTimeout: '50ms' } : {})));
      t.match(error.message, message);
      t.notMatch(inspect(error, { depth: 9 }), PASSWORD);
      if (!isSilent) t.equal(proxy.tunnels[0].authorization, `Basic ${btoa(`me:${PASSWORD}`)}`);
    }
    for (const value of [
      `http://me:${PASSWORD}@[`,
      `http://me:1/${PASSWORD}@proxy.test`,
      `ftp://me:${PASSWORD}@proxy.test`,
    ]) {
      setEnv(t, { HTTP_PROXY: value });
      const error = await failure(run(t, define(url)));
      t.match(error.message, /HTTP_PROXY must be a URL/);
      t.notMatch(inspect(error, { depth: 9 }), PASSWORD);
    }
  });

  t.test(`${name} refuses a dispatcher that is none, without showing it`, async (t) => {
    const message = 'Option "dispatcher" must be a dispatcher of undici, such as new ProxyAgent(url).';
    t.throws(() => define('http://127.0.0.1', { dispatcher: `http://me:${PASSWORD}@proxy.test` }), {
      message,
    });
  });
}

t.test('the variables decide which hosts go through the proxy', async (t) => {
  const served = await modelUrl(t);
  const CASES = [
    ['in upper case', (proxy) => ({ HTTP_PROXY: proxy.url }), elsewhere, true],
    [
      'in lower case, which comes first',
      (proxy) => ({ http_proxy: proxy.url, HTTP_PROXY: '[' }),
      elsewhere,
      true,
    ],
    ['with no scheme', (proxy) => ({ HTTP_PROXY: proxy.host, http_proxy: '' }), elsewhere, true],
    ['for another scheme', (proxy) => ({ HTTPS_PROXY: proxy.url }), elsewhere, false],
    [
      'another host is exempt',
      (proxy) => ({ HTTP_PROXY: proxy.url, NO_PROXY: 'other.test' }),
      elsewhere,
      true,
    ],
    [
      'the host is exempt',
      (proxy) => ({ HTTP_PROXY: proxy.url, NO_PROXY: 'a.test, server.test' }),
      elsewhere,
      false,
    ],
    ['its domain is exempt', (proxy) => ({ HTTP_PROXY: proxy.url, no_proxy: '.test' }), elsewhere, false],
    ['all are exempt', (proxy) => ({ HTTP_PROXY: proxy.url, NO_PROXY: '*' }), elsewhere, false],
    [
      'only its ending is listed',
      (proxy) => ({ HTTP_PROXY: proxy.url, NO_PROXY: 'ver.test' }),
      elsewhere,
      true,
    ],
    [
      'another port is exempt',
      (proxy) => ({ HTTP_PROXY: proxy.url, NO_PROXY: 'server.test:1' }),
      elsewhere,
      true,
    ],
    [
      'its port is exempt',
      (proxy) => ({ HTTP_PROXY: proxy.url, NO_PROXY: `*.TEST:${new URL(served).port}` }),
      elsewhere,
      false,
    ],
    [
      'it is exempt from a proxy that is no good',
      () => ({ HTTP_PROXY: '[', NO_PROXY: 'server.test' }),
      elsewhere,
      false,
    ],
    ['loopback', (proxy) => ({ HTTP_PROXY: proxy.url }), String, false],
    ['loopback, with a list', (proxy) => ({ HTTP_PROXY: proxy.url, NO_PROXY: 'other.test' }), String, false],
    ['loopback, with an empty list', (proxy) => ({ HTTP_PROXY: proxy.url, no_proxy: '' }), String, true],
  ];
  for (const [name, variables, address, isProxied] of CASES) {
    await t.test(name, async (t) => {
      const [proxy, url] = [await proxyServer(t), address(served)];
      setEnv(t, variables(proxy));
      t.equal(await run(t, askModel(url)), 'hello');
      t.strictSame(proxy.reached(), isProxied ? [hostOf(url)] : []);
    });
  }
});

t.test("a proxy's user needs no password", async (t) => {
  const proxy = await proxyServer(t);
  setEnv(t, { HTTP_PROXY: `http://a%40b@${proxy.host}`, NO_PROXY: '' });
  t.equal(await run(t, askModel(await modelUrl(t))), 'hello');
  t.equal(proxy.tunnels[0].authorization, `Basic ${btoa('a@b:')}`);
});

t.test('an https URL takes HTTPS_PROXY, or else HTTP_PROXY', async (t) => {
  const refuse = (socket) => socket.end('HTTP/1.1 403 No\r\n\r\n');
  for (const name of ['HTTP_PROXY', 'HTTPS_PROXY', 'https_proxy']) {
    const proxy = await proxyServer(t, refuse);
    setEnv(t, { [name]: proxy.url });
    await t.rejects(run(t, askModel('https://server.test/v1')), {
      message: new RegExp(`\\(${name}\\) refused`),
    });
    t.strictSame(proxy.reached(), ['server.test:443']);
  }
});

t.test(
  'a global dispatcher counts as set if it differs in any way from the one that undici installs',
  async (t) => {
    const [url, proxy] = [elsewhere(await modelUrl(t)), await proxyServer(t)];
    setEnv(t, { HTTP_PROXY: proxy.url });
    const factory = (origin, options) => new undici.Pool(origin, options);
    const set = [
      new Agent({ connect: { timeout: 5000 } }),
      new Agent({ factory }),
      new Agent().compose(interceptors.retry()),
      new (class Traced extends Agent {})(),
    ];
    for (const dispatcher of [...set, new Agent()]) {
      t.equal(proxy.tunnels.length, 0);
      setGlobal(t, dispatcher);
      t.equal(await run(t, askModel(url)), 'hello');
    }
    t.equal(proxy.tunnels.length, 1);
  },
);

t.test("Node's own global dispatcher does not hide the environment", async (t) => {
  const [url, proxy] = [await modelUrl(t), await proxyServer(t)];
  const source = `
    await fetch('data:,');
    const { createSupervisor } = await import('overtree');
    const { worker } = await import('./test/fixtures/agents/agents.js');
    await (await createSupervisor()).run(worker, { query: 'hello', vars: { url: '${url}', wire: 'openai' } });`;
  const env = { ...process.env, HTTP_PROXY: proxy.url, NO_PROXY: '' };
  t.match(await node(['--input-type=module', '-e', source], { env }), { code: 0 });
  t.strictSame(proxy.reached(), [hostOf(url)]);
});

t.test('a MockAgent answers in place of the server, and can match the body', async (t) => {
  const mock = new MockAgent();
  mock.disableNetConnect();
  const chunk = { choices: [{ delta: { content: 'mocked' }, finish_reason: 'stop' }] };
  mock
    .get('http://server.test')
    .intercept({ method: 'POST', path: '/v1/chat/completions', body: (body) => body.includes('"hello"') })
    .reply(200, `data: ${JSON.stringify(chunk)}\n\n`)
    .times(2);
  setGlobal(t, mock);
  const input = { query: 'hello', vars: { url: 'http://server.test/v1', wire: 'openai' } };
  for (const place of ['inline', 'thread'])
    t.match(await (await start(t, on(place))).run(worker, input), { text: 'mocked' }, place);
});

t.test("the application's dispatcher is held to overtree's terms", async (t) => {
  const impatient = new Agent({ headersTimeout: 1, bodyTimeout: 1 });
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const slow = await modelServer(t, () => held.then(() => 'at last'));
  const answer = run(t, askModel(slow.url, { dispatcher: impatient }));
  await until(() => slow.requests.length > 0);
  const silent = await rawServer(t, () => {});
  await t.rejects(undici.request(silent, { dispatcher: impatient }), { code: 'UND_ERR_HEADERS_TIMEOUT' });
  release();
  t.equal(await answer, 'at last', "a slow model outlasts the dispatcher's own timeouts");

  const dispatcher = new Agent().compose(interceptors.redirect({ maxRedirections: 3 }));
  await t.rejects(run(t, askModel(silent, { dispatcher, idleTimeout: '50ms' })), { reason: 'stalled' });
  await t.rejects(run(t, askRemote(silent, { dispatcher, idleTimeout: '50ms' })), { reason: 'idle' });

  let followed = 0;
  const location = await rawServer(t, (_, res) => res.end(String(++followed)));
  const moved = await rawServer(t, (_, res) => res.writeHead(307, { location }).end());
  await t.rejects(run(t, askModel(moved, { dispatcher })), { statusCode: 307 });
  await t.rejects(run(t, askRemote(moved, { dispatcher, token: KEY })), { reason: 'untrusted_origin' });
  t.equal(followed, 0);

  const large = await rawServer(t, (_, res) =>
    res.writeHead(200, { 'content-type': 'application/json' }).end(Buffer.alloc(65 << 20, ' ')),
  );
  await t.rejects(run(t, askRemote(large, { dispatcher, maxResponseBytes: 1000 })), { reason: 'too_large' });
  await t.rejects(run(t, mcpUser({ url: large, dispatcher })), { message: /response is too large/ });
});

t.test("a remote call that is cancelled hangs up, though the dispatcher is the application's", async (t) => {
  let closed;
  const url = await rawServer(t, (_, res) => (closed = once(res, 'close')));
  const dispatcher = new Agent({ connections: 1 });
  const handle = (await start(t)).spawn(askRemote(url, { dispatcher }), { query: 'hello' });
  await until(() => closed !== undefined);
  handle.cancel();
  await closed;
  t.notOk(dispatcher.destroyed);
});

t.test(
  'a model is reached over TLS through a tunnel, whatever headers it repeats',
  { skip: program('openssl').skip },
  async (t) => {
    const dir = tempDir(t);
    const [cert, key] = ['cert.pem', 'key.pem'].map((file) => join(dir, file));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost';
    execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' });
    const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, ({ socket }, res) => {
      const chunk = { choices: [{ delta: { content: socket.servername }, finish_reason: 'stop' }] };
      res.writeHead(200, { 'set-cookie': ['a=1', 'b=2'], vary: ['a', 'b'], 'content-encoding': 'gzip' });
      res.end(gzipSync(`data: ${JSON.stringify(chunk)}\n\n`));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => server.close().closeAllConnections());
    const [url, proxy] = [`https://localhost:${server.address().port}/v1`, await proxyServer(t)];
    const input = { query: 'hello', vars: { url, wire: 'openai' } };

    setEnv(t, { HTTPS_PROXY: proxy.url, NO_PROXY: '' });
    await t.rejects(run(t, askModel(url)), { message: /self.signed certificate/ });
    setEnv(t, { NODE_EXTRA_CA_CERTS: cert });
    t.match(await (await start(t, on('process'))).run(worker, input), { text: 'localhost' });
    t.strictSame(
      proxy.tunnels.map(({ to }) => to),
      [hostOf(url), hostOf(url)],
    );
  },
);

t.test('a stdio MCP server takes no dispatcher', async (t) => {
  t.throws(() => mcpTools({ command: 'node', dispatcher: new Agent() }), { message: /dispatcher/ });
});

for (const place of WORKERS) {
  t.test(`an agent on a ${place} obeys the environment`, async (t) => {
    const [server, proxy] = [await modelServer(t, () => 'hello'), await proxyServer(t)];
    setEnv(t, { HTTP_PROXY: proxy.url, NO_PROXY: '' });
    await (await start(t, on(place))).run(worker, { query: 'hello', vars: server.vars });
    t.strictSame(proxy.reached(), [hostOf(server.url)]);
  });

  t.test(
    `an agent on a ${place} uses the host's global dispatcher, and fails as it would without`,
    async (t) => {
      const proxy = await proxyServer(t);
      setGlobal(t, new ProxyAgent(proxy.url));
      const sup = await start(t, on(place));
      const ask = (server, vars) => sup.spawn(worker, { query: 'go', vars: { ...server.vars, ...vars } });
      const endOf = async (reply, vars) =>
        (await ask(await modelServer(t, replies(reply)), vars).outcome).error;

      const server = await modelServer(t, replies([call('add', { a: 1, b: 2 })], 'Three.'));
      t.match(await ask(server).outcome, { value: { text: 'Three.' }, isolation: place });
      t.strictSame(proxy.reached(), [hostOf(server.url)]);

      t.match(await endOf(`Half ${CUT}`), { reason: 'stream' });
      t.match(await endOf(`Half ${RESET}`), { reason: 'stream' });
      t.match(await endOf(`Half ${STALL}`, { idleTimeout: '50ms' }), { reason: 'stalled' });
      const refusal = await endOf({ error: { message: `Bad key ${KEY}` }, status: 401 });
      t.match(refusal, { statusCode: 401, message: /Bad key \[redacted\]/ });

      const stalling = await modelServer(t, replies(`Half ${STALL}`));
      const handle = ask(stalling);
      await until(() => stalling.stalled === 1);
      handle.cancel();
      await until(() => stalling.stalled === 0);

      const asker = sup.spawn(givesUp, stalling.url);
      await until(() => stalling.stalled === 1);
      asker.send('give up');
      await until(() => stalling.stalled === 0);
      t.equal(asker.status, 'running', 'a request ends with its own signal, while its task goes on');
      asker.cancel();

      const once = await modelServer(t, () => 'hello');
      t.equal(await sup.run(gaveUp, once.url), 'AbortError');
      t.equal(once.requests.length, 1, 'a request whose signal has already aborted is not sent');
    },
  );
}

t.test('the option works for an agent on a worker, whose MCP and A2A requests the host makes', async (t) => {
  const proxy = await proxyServer(t);
  const calls = [call('math_double', { n: 2 }), call('far', { query: 'hello' })];
  const model = await modelServer(t, ({ turn, results }) => (turn === 0 ? calls : results.join(' ')));
  const urls = { model: model.url, mcp: await mcpServer(t), a2a: await a2aServer(t) };
  setEnv(t, { TEST_SERVERS: JSON.stringify({ ...urls, proxy: proxy.url }) });
  const { proxied, late, twin } = await import('../../fixtures/proxies/agents.js');
  for (const place of WORKERS) {
    const sup = await start(t, on(place));
    t.match(await sup.run(proxied, { query: 'go' }), { text: /^4 .*hello/ });
    t.strictSame(proxy.reached().sort(), Object.values(urls).map(hostOf).sort());
    await t.rejects(sup.run(late), { code: 'ERR_INVALID_OPTION', message: /exists only in a worker/ });
    await t.rejects(sup.run(twin), { code: 'ERR_INVALID_OPTION', message: /defined more than once/ });
    await sup.stop();
  }
  const sup = await start(t, on('inline'));
  for (const task of [late, twin])
    t.match(await sup.run(task), { text: 'hello' }, 'on the host each has its own');
});

t.test('overtree health goes straight to its monitor', async (t) => {
  const proxy = await proxyServer(t);
  const monitor = await serveMonitor(await start(t), { port: 0 });
  t.teardown(() => monitor.close());
  const env = { ...process.env, HTTP_PROXY: proxy.url, NO_PROXY: '' };
  for (const command of ['health', 'top'])
    t.match(await node(['dist/src/cli/main.js', command, monitor.url], { env }), { code: 0 });
  t.strictSame(proxy.tunnels, []);
});
