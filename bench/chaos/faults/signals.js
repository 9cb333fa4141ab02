// Signals from outside, to process workers that health lists.
import { setTimeout as sleep } from 'node:timers/promises';

/** A worker that is frozen for longer than a cancel's grace may rightly be killed. */
const LONGEST_THAWED_MS = 800;
const WATCH_MS = 200;

/** Frozen workers are left to their fate, so that each signal has its own effect. */
const frozen = new Set();

const processWorkers = (sup) =>
  sup
    .health()
    .pools.flatMap(({ name, isolation, workers }) =>
      isolation === 'process' ? workers.map((worker) => ({ ...worker, pool: name })) : [],
    );

/** A worker that health still lists, if it does. A pid alone may have become another process's. */
const lookUp = (sup, { id, pid }) =>
  processWorkers(sup).find((other) => other.id === id && other.pid === pid);

function signal(pid, name) {
  try {
    return process.kill(pid, name);
  } catch (error) {
    // It had just died.
    if (error.code === 'ESRCH') return false;
    throw error;
  }
}

/** Signals a worker that is in one of `states`, as soon as there is one. */
async function signalSome(sup, name, states, roll) {
  for (; ; await sleep(20)) {
    const workers = processWorkers(sup).filter(
      ({ state, pid }) => states.includes(state) && !frozen.has(pid),
    );
    const worker = workers[Math.floor(roll * workers.length)];
    const at = Date.now();
    if (worker && signal(worker.pid, name)) return { worker, at };
  }
}

export async function kill({ sup, excuses, injected }, random) {
  const { worker, at } = await signalSome(sup, 'SIGKILL', ['starting', 'idle', 'busy'], random());
  excuses.kills.push({ pid: worker.pid, at });
  injected('outside kills');
}

/** Kills every process worker that is at work. */
export function killBusy({ sup, excuses }) {
  for (const { pid, state } of processWorkers(sup)) {
    const at = Date.now();
    if (state === 'busy' && !frozen.has(pid) && signal(pid, 'SIGKILL')) excuses.kills.push({ pid, at });
  }
}

async function freeze({ sup, tell }, roll) {
  const { worker } = await signalSome(sup, 'SIGSTOP', ['idle', 'busy'], roll);
  frozen.add(worker.pid);
  tell({ frozen: worker.pid });
  return worker;
}

/** This excuses nothing: it is over before any timeout. */
export async function freezeBriefly(scene, random) {
  const ms = LONGEST_THAWED_MS * random();
  const worker = await freeze(scene, random());
  await sleep(ms);
  if (lookUp(scene.sup, worker)) signal(worker.pid, 'SIGCONT');
  frozen.delete(worker.pid);
  scene.injected('freezes, continued');
}

export async function freezeForGood(scene, random) {
  const { sup, excuses, injected } = scene;
  const worker = await freeze(scene, random());
  const actor = /^child:(.+)/.exec(worker.pool)?.[1];
  const excuse = { actor, executions: new Set(), until: Infinity };
  excuses.freezes.push(excuse);
  injected('freezes, never continued');

  // An idle worker may stay frozen for the rest of the run, so this is not waited for.
  const watch = () => {
    const seen = lookUp(sup, worker);
    for (const { id } of seen?.tasks ?? []) excuse.executions.add(id);
    if (seen) return void setTimeout(watch, WATCH_MS).unref();
    excuse.until = Date.now();
    frozen.delete(worker.pid);
  };
  watch();
}
