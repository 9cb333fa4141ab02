// Reloading and resizing a pool under load, for probe.js.
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSupervisor, importTask } from 'overtree';
import { median } from './measure.js';

const ROUNDS = 10;

/** Each round changes the code, reloads, grows the pool and shrinks it again, while 64 callers keep it full. */
export async function reloadUnderLoad(isolation, code) {
  const folder = mkdtempSync(join(tmpdir(), 'overtree-bench-'));
  const file = join(folder, 'task.mjs');
  const deploy = (source) => (writeFileSync(`${file}.new`, source), renameSync(`${file}.new`, file));
  const release = (version) => `export default () => ${version};`;
  deploy(release(0));

  const sup = await createSupervisor({ logger: false, pools: { [isolation]: { size: 2, min: 2 } } });
  const task = importTask(file, { isolation });
  const pool = sup.pool(isolation);
  await pool.broadcast(task);
  const figures = { calls: 0, failed: 0, stale: 0, slowestMs: 0 };
  let current = 0;
  let over = false;
  const caller = async () => {
    for (; !over; figures.calls++) {
      const wanted = current;
      const { status, value, durationMs } = await sup.spawn(task).outcome;
      figures.failed += Number(status !== 'ok');
      figures.stale += Number(value < wanted);
      figures.slowestMs = Math.max(figures.slowestMs, durationMs);
    }
  };
  const callers = Array.from({ length: 64 }, caller);

  const reloadMs = [];
  for (let round = 1; round <= ROUNDS; round++) {
    deploy(code === 'good' ? release(round) : 'export default (');
    const began = performance.now();
    const reloaded = await pool.reload().then(
      () => true,
      () => false,
    );
    reloadMs.push(performance.now() - began);
    if (reloaded !== (code === 'good'))
      throw new Error(`A reload of ${code} code ${reloaded ? 'succeeded' : 'failed'}.`);
    if (reloaded) current = round;
    await pool.resize(4);
    await sleep(300);
    await pool.resize(2);
  }
  over = true;
  await Promise.all(callers);
  await sup.stop();
  rmSync(folder, { recursive: true });
  return { ...figures, reloadMs: median(reloadMs) };
}
