// What docs/operating.md says of a pool under Node's permission model.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { importTask } from 'overtree';
import t from 'tap';
import { ROOT, start, tempDir } from '../../support/index.js';

const knows = (flag) => process.allowedNodeEnvironmentFlags.has(flag);
const FLAGS = [
  knows('--permission') ? '--permission' : '--experimental-permission',
  `--allow-fs-read=${ROOT}`,
  '--allow-worker',
  '--no-warnings',
];
const DENIED = 'ERR_ACCESS_DENIED';
const probe = importTask(new URL('../../fixtures/plugin.js', import.meta.url), {
  export: 'probe',
  pool: 'plugins',
});

async function probeUnder(t, execArgv) {
  const file = join(tempDir(t), 'private');
  writeFileSync(file, 'text');
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  t.teardown(() => server.close());
  await once(server, 'listening');
  const sup = await start(t, { pools: { plugins: { isolation: 'process', size: 1, env: {}, execArgv } } });
  return sup.run(probe, { file, port: server.address().port });
}

t.test(
  'a plugin is kept from files and programs, but not from the host or from threads of its own',
  async (t) => {
    t.strictSame(await probeUnder(t, FLAGS), {
      read: DENIED,
      write: DENIED,
      spawn: DENIED,
      exec: DENIED,
      connect: knows('--allow-net') ? DENIED : 'allowed',
      signal: 'allowed',
      runElsewhere: 'allowed',
      ownThread: 'allowed',
    });
  },
);

t.test('with --allow-child-process it may use ctx.exec', async (t) => {
  t.match(await probeUnder(t, [...FLAGS, '--allow-child-process']), { read: DENIED, exec: 'allowed' });
});
