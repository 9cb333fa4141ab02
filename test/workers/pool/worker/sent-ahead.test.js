// A call that has been sent ahead to a process is cancelled at the worst moment.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { code, script, where } from '../../../fixtures/tasks.js';
import { on, start } from '../../../support/index.js';

/** A process that is running `body`, and has been sent another call ahead. */
async function withOneAhead(t, pool, body) {
  const sup = await start(t, on('process', pool));
  const { pid } = await sup.run(where);
  const quick = code(() => {});
  await Promise.all(Array.from({ length: 500 }, () => sup.run(script, quick)));
  const [running, ahead] = [sup.spawn(script, code(body)), sup.spawn(script, quick, { grace: 0 })];
  await new Promise(process.nextTick);
  return { pid, running, ahead };
}

const stateOf = (pid) => /\) (.)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'))[1];

t.test(
  'cancelling a call that waits in a frozen process does not crash the one that is running',
  async (t) => {
    const { pid, running, ahead } = await withOneAhead(
      t,
      {},
      () => (process.kill(process.pid, 'SIGSTOP'), 'thawed'),
    );
    while (stateOf(pid) !== 'T');
    ahead.cancel();
    // Longer than a worker is given to answer.
    await sleep(1500);
    process.kill(pid, 'SIGCONT');
    t.equal(await running.result, 'thawed');
  },
);

t.test(
  'a kill for memory is known as such, though the host writes to the worker before it has heard',
  async (t) => {
    const hog = () => {
      for (const kept = []; ;) kept.push(Buffer.alloc(2 ** 20, 1));
    };
    const { pid, running, ahead } = await withOneAhead(t, { memoryMb: 200 }, hog);
    while (stateOf(pid) !== 'Z' || readdirSync(`/proc/${pid}/task`).length > 1);
    ahead.cancel();
    t.match((await running.outcome).error, { reason: 'memory' });
  },
);
