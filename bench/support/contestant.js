// One pool in a process of its own, so that no library's hooks or garbage slow another. It measures when asked.
import { setTimeout as sleep } from 'node:timers/promises';
import { LOADS } from './loads.js';
import { openPool } from './pools.js';

const [library, place, load, rounds] = process.argv.slice(2);
const pool = await openPool(library, place);
const { task, check, sample } = LOADS[load];
const real = LOADS[load].inputs(Number(rounds));

/** Whether this pool gives the value back as it was. JSON, for one, does not. */
async function isFaithful() {
  try {
    return check(sample, await pool.run(task, sample));
  } catch {
    return false;
  }
}

/** For `ms`, or for as many `calls` of the sample if that is sooner. */
async function throughput({ inFlight, ms, calls = Infinity }) {
  const inputs = calls === Infinity ? real : [sample];
  let submitted = 0;
  let over = false;
  // A reading of the clock would show in the time of a tiny task.
  const stride = task === 'add' ? 64 : 1;
  const began = performance.now();
  const caller = async () => {
    let given, result;
    do {
      const turn = submitted++;
      result = await pool.run(task, (given = inputs[turn % inputs.length]));
      if (turn % stride === 0) over ||= turn >= calls || performance.now() - began > ms;
    } while (!over);
    return [given, result];
  };
  const last = await Promise.all(Array.from({ length: inFlight }, caller));
  const perSecond = (1000 * submitted) / (performance.now() - began);
  if (!last.slice(0, 2).every((pair) => check(...pair))) throw new Error(`${library} gave a wrong result.`);
  return perSecond;
}

process.on('message', async (order) => {
  if (order === 'faithful') return void process.send(await isFaithful());
  if (order !== 'close') return void process.send(await throughput(order));
  // poolifier's destroy() does not always return.
  await Promise.race([pool.close(), sleep(2000)]);
  process.exit();
});
process.send('ready');
