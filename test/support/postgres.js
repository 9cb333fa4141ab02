// A Postgres server of one's own, on loopback, for the tests and the benchmark.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { freePort } from '../../examples/cluster/free-port.js';

/** Debian keeps the server's programs off the PATH. */
const DEBIAN = '/usr/lib/postgresql';
/** It refuses to run as root. */
const USER = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

/** The folder that has `postgres` and `initdb`, if there is one. */
export function findPostgres() {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
  const folders = [
    ...process.env.PATH.split(delimiter),
    ...debian.map((major) => join(DEBIAN, major, 'bin')),
  ];
  const server = folders.map((folder) => join(folder, 'postgres')).find((path) => existsSync(path));
  return server && dirname(realpathSync(server));
}

/** `halt` stops it as a power cut would, and `boot` starts it again on the same port. `remove` is for the end. */
export async function startPostgres(settings = {}) {
  const bin = findPostgres();
  if (!bin) throw new Error('Postgres is not installed.');
  const data = mkdtempSync(join(tmpdir(), 'overtree-postgres-'));
  if (USER.uid) chownSync(data, USER.uid, USER.gid);
  const options = { cwd: data, env: { ...process.env, LC_ALL: 'C' }, ...USER };
  const init = ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'];
  execFileSync(join(bin, 'initdb'), init, { ...options, stdio: ['ignore', 'ignore', 'inherit'] });

  const port = await freePort();
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
  const args = ['-D', data, ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])];
  let child;
  const quit = () => child?.kill('SIGQUIT');
  process.on('exit', quit);

  async function boot() {
    child = spawn(join(bin, 'postgres'), args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
    let log = '';
    await new Promise((resolve, reject) => {
      child.on('exit', () => reject(new Error(`Postgres did not start.\n${log}`)));
      child.stderr.on('data', (chunk) => {
        log = (log + chunk).slice(-4096);
        if (log.includes('ready to accept connections')) resolve();
      });
    });
  }

  async function halt() {
    const server = child;
    if (server?.exitCode !== null) return;
    quit();
    child = undefined;
    await once(server, 'exit');
  }

  await boot();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    port,
    boot,
    halt,
    async remove() {
      await halt();
      process.off('exit', quit);
      rmSync(data, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
