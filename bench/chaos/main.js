// npm run chaos [-- --tasks N --seed N --faults SHARE --minutes N]
// The seed fixes what every call does. When each runs, and whom an outside kill hits, is up to the machine.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createSupervisor } from 'overtree';
import { judge, SIGNED } from './judge.js';
import { tally } from './ledger.js';
import { planner, seeded } from './plan.js';
import { deed, processActor, threadActor } from './tasks.js';

const DEFAULTS = { tasks: 1_000_000, seed: 1, faults: 0.0005, minutes: 20 };
const IN_FLIGHT = 256;
const KILLS = 60;
const HEAP_SLACK_MB = 5;

const options = Object.fromEntries(
  Object.keys(DEFAULTS).map((name) => [name, { type: 'string', default: String(DEFAULTS[name]) }]),
);
const { tasks, seed, faults, minutes } = Object.fromEntries(
  Object.entries(parseArgs({ options }).values).map(([name, text]) => [name, Number(text)]),
);

const dir = mkdtempSync(join(tmpdir(), 'overtree-chaos-'));
const ledger = join(dir, 'ledger');
process.on('exit', () => rmSync(dir, { recursive: true }));
writeFileSync(ledger, '');

/** What this process holds. Threads, descriptors and processes are counted on Linux only. */
function holdings() {
  const list = (path) => (process.platform === 'linux' ? readdirSync(path) : []);
  const threads = list('/proc/self/task');
  const children = threads.flatMap(
    (thread) => readFileSync(`/proc/self/task/${thread}/children`, 'utf8').match(/\d+/g) ?? [],
  );
  const listeners = process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0);
  return {
    threads: threads.length,
    processes: children.length,
    descriptors: list('/proc/self/fd').length,
    listeners,
  };
}

function heapMb() {
  globalThis.gc();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

const open = () =>
  createSupervisor({
    logger: false,
    intensity: Infinity,
    pools: { thread: { size: 2, spare: 1 }, process: { size: 2, spare: 1, memoryMb: 250 } },
    children: [
      { id: 'thread', actor: threadActor },
      { id: 'process', actor: processActor },
    ],
  });

// Node starts some threads and descriptors of its own on first use.
console.error(`Seed ${seed}: ${tasks.toLocaleString('en')} calls, ${IN_FLIGHT} in flight`);
await (await open()).stop();
await sleep(200);
const before = holdings();

const sup = await open();
const nextPlan = planner(seeded(seed), faults);
const book = { expected: new Uint8Array(2 * tasks), victims: new Set() };
const ends = {};
const misblamed = [];
const heap = [];
let [submitted, settled] = [0, 0];

async function call(id, { actor, does, child, cancel, priority, options }) {
  const order = { id, ledger, does, ...(child && { child }) };
  if (actor) {
    const failed = (error) => ({
      status: { ERR_TASK_TIMEOUT: 'timeout', ERR_WORKER_CRASH: 'crashed' }[error.code] ?? 'error',
      error,
    });
    return sup
      .actor(actor)
      .act(order)
      .then((value) => ({ status: 'ok', value }), failed);
  }
  const handle = sup.spawn(deed, order, { ...options, priority });
  if (cancel) setTimeout(handle.cancel, id % 7);
  return handle.outcome;
}

function killSomeProcess(roll) {
  const workers = sup
    .health()
    .pools.flatMap(({ isolation, workers }) => (isolation === 'process' ? workers : []));
  const living = workers.filter(({ state }) => state !== 'stopping');
  const { pid } = living[Math.floor(roll * living.length)] ?? {};
  if (pid === undefined) return;
  book.victims.add(pid);
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It had just died.
  }
}

const killRoll = seeded(seed + 1);
async function caller() {
  while (submitted < tasks) {
    const id = 2 * submitted++;
    const plan = nextPlan();
    if (submitted % Math.max(2000, Math.floor(tasks / KILLS)) === 0) killSomeProcess(killRoll());
    if (submitted % Math.floor(tasks / 4) === 0) heap.push(heapMb());
    const { status, value, error } = await call(id, plan);
    const end = { status, value, message: error?.message, reason: error?.reason, signal: error?.signal };
    if (!judge(id, plan, end, book)) misblamed.push({ id, plan, end });
    ends[status] = (ends[status] ?? 0) + 1;
    settled++;
  }
}

const began = performance.now();
await Promise.race([
  Promise.all(Array.from({ length: IN_FLIGHT }, caller)),
  sleep(minutes * 60_000, undefined, { ref: false }),
]);
const seconds = (performance.now() - began) / 1000;
const replaced = sup.health().pools.reduce((sum, { restarts }) => sum + restarts, 0);
const restarted = sup.whichChildren().reduce((sum, { restarts }) => sum + restarts, 0);
await sup.stop();
await sleep(200);
const after = holdings();

const signed = tally(ledger, 2 * tasks);
const count = (test) => signed.reduce((sum, times, id) => sum + test(times, book.expected[id]), 0);
const failures = {
  'never settled': tasks - settled,
  'settled without having run': count((times, expected) => expected === SIGNED.once && times === 0),
  'run twice': count((times, expected) => times > (expected === SIGNED.never ? 0 : 1)),
  "blamed for another's fault": misblamed.length,
  ...Object.fromEntries(
    Object.keys(before).map((kind) => [`${kind} left`, Math.max(0, after[kind] - before[kind])]),
  ),
  'MB of heap growth beyond the slack': Math.max(0, Math.ceil(heap.at(-1) - heap[0] - HEAP_SLACK_MB)),
};

console.log(
  `${settled} calls in ${seconds.toFixed(0)} s: ${Object.entries(ends)
    .map(([status, n]) => `${n} ${status}`)
    .join(', ')}`,
);
console.log(
  `${count((times) => times)} bodies ran; ${replaced} workers replaced, ${restarted} actor restarts, ${book.victims.size} outside kills`,
);
console.log(`Heap at each quarter: ${heap.map((mb) => mb.toFixed(1)).join(', ')} MB`);
for (const [what, n] of Object.entries(failures)) console.log(`${String(n).padStart(6)} ${what}`);
for (const example of misblamed.slice(0, 5)) console.log(JSON.stringify(example));
process.exitCode = Object.values(failures).some((n) => n > 0) ? 1 : 0;
