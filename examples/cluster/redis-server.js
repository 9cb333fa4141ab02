// A throwaway redis-server on a free loopback port. The example, the benchmark and the tests all use it.
import { spawn } from 'node:child_process';
import { tmpdir } from 'node:os';
import { freePort } from './free-port.js';

/** Rejects with the code `ENOENT` if redis-server is not installed. It stores nothing unless `args` say so. */
export async function startRedis({ port, args = [] } = {}) {
  port ??= await freePort();
  const settings = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', '--dir', tmpdir()];
  const child = spawn('redis-server', [...settings, '--dbfilename', `overtree-${port}.rdb`, ...args]);
  const kill = () => void child.kill('SIGKILL');
  process.on('exit', kill);
  const closed = new Promise((resolve) => child.on('close', resolve)).then(() => process.off('exit', kill));

  await new Promise((resolve, reject) => {
    let output = '';
    child.stdout.on('data', (chunk) => /ready to accept connections/i.test((output += chunk)) && resolve());
    child.on('error', reject);
    closed.then(() => reject(new Error(`redis-server would not start.\n${output}`)));
  });
  return { url: `redis://127.0.0.1:${port}`, port, child, stop: () => (kill(), closed) };
}
