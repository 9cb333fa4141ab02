// One pool in a process of its own, so that no library's hooks or garbage slow another. It measures when asked.
import { setTimeout as sleep } from 'node:timers/promises';
import { LOADS } from './loads.js';
import { openPool } from './pools.js';

const [library, place] = process.argv.slice(2);
const pool = await openPool(library, place);

async function throughput({ load, inFlight, ms, rounds }) {
  const { task, input, check } = LOADS[load];
  let done = 0;
  let over = false;
  const began = performance.now();
  const caller = async () => {
    let given, result;
    do {
      given = input(done, rounds);
      result = await pool.run(task, given);
      if (++done % 64 === 0) over ||= performance.now() - began > ms;
    } while (!over);
    return [given, result];
  };
  const last = await Promise.all(Array.from({ length: inFlight }, caller));
  const perSecond = (1000 * done) / (performance.now() - began);
  if (!last.slice(0, 8).every((pair) => check(...pair))) throw new Error(`${library} gave a wrong result.`);
  return perSecond;
}

process.on('message', async (order) => {
  if (order !== 'close') return void process.send(await throughput(order));
  // poolifier's destroy() does not always return.
  await Promise.race([pool.close(), sleep(2000)]);
  process.exit();
});
process.send('ready');
