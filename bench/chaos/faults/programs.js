// Programs that succeed, fail, hang or lose their worker, and a program in the tree that is killed. Each has descendants.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { optionsFor } from '../plan.js';
import { DESCENDANTS, programDeed, TAG } from './program-task.js';

const HANG_TIMEOUT = 300;
/** A caller is answered before the programs of its call are dead. */
const DYING_MS = 5000;

export const PROGRAM_CHILD = {
  id: 'program',
  command: 'sh',
  args: ['-c', `${DESCENDANTS} echo up; wait`],
  env: { [TAG]: `${process.pid}/tree/` },
  ready: 'up',
};

const PLANS = ['inline', 'thread', 'process'].flatMap((isolation) =>
  ['exec', 'execFail', 'execHang', ...(isolation === 'inline' ? [] : ['execExit'])].map((does) => ({
    task: programDeed,
    does,
    priority: 1,
    options: { ...optionsFor(isolation, does), ...(does === 'execHang' && { timeout: HANG_TIMEOUT }) },
  })),
);
export const PROGRAM_CALLS = PLANS.length;

function hasTag(pid, tag) {
  try {
    return readFileSync(`/proc/${pid}/environ`, 'latin1').includes(tag);
  } catch (error) {
    if (error.code === 'EMFILE') throw error;
    return false;
  }
}

/** The pids of the living programs of `owner`, or of the whole run. It waits out a shortage of descriptors. */
export async function programsOf(owner) {
  if (process.platform !== 'linux') return [];
  const tag = `${TAG}=${process.pid}/${owner === undefined ? '' : `${owner}/`}`;
  for (; ; await sleep(50)) {
    try {
      return readdirSync('/proc').filter((pid) => Number(pid) && hasTag(pid, tag));
    } catch (error) {
      if (error.code !== 'EMFILE') throw error;
    }
  }
}

export async function runPrograms({ calls, judge }, _, round) {
  const owner = `round-${round}`;
  const metadata = { host: process.pid, owner };
  await Promise.all(PLANS.map((plan) => calls.make({ ...plan, options: { ...plan.options, metadata } })));
  const began = Date.now();
  while ((await programsOf(owner)).length > 0 && Date.now() - began < DYING_MS) await sleep(50);
  judge.hearSurvivors(await programsOf(owner));
}

export async function killProgramChild({ sup, judge, injected }) {
  const pidNow = () => sup.whichChildren().find(({ id }) => id === PROGRAM_CHILD.id).pid;
  while (!pidNow()) await sleep(20);
  const family = await programsOf('tree');
  const pid = pidNow();
  process.kill(pid, 'SIGKILL');
  while ((pidNow() ?? pid) === pid) await sleep(20);
  judge.hearSurvivors((await programsOf('tree')).filter((other) => family.includes(other)));
  injected('kills of a program child');
}
