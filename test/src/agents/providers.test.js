import { once } from 'node:events';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { anthropic, openaiCompatible, partialResult } from 'overtree/agents';
import t from 'tap';
import { toFailure } from '#dist/src/agents/models/errors.js';
import { agent, KEY, modelNamed } from '../../fixtures/agents/agents.js';
import { CUT, modelServer, rawServer, replies, RESET, WIRES } from '../../fixtures/agents/server.js';
import { failure, memoryLogger, start, until } from '../../support/index.js';

const logger = memoryLogger();
const sup = await start(t, { logger });
const run = (vars, options) => sup.run(agent(options), { query: 'go', vars });
const everything = (value) => inspect(value, { depth: null, showHidden: true, maxStringLength: null });

/** A server that answers every request in the same way, and counts them. */
async function refusing(t, wire, status, headers = {}, message = () => 'Nope.') {
  const seen = { count: 0 };
  const url = await rawServer(t, (req, res) => {
    seen.count++;
    res.writeHead(status, { 'content-type': 'application/json', ...headers });
    res.end(JSON.stringify({ type: 'error', error: { type: 'api_error', message: message(req) } }));
  });
  return Object.assign(seen, { vars: { url, wire } });
}

for (const wire of WIRES) {
  t.test(`${wire}: a 429 is retried, no sooner than retry-after`, async (t) => {
    const busy = { error: { message: 'Slow down.' }, status: 429, retryAfter: 1 };
    const server = await modelServer(t, () => (server.requests.length === 1 ? busy : 'Yes.'), wire);
    t.match(await run(server.vars), { text: 'Yes.', turns: 1 });
    t.ok(server.raw[1].at - server.raw[0].at >= 990);
  });

  t.test(`${wire}: a 5xx is retried three times, and a 4xx never`, async (t) => {
    for (const [statusCode, tries, options] of [
      [503, 4],
      [529, 2, { maxRetries: 1 }],
      [400, 1],
      [401, 1],
    ]) {
      const server = await refusing(t, wire, statusCode, { 'retry-after': '0' });
      t.match(await failure(run(server.vars, options)), {
        code: 'ERR_MODEL_CALL',
        reason: 'status',
        statusCode,
        message: /Nope\./,
      });
      t.equal(server.count, tries);
    }
  });

  t.test(`${wire}: a stream cut short is a failure, whether it ends cleanly or not`, async (t) => {
    for (const mark of [CUT, RESET]) {
      const server = await modelServer(t, replies(`Half ${mark} more`), wire);
      const error = await failure(run(server.vars));
      t.match(error, { code: 'ERR_MODEL_CALL', reason: 'stream' });
      t.equal(server.requests.length, 1);
      if (mark === CUT) t.equal(partialResult(error).text, 'Half ');
    }
  });

  t.test(`${wire}: a server that never answers meets the idle timeout`, async (t) => {
    const url = await rawServer(t, () => {});
    t.match(await failure(run({ url, wire, idleTimeout: '50ms' })), {
      code: 'ERR_MODEL_CALL',
      reason: 'stalled',
    });
  });

  t.test(`${wire}: a page that is not a stream is a failure`, async (t) => {
    const url = await rawServer(t, (_, res) => res.end('<html>Welcome</html>'));
    t.match(await failure(run({ url, wire })), { code: 'ERR_MODEL_CALL', reason: 'stream' });
  });

  t.test(`${wire}: a redirect is not followed`, async (t) => {
    const other = await refusing(t, wire, 400);
    const server = await refusing(t, wire, 307, { location: other.vars.url });
    t.match(await failure(run(server.vars)), { statusCode: 307 });
    t.equal(other.count, 0);
  });

  t.test(
    `${wire}: keys are sent, and reach no error, event or log even if the server repeats them`,
    async (t) => {
      const events = [];
      t.teardown(sup.on('*', (event) => events.push(event)));
      let echoed;
      const server = await refusing(
        t,
        wire,
        500,
        { 'retry-after': '0' },
        ({ headers }) => (echoed = JSON.stringify(headers)),
      );
      const model = modelNamed('m', { headers: { 'x-team': 'team-secret' } });
      const error = await failure(run(server.vars, { model, maxRetries: 1 }));
      t.ok(echoed.includes(KEY) && echoed.includes('team-secret'));
      t.match(error.message, '[redacted]');
      t.match(logger.lines.findLast(({ level }) => level === 'warn').message, /asked again.*\[redacted\]/);
      t.notMatch(everything([error, events, logger.lines, model(server)]), new RegExp(`${KEY}|team-secret`));
    },
  );
}

t.test('a connection that is never made meets the connect timeout', async (t) => {
  // It accepts, and then never begins the TLS handshake.
  const mute = createServer((socket) => t.teardown(() => void socket.destroy()));
  await once(mute.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => void mute.close());
  const model = openaiCompatible({
    baseURL: `https://127.0.0.1:${mute.address().port}`,
    model: 'm',
    connectTimeout: '50ms',
  });
  t.match(await failure(run({}, { model, maxRetries: 0 })), {
    reason: 'connection',
    message: /Connect Timeout/,
  });
});

t.test('a connection that is dropped before any reply is retried, with backoff', async (t) => {
  let count = 0;
  const url = await rawServer(t, (req) => (count++, req.socket.destroy()));
  t.match(await failure(run({ url, wire: 'openai' }, { maxRetries: 1 })), {
    reason: 'connection',
    message: /in 2 tries/,
  });
  t.equal(count, 2);
});

t.test('a wait of over five minutes is not waited out', async (t) => {
  const server = await refusing(t, 'openai', 429, { 'retry-after': '3600' });
  t.match(await failure(run(server.vars)), { statusCode: 429, retryAfterMs: 3_600_000 });
  t.equal(server.count, 1);
});

t.test('a cancel ends the wait', async (t) => {
  const own = await start(t, { logger });
  const server = await refusing(t, 'openai', 429, { 'retry-after': '299' });
  const handle = own.spawn(agent(), { query: 'go', vars: server.vars }, { grace: '1h' });
  await until(() => logger.lines.some(({ message }) => message.includes('299000 ms')));
  handle.cancel();
  await own.stop({ timeout: '1h' });
  t.equal(server.count, 1);
});

t.test('retry-after is read in each of its forms', async (t) => {
  const wait = (responseHeaders) =>
    toFailure({ statusCode: 429, message: '', responseHeaders }, false).http.retryAfterMs;
  t.equal(wait({ 'retry-after': '1.5' }), 1500);
  t.equal(wait({ 'retry-after': '1', 'retry-after-ms': '20' }), 20);
  t.equal(wait({ 'retry-after': 'Wed, 21 Oct 2015 07:28:00 GMT' }), 0);
  t.ok(wait({ 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() }) > 3_000_000);
  for (const given of ['soon', '-1', '']) t.equal(wait({ 'retry-after': given }), undefined, given);
});

t.test(
  "a model of the user's own is retried too, and what looks like a key is removed from its errors",
  async (t) => {
    const server = await refusing(
      t,
      'openai',
      500,
      { 'retry-after': '0' },
      ({ headers }) => `Bad ${headers.authorization.slice(7)}`,
    );
    const model = createOpenAICompatible({
      name: 'own',
      baseURL: server.vars.url,
      apiKey: 'sk-abcdefgh12345678',
    })('m');
    const error = await failure(run({}, { model }));
    t.equal(server.count, 4);
    t.notMatch(everything(error), /abcdefgh/);
  },
);

t.test('anthropic() takes its key from the environment, and says so if there is none', async (t) => {
  const server = await modelServer(t, replies('Yes.'));
  const model = () => anthropic({ baseURL: server.url, model: 'm' });
  t.intercept(process, 'env', { value: { ANTHROPIC_API_KEY: 'from-env\n' } });
  await run({}, { model });
  t.equal(server.raw[0].headers['x-api-key'], 'from-env');
  delete process.env.ANTHROPIC_API_KEY;
  t.match(await failure(run({}, { model })), { code: 'ERR_INVALID_OPTION', message: /ANTHROPIC_API_KEY/ });
});

t.test('a bad option is refused without showing a secret', async (t) => {
  const good = { baseURL: 'http://127.0.0.1:9/v1', model: 'm' };
  for (const [make, message] of [
    [() => openaiCompatible({ model: 'm' }), /"baseURL" must be a URL/],
    [() => openaiCompatible({ ...good, model: undefined }), /"model" must be/],
    [() => openaiCompatible({ ...good, baseUrl: 'x' }), /Did you mean "baseURL"/],
    [() => openaiCompatible({ ...good, baseURL: 'localhost:11434' }), /starts with http/],
    [() => openaiCompatible({ ...good, baseURL: 'http://me:SECRET@127.0.0.1' }), /no credentials/],
    [() => openaiCompatible({ ...good, baseURL: 'http://127.0.0.1?key=SECRET' }), /no query/],
    [() => openaiCompatible({ ...good, apiKey: 'SECRET\nmore' }), /printable ASCII/],
    [() => anthropic({ ...good, headers: { key: ['SECRET'] } }), /"headers\.key"/],
    [() => anthropic({ ...good, idleTimeout: 0 }), /"idleTimeout"/],
    [() => anthropic('SECRET'), /Expected options/],
    [() => agent({ model: { apiKey: 'SECRET' } }), /language model/],
  ]) {
    const error = await failure(Promise.resolve().then(make));
    t.match(error, { code: 'ERR_INVALID_OPTION', message });
    t.notMatch(error.message, /SECRET/);
  }
});
