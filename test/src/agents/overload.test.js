import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { defineTask } from 'overtree';
import { defineAgent, mcpTools, useConversationStore } from 'overtree/agents';
import t from 'tap';
import { mcpServers } from '#dist/src/agents/tools/mcp/service.js';
import { fetchWithin } from '#dist/src/shared/http-client.js';
import { MCP_SERVER } from '../../fixtures/agents/agents.js';
import { finish, scriptedModel, toolCall, words } from '../../fixtures/agents/scripted-model.js';
import { rawServer } from '../../fixtures/agents/server.js';
import { settle } from '../../support/clock.js';
import { start, until } from '../../support/index.js';

const MIB = 2 ** 20;
const TIMEOUTS = { connectTimeout: Infinity, idleTimeout: Infinity };
const GO = { query: 'go' };
const sup = await start(t);

function* endless(make) {
  for (let index = 0; ; index++) yield make(index);
}

const flood = (response) => Readable.from(endless(() => Buffer.alloc(MIB, ' '))).pipe(response);

/** An agent that calls the one tool of an HTTP server, and answers with its result. `serve` gets the calls and the cancels. */
async function mcpAgent(t, serve, options) {
  const results = {
    initialize: {
      protocolVersion: '2025-06-18',
      capabilities: { tools: {} },
      serverInfo: { name: 's', version: '1' },
    },
    'tools/list': { tools: [{ name: 'work', inputSchema: { type: 'object' } }] },
  };
  const url = await rawServer(t, async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method } = JSON.parse(Buffer.concat(await request.toArray()));
    response.setHeader('content-type', 'application/json');
    if (method === 'tools/call' || method === 'notifications/cancelled') return serve(response, method);
    if (!results[method]) return response.writeHead(202).end();
    response.end(JSON.stringify({ jsonrpc: '2.0', id, result: results[method] }));
  });
  const model = scriptedModel(({ prompt }, turn) => [
    turn === 0 ? toolCall('work', {}, 'id') : words(prompt.at(-1).content[0].output.value),
    finish(),
  ]);
  return defineAgent({ name: 'caller', model, tools: [mcpTools({ url, ...options })] });
}

t.test('an MCP response that never ends fails its call', async (t) => {
  const { text } = await sup.run(await mcpAgent(t, flood), GO);
  t.match(text, /^Error: MCP server .* its response is too large/);
});

t.test('a frozen MCP server is left holding no request, neither the call nor its cancel', async (t) => {
  const [asked, closed] = [[], []];
  const freeze = (response, method) => (asked.push(method), response.on('close', () => closed.push(method)));
  const handle = sup.spawn(await mcpAgent(t, freeze, { startTimeout: '2s' }), GO);
  await until(() => asked.length > 0);
  handle.cancel();
  await until(() => closed.length === 2);
  t.strictSame(closed, ['tools/call', 'notifications/cancelled']);
});

t.test(
  'calls wait for a frozen stdio server to read, and those cancelled meanwhile are never sent',
  async (t) => {
    const own = await start(t);
    const server = { label: 'The server', startTimeout: 30_000, where: MCP_SERVER };
    const call = defineTask({
      name: 'call',
      run: ([name, args = {}], ctx) => mcpServers(ctx).call({ server, name, args }),
    });
    const pid = await own.run(call, ['pid']);
    process.kill(Number(pid), 'SIGSTOP');
    const padding = 'a'.repeat(2 * MIB);
    const calls = Array.from({ length: 10 }, () => own.spawn(call, ['pid', { padding }]));
    const fatal = own.spawn(call, ['quit']);
    await settle();
    fatal.cancel();
    await settle();
    process.kill(Number(pid), 'SIGCONT');
    t.strictSame(await Promise.all(calls.map(({ result }) => result)), Array(10).fill(pid));
    t.equal(await own.run(call, ['pid']), pid, 'the server was never asked to quit');
  },
);

t.test('the limit on a response holds for its bytes once they are inflated', async (t) => {
  const body = gzipSync(Buffer.alloc(MIB, 'a'));
  const url = await rawServer(t, (_, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(body),
  );
  const read = async (limit) => (await (await fetchWithin(TIMEOUTS, limit))(url)).text();
  t.equal((await read(MIB)).length, MIB);
  await t.rejects(read(MIB - 1), { code: 'UND_ERR_RES_EXCEEDED_MAX_SIZE' });
});

t.test("only the start of an error's body is read, and its status is kept", async (t) => {
  const url = await rawServer(t, (_, response) => flood(response.writeHead(503, { 'retry-after': '7' })));
  const response = await (await fetchWithin(TIMEOUTS, 64 * MIB))(url);
  t.strictSame([response.status, response.headers.get('retry-after')], [503, '7']);
  t.ok((await response.text()).length < 2 * MIB);
});

t.test('a reply of tool calls without end is cut off, be they large or small', async (t) => {
  for (const [size, most] of [
    [100_000, 50],
    [1, 5000],
  ]) {
    let sent = 0;
    const calls = endless(() => toolCall('work', { text: 'a'.repeat(size) }, `id${sent++}`));
    const model = scriptedModel(() => ReadableStream.from(calls));
    await t.rejects(sup.run(defineAgent({ name: 'a', model }), GO), {
      code: 'ERR_MODEL_CALL',
      reason: 'length',
    });
    t.ok(sent < most);
  }
});

t.test('arguments that are streamed and then sent whole count once', async (t) => {
  const call = toolCall('work', { text: 'a'.repeat(3_000_000) }, 'id');
  const model = scriptedModel(() => [
    { type: 'tool-input-delta', id: 'id', delta: call.input },
    call,
    finish(),
  ]);
  await t.rejects(sup.run(defineAgent({ name: 'a', model, maxTurns: 1 }), GO), { reason: 'max_turns' });
});

t.test('runs that gave up while the store was slow add nothing to its backlog', async (t) => {
  const own = await start(t);
  let reads = 0;
  let recover;
  const slow = new Promise((resolve) => (recover = resolve));
  useConversationStore(own, { get: () => (reads++, slow), set() {}, delete() {} });
  const model = scriptedModel(() => [words('Done.'), finish()]);
  const agent = defineAgent({ name: 'a', model, memory: 'shared' });
  for (let count = 0; count < 5; count++)
    await t.rejects(own.run(agent, GO, { timeout: 30 }), { code: 'ERR_TASK_TIMEOUT' });
  recover();
  t.has(await own.run(agent, GO), { text: 'Done.' });
  t.ok(reads <= 2, `${reads} reads`);
});
