import { isBuiltin } from 'node:module';
import t from 'tap';
import { freePort } from '../../examples/cluster/free-port.js';
import { IN_EACH_PLACE, testCluster, testModels, testTypes, withPeers } from './peers-support.js';
import { RESUMED } from './support.js';

/** What each use of a subpath fails with. None gets as far as its server. */
async function refusals(app) {
  const host = `127.0.0.1:${await freePort()}`;
  const url = `http://${host}`;
  const uses = {
    cluster: ['cluster', { url: `redis://${host}` }],
    anthropic: ['agent', { url, provider: 'anthropic' }],
    openaiCompatible: ['agent', { url, provider: 'openaiCompatible' }],
    mcp: ['mcp', { url, provider: 'anthropic', servers: [{ url }] }],
    workflow: ['workflow'],
    postgres: ['journal', { url: `postgres://${host}/runs` }],
    serve: ['serve'],
    call: ['call', { url }],
  };
  const said = {};
  for (const [name, use] of Object.entries(uses)) {
    const { code, message } = await app.use(...use);
    said[name] = code === 'ERR_MISSING_PEER' ? message : { code, message };
  }
  const { status, text } = await app.use('metrics');
  return { ...said, metrics: `${status} ${text.trim()}` };
}

const SQLITE = `sqliteJournal() on Node ${process.versions.node}`;

/** A Node with SQLite of its own works whatever is installed. Any other is refused with `message`. */
async function checkSqlite(t, app, message) {
  const expected = isBuiltin('node:sqlite') ? RESUMED : { code: 'ERR_MISSING_PEER', message };
  t.strictSame(await app.use('journal', { path: 'runs.db' }), expected);
}

const QUICKJS = 'quickjs-emscripten-core@0.32 @jitl/quickjs-wasmfile-release-sync@0.32';

t.test('beside versions that cannot work, the core runs and each subpath names what it needs', async (t) => {
  const app = await withPeers(t, [
    '@a2a-js/sdk@0.3.14',
    '@ai-sdk/anthropic@1.2.12',
    '@ai-sdk/openai-compatible@0.2.16',
    'bullmq@5.50.0',
    'better-sqlite3@11.10.0',
    'pg@8.10.0',
    'prom-client@13.2.0',
    'yaml@1.10.3',
  ]);
  t.strictSame(await app.use('core'), IN_EACH_PLACE);

  const needs = (feature, name, oldest, found, install) =>
    `${feature} needs ${name} ${oldest} or later, but ${found} is installed. Run: npm install ${name}@${install}`;
  const a2a = needs('overtree/a2a', '@a2a-js/sdk', '1.1.0', '0.3.14', '1');
  const said = await refusals(app);
  t.strictSame(said, {
    cluster: needs('overtree/cluster', 'bullmq', '5.58.0', '5.50.0', '5'),
    anthropic: needs('anthropic()', '@ai-sdk/anthropic', '2.0.10', '1.2.12', '3'),
    openaiCompatible: needs('openaiCompatible()', '@ai-sdk/openai-compatible', '1.0.0', '0.2.16', '2'),
    mcp: 'mcpTools() needs a package that is not installed. Run: npm install @modelcontextprotocol/client@2',
    workflow: needs('overtree/workflow', 'yaml', '2.0.0', '1.10.3', `2 ${QUICKJS}`),
    postgres: needs('postgresJournal()', 'pg', '8.11.0', '8.10.0', '8'),
    serve: a2a,
    call: a2a,
    metrics: `501 ${needs('/metrics', 'prom-client', '14.0.0', '13.2.0', '15')}`,
  });
  await checkSqlite(t, app, needs(SQLITE, 'better-sqlite3', '12.0.0', '11.10.0', '12'));

  await t.test('the commands in the messages mend it', async (t) => {
    const packages = [said.cluster, said.anthropic, said.openaiCompatible].map(
      (text) => text.split('npm install ')[1],
    );
    await app.run(`npm install --engine-strict --no-audit --no-fund --ignore-scripts ${packages.join(' ')}`);
    await testCluster(t, app);
    await testModels(t, app);
  });
});

t.test('with no peer at all, each subpath names what to install', async (t) => {
  const app = await withPeers(t, []);
  const missing = (feature, packages) =>
    `${feature} needs a package that is not installed. Run: npm install ${packages}`;
  const a2a = missing('overtree/a2a', '@a2a-js/sdk@1');
  t.strictSame(await refusals(app), {
    cluster: missing('overtree/cluster', 'bullmq@6 ioredis@6'),
    anthropic: missing('anthropic()', '@ai-sdk/anthropic@3'),
    openaiCompatible: missing('openaiCompatible()', '@ai-sdk/openai-compatible@2'),
    mcp: missing('mcpTools()', '@modelcontextprotocol/client@2'),
    workflow: missing('overtree/workflow', `yaml@2 ${QUICKJS}`),
    postgres: missing('postgresJournal()', 'pg@8'),
    serve: a2a,
    call: a2a,
    metrics: `501 ${missing('/metrics', 'prom-client@15')}`,
  });
  await checkSqlite(t, app, missing(SQLITE, 'better-sqlite3@12'));
  await testTypes(t, app);
});
