// The driver owns the other ends of the host's standard output and error, and does to them what it is asked.
import { optionsFor } from '../plan.js';

/** The most calls that print during one blockage, from each kind of worker. */
export const FLOOD_CALLS = 120;

let mostUnread = 0;

/** The most that the host has been seen to hold for its output. */
export const mostUnreadMb = () => mostUnread / 2 ** 20;

function flood(calls, isOver) {
  const printers = ['thread', 'process'].map(async (isolation) => {
    const plan = { does: 'print', priority: 1, options: optionsFor(isolation, 'print') };
    for (let made = 0; !isOver(made); made++) {
      await calls.make(plan);
      mostUnread = Math.max(mostUnread, process.stdout.writableLength + process.stderr.writableLength);
    }
  });
  return Promise.all(printers);
}

/** Every other blockage outlasts the 3 s for which a worker waits. */
export async function blockOutput({ calls, ask, injected }, random, round) {
  let reading = false;
  const ms = (round % 2 === 0 ? 4000 : 1000) + 1500 * random();
  const blockage = ask({ block: ms }).then(() => (reading = true));
  await Promise.all([blockage, flood(calls, (made) => reading || made === FLOOD_CALLS)]);
  injected('blocked outputs');
}

export async function closeOutput({ calls, ask, injected }) {
  await ask({ close: true });
  await flood(calls, (made) => made === 5);
  injected('closed outputs');
}
