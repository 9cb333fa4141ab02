// Whatever is listed here has to keep working in every later release.
import { createRequire } from 'node:module';
import { inspect } from 'node:util';
import { createSupervisor } from 'overtree';
import t from 'tap';
import { failure, node } from './support/index.js';

const EXPORTS = {
  overtree:
    'SupervisorError createSupervisor currentContext defineActor defineChild defineTask importTask streamed transfer',
  'overtree/monitor': 'monitorHandler serveMonitor',
  'overtree/agents':
    'aiTools anthropic defineAgent forget mcpTools memoryStore openaiCompatible partialResult toAiTool useConversationStore',
  'overtree/workflow': 'loadWorkflow partialResult workflowProgress',
  'overtree/cluster': 'redisPool serveQueue',
  'overtree/a2a': 'remoteAgent serveAgent',
  'overtree/journal': 'postgresJournal sqliteJournal',
  'overtree/esbuild': 'overtree',
  'overtree/next': 'withOvertree',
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
    t.equal(Object.keys(require(entry)).sort().join(' '), names);
    t.equal(Object.keys(await import(entry)).join(' '), names);
  }
});

t.test('import and require give the same functions and classes', async (t) => {
  for (const entry of Object.keys(EXPORTS)) {
    const required = createRequire(import.meta.url)(entry);
    for (const [name, value] of Object.entries(await import(entry))) t.equal(required[name], value, name);
  }
});

// The compiler's files, on which coverage is measured, are ES modules, and many.
const BUNDLED = { skip: process.env.OVERTREE_UNMERGED && 'the build is not bundled' };

t.test(
  'the root loads no subpath, no dependency, no ES module, and no runtime until it is used',
  BUNDLED,
  async (t) => {
    const program = `require('overtree'); console.log(Object.keys(require.cache).join('\\n'));`;
    const { stdout } = await node(['--no-experimental-require-module', '-e', program]);
    const loaded = stdout.trim().split('\n');
    t.strictSame(loaded.map((path) => /lib\/cjs\/([a-z]+)/.exec(path)?.[1]).sort(), [
      'core',
      'index',
      'rolldown',
    ]);
  },
);

t.test("the runtime's errors print their class's name", async (t) => {
  const error = await failure(createSupervisor({ pools: 1 }));
  t.equal(error.constructor.name, 'SupervisorError');
  t.match(inspect(error), /^SupervisorError: /);
});
