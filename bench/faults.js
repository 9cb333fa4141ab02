// npm run bench:faults
// The same faults on overtree and on each peer, in each one's safest configuration: processes where it has them,
// a timeout by its own means, and its memory limit. Each trial has a host process of its own, as some do not survive.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { machine, printTable } from './support/measure.js';
import { FAULTS } from './support/trials.js';

const LIBRARIES = {
  overtree: 'process',
  piscina: 'thread',
  tinypool: 'process',
  workerpool: 'process',
  poolifier: 'process',
};
const LIMIT_MS = 20_000;

async function trial(library, fault) {
  const args = [join(import.meta.dirname, 'support/trial.js'), library, LIBRARIES[library], fault];
  // It leads a group of its own, so that whatever its pool leaves running can be ended with it.
  const host = spawn(process.execPath, args, {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const verdict = await Promise.race([
    once(host, 'message').then(([message]) => message),
    once(host, 'exit').then(() => 'host dies'),
    once(AbortSignal.timeout(LIMIT_MS), 'abort').then(() => 'host hangs'),
  ]);
  try {
    process.kill(-host.pid, 'SIGKILL');
  } catch {
    // Nothing was left.
  }
  return verdict;
}

console.log(`${machine()}\n`);
const rows = [];
for (const [fault, { title }] of Object.entries(FAULTS)) {
  const row = [title];
  for (const library of Object.keys(LIBRARIES)) row.push(await trial(library, fault));
  rows.push(row);
}
printTable(['Fault', ...Object.keys(LIBRARIES)], rows);
