// overtree inside whole programs: how they end, and the flags and tools that they run under.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { isAlive, node, ROOT, startNode, tempDir, until } from '../support/index.js';

const HOST = 'test/fixtures/hosts/host.js';
const TYPESCRIPT = 'test/fixtures/typescript';

t.test('a supervisor with no children and no work lets the process end', async (t) => {
  t.strictSame(await node([HOST, 'idle']), { code: 0, stdout: '3\n3\n3\n', stderr: '' });
});

t.test('nor does a setup that hangs keep it alive', async (t) => {
  t.match(await node([HOST, 'hangingSetup']), { code: 0, stdout: 'false\n' });
});

t.test('a task that submits its own successor does not keep the earlier calls in memory', async (t) => {
  t.match(await node(['--expose-gc', HOST, 'chain']), { code: 0, stdout: 'undefined\n' });
});

t.test('when the host gets SIGKILL, a spinning worker and its subprocess go too', async (t) => {
  const { child, printed } = startNode(t, [HOST, 'orphans']);
  const pids = (await printed(/pids (\d+),(\d+)\n/)).slice(1).map(Number);
  t.ok(pids.every(isAlive));
  child.kill('SIGKILL');
  await t.resolves(until(() => !pids.some(isAlive)));
});

t.test("a Ctrl-C to the host's process group lets process tasks finish", async (t) => {
  const { child, printed, closed } = startNode(t, [HOST, 'draining'], { detached: true });
  await printed(/working/);
  process.kill(-child.pid, 'SIGINT');
  t.strictSame(await closed, { code: 0, stdout: 'working\nfinished\n', stderr: '' });
});

t.test('console output just before a kill is not lost', async (t) => {
  t.strictSame(await node([HOST, 'lastWords']), {
    code: 0,
    stdout: 'thread one\nthread three\ncancelled\nprocess one\nprocess three\ncancelled\n',
    stderr: 'thread two\nprocess two\n',
  });
});

t.test('the default logger writes warnings and errors to standard error', async (t) => {
  const { stdout, stderr } = await node([HOST, 'defaultLogger']);
  const lines = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  t.match(
    [stdout, lines[0]],
    [/^$/, { name: 'shop', level: 50, execution: { name: 'exit' }, err: { code: 'ERR_WORKER_CRASH' } }],
  );
  t.ok(lines.every(({ level }) => level >= 40));
});

t.test('children keep the process alive, and a root that gives up unheard ends it', async (t) => {
  t.match(await node([HOST, 'givingUp']), { code: 1, stderr: /gave up: child "db"[^]*ERR_RESTART_LIMIT/ });
});

t.test('workers start, and memoryMb holds, whatever flags the host runs with', async (t) => {
  const entry = `process.argv.push('flags'); await import('./${HOST}')`;
  const commands = [
    [
      '--max-old-space-size=4000',
      '--expose-gc',
      '--require',
      './test/fixtures/hosts/preload.cjs',
      HOST,
      'flags',
    ],
    ['--inspect=127.0.0.1:0', HOST, 'flags'],
    ['--input-type=module', '-e', entry],
    ['--watch', HOST, 'flags'],
  ];
  for (const args of commands) {
    const { child, printed, closed } = startNode(t, args);
    t.equal((await printed(/result (.*)\n/))[1], '3,3,3 memory', args[0]);
    child.kill();
    await closed;
  }
});

t.test('TypeScript tasks load in workers under tsx', async (t) => {
  for (const args of [['--import', 'tsx'], ['node_modules/tsx/dist/cli.mjs']]) {
    t.match(await node([...args, `${TYPESCRIPT}/main.ts`]), { code: 0, stdout: '9\n9\n' });
  }
});

t.test('and under vitest', async (t) => {
  const env = { ...process.env, NO_COLOR: '1' };
  const { code, stdout } = await node(
    ['node_modules/vitest/vitest.mjs', 'run', '--no-cache', '--dir', TYPESCRIPT],
    { env },
  );
  t.match({ code, stdout }, { code: 0, stdout: /2 passed/ });
});

/** A folder whose only dependency is overtree. */
function project(t) {
  const dir = tempDir(t);
  cpSync(join(ROOT, TYPESCRIPT), dir, { recursive: true });
  writeFileSync(join(dir, 'package.json'), '{ "type": "module" }');
  mkdirSync(join(dir, 'node_modules'));
  symlinkSync(ROOT, join(dir, 'node_modules/overtree'), 'junction');
  return dir;
}

t.test("without tsx, Node's own type stripping is used, or else the error names the fix", async (t) => {
  const cwd = project(t);
  if (process.features.typescript)
    return void t.match(await node(['main.ts'], { cwd }), { code: 0, stdout: '9\n9\n' });
  const program = `import { createSupervisor, importTask } from 'overtree';
    const sup = await createSupervisor({ logger: false });
    await sup.run(importTask(new URL('maths.ts', import.meta.url), { export: 'square' }), 3);`;
  writeFileSync(join(cwd, 'main.js'), program);
  t.match(await node(['main.js'], { cwd }), { code: 1, stderr: /Run "npm install tsx"/ });
});
