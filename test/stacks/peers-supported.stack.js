import t from 'tap';
import { a2aServer, modelUrl, proxyServer } from '../fixtures/proxies/servers.js';
import { testCluster, testEverySubpath, testModels, withPeers } from './peers-support.js';
import { NEWER } from './support.js';

const quickjs = (version) => [
  `quickjs-emscripten-core@${version}`,
  `@jitl/quickjs-wasmfile-release-sync@${version}`,
];

function testDispatchers(t, app, undici) {
  return t.test(`calls go through the dispatchers of ${undici}`, async (t) => {
    const urls = { model: await modelUrl(t), a2a: await a2aServer(t) };
    const hosts = Object.values(urls).map((url) => new URL(url).host);
    for (const how of ['option', 'global', 'environment', 'mock']) {
      const proxy = await proxyServer(t);
      const options = JSON.stringify({ undici, how, proxy: proxy.url, ...urls });
      const { stdout } = await app.run(`exec node dispatchers.js '${options}'`, { timeout: 60_000 });
      const expected = how === 'mock' ? ['mocked\nhello\n', []] : ['hello\nhello\n', hosts];
      t.strictSame([stdout, proxy.reached()], expected, how);
    }
  });
}

t.test('beside the oldest supported version of each peer', async (t) => {
  const app = await withPeers(t, [
    '@a2a-js/sdk@1.1.0',
    '@ai-sdk/anthropic@2.0.10',
    '@ai-sdk/openai-compatible@1.0.0',
    '@modelcontextprotocol/client@2.0.0',
    'bullmq@5.58.0',
    'ioredis@5.8.2',
    'pg@8.11.0',
    'prom-client@14.0.0',
    'yaml@2.0.0',
    ...quickjs('0.31.0'),
    'undici-6@npm:undici@6.29.2',
  ]);
  await testEverySubpath(t, app);
  await testDispatchers(t, app, 'undici-6');
});

t.test('beside the newest major of each peer', NEWER, async (t) => {
  const packages = [
    '@a2a-js/sdk@1.3.0',
    '@ai-sdk/anthropic@4.0.119',
    '@ai-sdk/openai-compatible@3.0.103',
    '@modelcontextprotocol/client@2.6.0',
    'bullmq@6.9.0',
    'ioredis@6.2.0',
    'pg@8.23.1',
    'prom-client@15.1.3',
    'yaml@2.9.1',
    ...quickjs('0.32.0'),
    'undici-6@npm:undici@6.29.2',
    'undici-8@npm:undici@8.14.1',
  ];
  const app = await withPeers(t, packages, NEWER);
  await testEverySubpath(t, app);
  for (const undici of ['undici-6', 'undici-8']) await testDispatchers(t, app, undici);
});

t.test('beside BullMQ 6 on ioredis 5, and the first of the majors between', async (t) => {
  const app = await withPeers(t, [
    'bullmq@6.0.0',
    'ioredis@5.11.1',
    '@ai-sdk/anthropic@3.0.0',
    '@ai-sdk/openai-compatible@2.0.0',
  ]);
  await testCluster(t, app);
  await testModels(t, app);
});

t.test('beside BullMQ 5, which brings its own ioredis, and an ioredis that would not do', async (t) => {
  await testCluster(t, await withPeers(t, ['bullmq@5.81.6', 'ioredis@4.31.0']));
});
