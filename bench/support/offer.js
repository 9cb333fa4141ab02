// One cell of overload.js: one pool under one load. It prints its figures as JSON.
import { join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../chaos/plan.js';
import { percentile } from './measure.js';

const SIZE = 2;
const IN_FLIGHT = 4 * SIZE;
const BATCH_MS = 2;

/** Without `perSecond`, it measures capacity: the loop is closed, and calls have no deadline. */
const { library, maxQueue, perSecond, rounds, bytes, deadline, warmUpMs, measureMs } = JSON.parse(
  process.argv[2],
);

/** Each gives a function that makes a call which has `ms` left, or no deadline. */
const OPENERS = {
  async overtree() {
    const { createSupervisor } = await import('overtree');
    const { default: tasks } = await import('./overtree-tasks.js');
    const sup = await createSupervisor({ pools: { thread: { size: SIZE, min: SIZE } } });
    return (input, ms) => sup.run(tasks.crunchUpload, input, { isolation: 'thread', deadline: ms });
  },

  async piscina() {
    const { Piscina } = await import('piscina');
    const pool = new Piscina({
      filename: join(import.meta.dirname, 'work.js'),
      name: 'crunchUpload',
      minThreads: SIZE,
      maxThreads: SIZE,
      recordTiming: false,
      // Its aborts end threads that are still loading, and Node 20 and 22 crash if that is by require().
      execArgv: ['--no-experimental-require-module'],
      ...(maxQueue && { maxQueue }),
    });
    // piscina does not count calls that have a signal towards `maxQueue`, so with both it would refuse none.
    if (maxQueue) return (input) => pool.run(input);
    return (input, ms) => pool.run(input, { signal: ms && AbortSignal.timeout(ms) });
  },
};

const isShed = ({ code, name, message }) =>
  code === 'ERR_TASK_TIMEOUT' ||
  code === 'ERR_QUEUE_FULL' ||
  name === 'AbortError' ||
  message === 'Task queue is at limit';

const run = await OPENERS[library]();
const [lengths, gaps] = [seeded(1), seeded(2)];
/** Each call has a body of its own, as each request to a service would. */
const nextInput = () => ({ rounds: Math.round(rounds * (0.5 + lengths())), body: Buffer.alloc(bytes, 1) });

for (let i = 0; i < 3; i++) await Promise.all(Array.from({ length: SIZE }, () => run(nextInput())));

const from = performance.now() + warmUpMs;
const until = from + measureMs;
const latencies = [];

function record(due) {
  const at = performance.now();
  if (at >= from && at < until) latencies.push(at - due);
}

/** The clock runs from when the call was `due`, so a host that falls behind gains nothing by it. */
async function call(due) {
  try {
    await run(nextInput(), Math.max(1, Math.round(due + deadline - performance.now())));
  } catch (error) {
    if (isShed(error)) return;
    throw error;
  }
  if (performance.now() - due <= deadline) record(due);
}

async function closedLoop() {
  for (let due; (due = performance.now()) < until; record(due)) await run(nextInput());
}

/** A host that is behind still turns its event loop, as a server would, and makes no call that is already too late. */
async function openLoop() {
  let due = performance.now();
  for (let time; (time = performance.now()) < until;) {
    while (due <= time && performance.now() - time < BATCH_MS) {
      if (time - due < deadline) void call(due);
      due -= (1000 * Math.log(1 - gaps())) / perSecond;
    }
    const early = due - performance.now();
    await (early > 0 ? sleep(early) : nextTurn());
  }
}

await (perSecond ? openLoop() : Promise.all(Array.from({ length: IN_FLIGHT }, closedLoop)));
console.log(
  JSON.stringify({
    useful: (1000 * latencies.length) / measureMs,
    p99: percentile(latencies, 0.99),
    rssMb: process.resourceUsage().maxRSS / 1024,
  }),
);
process.exit();
