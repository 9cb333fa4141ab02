// Whatever is listed here has to keep working in every later release.
import { createRequire } from 'node:module';
import t from 'tap';
import { node } from './support/index.js';

const EXPORTS = {
  overtree:
    'SupervisorError createSupervisor currentContext defineActor defineChild defineTask importTask transfer',
  'overtree/monitor': 'monitorHandler serveMonitor',
  'overtree/agents':
    'anthropic defineAgent forget mcpTools memoryStore openaiCompatible partialResult useConversationStore',
  'overtree/workflow': 'loadWorkflow workflowProgress',
  'overtree/cluster': 'redisPool serveQueue',
  'overtree/a2a': 'remoteAgent serveAgent',
};

t.test('each entry point exports exactly these, to import and to require', async (t) => {
  const require = createRequire(import.meta.url);
  const entries = Object.keys(require('overtree/package.json').exports).filter(
    (entry) => !entry.endsWith('.json'),
  );
  t.strictSame(
    entries.map((entry) => entry.replace('.', 'overtree')),
    Object.keys(EXPORTS),
  );
  for (const [entry, names] of Object.entries(EXPORTS)) {
    t.equal(Object.keys(require(entry)).join(' '), names);
    t.equal(Object.keys(await import(entry)).join(' '), names);
  }
});

t.test(
  'the root loads no subpath, no dependency but p-timeout, and no runtime until it is used',
  async (t) => {
    const hook = `export function load(url, context, next) { process._rawDebug(url); return next(url, context); }`;
    const program = `(await import('node:module')).register(${JSON.stringify(`data:text/javascript,${hook}`)}); await import('overtree');`;
    const loaded = (await node(['--no-warnings', '--input-type=module', '-e', program])).stderr.split('\n');
    t.ok(loaded.some((url) => url.endsWith('dist/src/index.js')));
    // Only the merged build keeps the runtime in a file of its own, apart from what definitions need.
    const unwanted = process.env.OVERTREE_UNMERGED
      ? /dist\/src\/(?!runtime\/)\w+\/|node_modules\//
      : /dist\/src\/\w+\/|chunks\/start-|node_modules\//;
    t.strictSame(
      loaded.filter((url) => unwanted.test(url)),
      [import.meta.resolve('p-timeout')],
    );
  },
);
