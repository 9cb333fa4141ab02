// What the applications with optional peers have in common. The servers run here, in the test's process.
import { join } from 'node:path';
import { startRedis } from '../../examples/cluster/redis-server.js';
import { MCP_SERVER } from '../fixtures/agents/agents.js';
import { call, CUT, modelServer } from '../fixtures/agents/server.js';
import { postgres, skip as noPostgres } from '../fixtures/journal/support.js';
import { mcpServer } from '../fixtures/proxies/servers.js';
import { program, ROOT } from '../support/index.js';
import { application, RESUMED } from './support.js';

export const IN_EACH_PLACE = ['thread', 'process', 'ERR_TASK_TIMEOUT'];
const noRedis = program('redis-server').skip;
const ARGUMENTS = { add: { a: 2, b: 3 }, math_double: { n: 4 } };

/** apps/peers beside `packages`. `use(part, options)` gives what use.js prints, and throws if it prints more. */
export async function withPeers(t, packages, { node } = {}) {
  // Under another name, as the oldest providers need zod 3.
  const app = await application(t, ['shared', 'peers'], {
    packages: ['zod-4@npm:zod@4.6.7', ...packages],
    node,
  });
  async function use(part, options = {}) {
    const { stdout, stderr } = await app.run(`exec node use.js ${part} '${JSON.stringify(options)}'`, {
      timeout: 60_000,
    });
    if (stderr) throw new Error(`"${part}" wrote to standard error:\n${stderr}`);
    return JSON.parse(stdout);
  }
  return { ...app, use };
}

/** A model that calls the tool which the query names, and repeats its result. */
async function model(t, provider = 'openaiCompatible') {
  const { url } = await modelServer(t, ({ turn, user: [query], results }) => {
    if (query === 'cut') return `Half ${CUT} more`;
    return turn === 0 ? [call(query, ARGUMENTS[query])] : `It is ${results[0]}.`;
  });
  return { url, provider };
}

export function testCluster(t, app) {
  return t.test('a cluster runs tasks, times one out, and stops', { skip: noRedis }, async (t) => {
    const { url, child, stop } = await startRedis();
    t.teardown(stop);
    t.strictSame(await app.use('cluster', { url }), IN_EACH_PLACE);
    t.equal(await app.use('outage', { url, pid: child.pid }), 'stopped', 'even when Redis has gone');
  });
}

export function testModels(t, app) {
  return t.test('an agent calls a tool, in-process and on a thread, and takes no half answer', async (t) => {
    const answer = { text: 'It is 5.', usage: { inputTokens: 200, outputTokens: 20 }, cut: 'stream' };
    for (const provider of ['openaiCompatible', 'anthropic'])
      t.strictSame(await app.use('agent', await model(t, provider)), [answer, answer], provider);
  });
}

/** With no `skipLibCheck`, so that a declaration which names an absent package is an error. */
export function testTypes(t, app) {
  return t.test('the declarations compile', async (t) => {
    const types = `--types node --typeRoots ${join(ROOT, 'node_modules/@types')}`;
    const tsc = `node ${join(ROOT, 'node_modules/typescript/bin/tsc')}`;
    const result = await app.attempt(
      `${tsc} --noEmit --strict --module nodenext --lib esnext ${types} types.ts`,
    );
    t.strictSame(result, { code: 0, stdout: '', stderr: '' });
  });
}

export async function testEverySubpath(t, app) {
  await testCluster(t, app);
  await testModels(t, app);
  await t.test('an agent uses MCP servers, over stdio and HTTP', async (t) => {
    const servers = [MCP_SERVER, { url: await mcpServer(t) }];
    t.strictSame(await app.use('mcp', { servers, ...(await model(t)) }), ['It is 8.', 'It is 8.']);
  });
  await t.test('the monitor serves metrics', async (t) => {
    t.match(await app.use('metrics'), {
      status: 200,
      text: /^overtree_tasks_total\{task="add",status="ok".*\} 1$/m,
    });
  });
  await t.test('a run is resumed from Postgres', { skip: noPostgres }, async (t) => {
    t.equal(await app.use('journal', (await postgres(t)).at()), RESUMED);
  });
  await t.test('a workflow fans out', async (t) => t.strictSame(await app.use('workflow'), [11, 22]));
  await t.test('an agent is served and called over A2A', async (t) => {
    t.equal(await app.use('serve', await model(t)), 'It is 5.');
  });
  await testTypes(t, app);
}
