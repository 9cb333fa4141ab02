// A Redis pool beside bare BullMQ, interleaved in one run, on a redis-server of its own.
//
//     node bench/cluster.js [--tasks 10000] [--rounds 5] [--load TEXT]
//
// Each contender has two node processes with the same concurrency, removes finished jobs, and gives every result
// back to the caller. Bare BullMQ runs its jobs on the thread that renews its locks, with no timeout, and hears of
// results from QueueEvents without waitUntilFinished's extra round trip. overtree runs each on a thread, with a timeout.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { isMainThread } from 'node:worker_threads';
import { parseArgs } from 'node:util';
import { createSupervisor, defineTask } from 'overtree';
import { median } from './support/measure.js';

function work({ a, b, cpuMs }) {
  if (cpuMs > 0) for (const end = performance.now() + cpuMs; performance.now() < end;);
  return a + b;
}

export const add = defineTask({
  name: 'add',
  module: import.meta.url,
  pool: 'far',
  timeout: '30s',
  run: work,
});

const NODES = 2;
const LOADS = [
  { load: 'tiny, 512 in flight, 128 per node', inFlight: 512, concurrency: 128, cpuMs: 0, share: 1 },
  { load: 'tiny, 256 in flight, 32 per node', inFlight: 256, concurrency: 32, cpuMs: 0, share: 1 },
  { load: '1 ms of CPU, 256 in flight, 32 per node', inFlight: 256, concurrency: 32, cpuMs: 1, share: 0.2 },
  { load: 'tiny, 256 in flight, 2 per node', inFlight: 256, concurrency: 2, cpuMs: 0, share: 0.3 },
  // overtree is given no `concurrency`, and so runs as many at once as there are CPUs.
  { load: 'tiny, 256 in flight, by default', inFlight: 256, cpuMs: 0, share: 1 },
  { load: 'tiny, one at a time', inFlight: 1, concurrency: 2, cpuMs: 0, share: 0.1 },
];

async function serveBare({ url, queue, concurrency = availableParallelism() }) {
  const { Worker } = await import('bullmq');
  const options = { connection: { url }, concurrency, removeOnComplete: { count: 0 } };
  await new Worker(queue, async ({ data }) => work(data), options).waitUntilReady();
}

async function serveOvertree({ url, queue, concurrency }) {
  const { serveQueue } = await import('overtree/cluster');
  // One thread for each node, as bare BullMQ has.
  const sup = await createSupervisor({ pools: { thread: { size: 1, min: 1 } } });
  await serveQueue(sup, { url, queue, concurrency, tasks: [add] });
}

/** With `bulk`, the jobs of one turn of the event loop are added together, as a Redis pool's are. */
async function callBare({ url, queue: name }, bulk) {
  const { Queue, QueueEvents } = await import('bullmq');
  const [queue, events] = [Queue, QueueEvents].map((Class) => new Class(name, { connection: { url } }));
  await Promise.all([queue.waitUntilReady(), events.waitUntilReady()]);
  const waiting = new Map();
  events.on('completed', ({ jobId, returnvalue }) => {
    waiting.get(jobId)(returnvalue);
    waiting.delete(jobId);
  });
  const batch = [];
  let issued = 0;
  const run = (data) =>
    new Promise((resolve) => {
      const opts = { jobId: `job-${++issued}` };
      waiting.set(opts.jobId, resolve);
      if (!bulk) queue.add('add', data, opts);
      else if (batch.push({ name: 'add', data, opts }) === 1)
        setImmediate(() => queue.addBulk(batch.splice(0)));
    });
  return { run, close: () => Promise.all([queue.close(), events.close()]) };
}

async function callOvertree({ url, queue }) {
  const { redisPool } = await import('overtree/cluster');
  const sup = await createSupervisor({ pools: { far: redisPool({ url, queue }) } });
  return { run: (input) => sup.run(add, input), close: sup.stop };
}

const CONTENDERS = {
  'BullMQ add': { serve: serveBare, call: (where) => callBare(where, false) },
  'BullMQ addBulk': { serve: serveBare, call: (where) => callBare(where, true) },
  overtree: { serve: serveOvertree, call: callOvertree },
};

async function enter(name, where) {
  const nodes = Array.from({ length: NODES }, () =>
    fork(import.meta.filename, ['--node', JSON.stringify({ name, ...where })]),
  );
  await Promise.all(nodes.map((node) => once(node, 'message')));
  const { run, close } = await CONTENDERS[name].call(where);
  const leave = () => close().then(() => Promise.all(nodes.map((node) => (node.kill(), once(node, 'exit')))));
  return { name, run, leave, rates: [] };
}

/** Tasks per second. */
async function measure(run, tasks, { inFlight, cpuMs }) {
  let next = 0;
  const lane = async () => {
    for (let a = next++; a < tasks; a = next++)
      if ((await run({ a, b: 1, cpuMs })) !== a + 1) throw new Error(`Task ${a} has a wrong result.`);
  };
  const began = performance.now();
  await Promise.all(Array.from({ length: inFlight }, lane));
  return (1000 * tasks) / (performance.now() - began);
}

async function compare(tasks, rounds, only) {
  const { startRedis } = await import('../examples/cluster/redis-server.js');
  const redis = await startRedis();
  console.log(
    `Node ${process.version}, ${availableParallelism()} CPUs. Tasks per second, median of ${rounds}.`,
  );
  const table = {};
  for (const [index, { load, concurrency, share, ...shape }] of LOADS.entries()) {
    if (!load.includes(only)) continue;
    console.error(`Measuring: ${load}`);
    const entrants = await Promise.all(
      Object.keys(CONTENDERS).map((name, slot) =>
        enter(name, { url: redis.url, queue: `q${index}-${slot}`, concurrency }),
      ),
    );
    const count = Math.ceil(tasks * share);
    // The compiler needs many tasks to settle, and tiny ones get it there soonest.
    const warmUp = 2 * (shape.cpuMs > 0 ? tasks : count);
    for (const { run } of entrants) await measure(run, warmUp, { ...shape, cpuMs: 0 });
    for (let round = 0; round < rounds; round++) {
      for (const { run, rates } of round % 2 ? entrants.toReversed() : entrants)
        rates.push(await measure(run, count, shape));
    }
    await Promise.all(entrants.map(({ leave }) => leave()));
    const row = Object.fromEntries(entrants.map(({ name, rates }) => [name, Math.round(median(rates))]));
    const { overtree, ...bare } = row;
    table[load] = {
      ...row,
      'to the faster': Number((overtree / Math.max(...Object.values(bare))).toFixed(2)),
    };
  }
  console.table(table);
  await redis.stop();
}

async function main() {
  const text = (value) => ({ type: 'string', default: value });
  const { values } = parseArgs({
    options: { tasks: text('10000'), rounds: text('5'), load: text(''), node: text('') },
  });
  if (!values.node) return compare(Number(values.tasks), Number(values.rounds), values.load);
  const { name, ...where } = JSON.parse(values.node);
  process.on('disconnect', () => process.exit());
  await CONTENDERS[name].serve(where);
  process.send('ready');
}

// A node's thread imports this file for its task.
if (isMainThread) await main();
