// One measurement, in milliseconds, that needs a fresh process.
import { setTimeout as sleep } from 'node:timers/promises';
import { openPool } from './pools.js';

const [what, library] = process.argv.slice(2);
const input = { a: 1, b: 2 };

const MEASURES = {
  /** From before the import to the first result from a thread. */
  async start() {
    const began = performance.now();
    const pool = await openPool(library, 'thread', { size: 1 });
    await pool.run('add', input);
    return performance.now() - began;
  },

  /** From submitting a task that exits the only worker to the result of the next task. */
  async crash() {
    const pool = await openPool(library, 'thread', { size: 1, spare: 1 });
    const timings = [];
    for (let i = 0; i < 5; i++) {
      await pool.run('add', input);
      await sleep(400);
      const began = performance.now();
      await pool.run('exit').catch(() => {});
      await pool.run('add', input);
      timings.push(performance.now() - began);
    }
    return timings.sort((a, b) => a - b)[2];
  },
};

console.log(await MEASURES[what]());
process.exit();
