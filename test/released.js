// npm run test:released [-- OTHER_NODE]
// Builds the first release from this repository's history, and has it share a queue with this one, each as the caller
// and as the node. With another Node's path, every pair also meets across the two versions.
import { execFileSync, execSync } from 'node:child_process';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { queued, redis } from './fixtures/cluster/support.js';
import { ROOT, startNode, tempDir } from './support/index.js';

const FIRST_RELEASE = '4738aa5';
const CALLER = 'test/fixtures/cluster/mixed-caller.js';

t.setTimeout(600_000);
const released = tempDir(t);
const archive = execFileSync('git', ['archive', FIRST_RELEASE], { cwd: ROOT, maxBuffer: 2 ** 28 });
execFileSync('tar', ['-x'], { cwd: released, input: archive });
symlinkSync(join(ROOT, 'node_modules'), join(released, 'node_modules'));
cpSync(join(ROOT, CALLER), join(released, CALLER));
execSync('npm run -s build', { cwd: released, stdio: 'inherit' });

const [here, other] = [process.execPath, process.argv[2]];
const RELEASES = { first: released, present: ROOT };
const PAIRS = [
  ['first', 'present'],
  ['present', 'first'],
  ['present', 'present'],
];
const NODES = other
  ? [
      [here, here],
      [here, other],
      [other, here],
    ]
  : [[here, here]];

for (const [callers, nodes] of PAIRS) {
  for (const [callerNode, nodeNode] of NODES) {
    t.test(
      `a caller of the ${callers} release on ${callerNode}, a node of the ${nodes} on ${nodeNode}`,
      async (t) => {
        const server = await redis(t);
        const { url, queue } = server.at;
        const caller = startNode(t, [CALLER, url], { cwd: RELEASES[callers], execPath: callerNode });
        await queued(server, Number((await caller.printed(/queued (\d+)/))[1]));
        const serve = [
          'dist/src/cli/main.js',
          'worker',
          '--redis',
          url,
          '--queue',
          queue,
          'test/fixtures/cluster/tasks.js',
        ];
        startNode(t, serve, { cwd: RELEASES[nodes], execPath: nodeNode });
        const { code, stderr } = await caller.closed;
        t.equal(code, 0, stderr || 'every value, error and event came back whole');
      },
    );
  }
}
