// One fault on one pool with one worker, and then an innocent task.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { openPool } from './pools.js';
import { FAULTS } from './trials.js';

const [library, place, fault] = process.argv.slice(2);
const { timeout = 5000, succeeds = false } = FAULTS[fault];
const pool = await openPool(library, place, { size: 1, timeout, memoryMb: 200 });

const fate = (call) =>
  Promise.race([
    Promise.resolve(call).then(
      () => 'ok',
      () => 'fails',
    ),
    sleep(7000, 'hangs'),
  ]);

/** The clock ticks that this process and its children have used. Linux only: elsewhere 0. */
function cpuTicks() {
  const stat = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').map(Number);
    } catch {
      return [];
    }
  };
  const pids = process.platform === 'linux' ? readdirSync('/proc').filter((name) => /^\d+$/.test(name)) : [];
  const ours = pids
    .map((pid) => [Number(pid), stat(pid)])
    .filter(([pid, [, parent]]) => pid === process.pid || parent === process.pid);
  return ours.reduce((sum, [, fields]) => sum + fields[11] + fields[12], 0);
}

async function judge() {
  await pool.run('add', { a: 1, b: 2 });
  // Several peers start a timeout at submission, so the innocent task comes once the faulty one has ended.
  const faulty = await fate(pool.run(fault, 0));
  if (faulty === 'hangs') return 'call hangs';
  if (faulty === 'ok' && !succeeds) return 'not limited';
  const innocent = await fate(pool.run('nap', 300));
  if (innocent !== 'ok') return `next task ${innocent}`;
  await sleep(300);
  const before = cpuTicks();
  await sleep(500);
  return cpuTicks() - before > 20 ? 'keeps running' : 'contained';
}

process.send(await judge());
