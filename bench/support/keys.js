// Fairness, the cost of keys, and the size of keyed actors, for probe.js.
import { setTimeout as sleep } from 'node:timers/promises';
import { createSupervisor } from 'overtree';
import { keepInFlight } from './in-flight.js';
import { median, percentile } from './measure.js';
import { emptyActor, heap, keyedAdd, limitedWork, plainAdd, serialAdd, tenantWork } from './service-tasks.js';

const ON_TWO_THREADS = { pools: { thread: { size: 2, min: 2 } }, defaults: { isolation: 'thread' } };
const TASK_MS = 20;

/** How long the calls of a quiet key wait to start, counted in the run time of one task. */
export async function quietKey(where, roundsPerMs) {
  const sup = await createSupervisor({ ...ON_TWO_THREADS, logger: false });
  const task = where === 'limit' ? limitedWork : tenantWork;
  const rounds = TASK_MS * roundsPerMs;
  const flood = (count) => Array.from({ length: count }, () => sup.spawn(task, rounds, { key: 'busy' }));
  await sup.collect(flood(10));
  flood(11_000);
  const waits = [];
  while (waits.length < 50) {
    await sleep(TASK_MS * (1 + Math.random()));
    const began = performance.now();
    for await (const { type } of sup.spawn(task, rounds, { key: 'quiet' }).events())
      if (type === 'task.start') waits.push(performance.now() - began);
  }
  const { queued, runMs } = sup.health().tasks.byName[task.name];
  if (queued < 10_000) throw new Error(`Only ${queued} calls were still waiting.`);
  return { p50: median(waits) / runMs.p50, worst: percentile(waits, 1) / runMs.p50 };
}

/** Tiny calls a second with 256 in flight, by turns with plain ones, and what stays on the heap for each key. */
export async function keyedRate(keys, concurrency) {
  const sup = await createSupervisor(ON_TWO_THREADS);
  const tenants = Array.from({ length: keys }, (_, index) => `tenant-${index}`);
  const rate = (task, ms) =>
    keepInFlight({ inFlight: 256, ms }, ({ a, b }) => sup.run(task, { a, b, tenant: tenants[a % keys] }));
  const task = concurrency === 1 ? serialAdd : keyedAdd;
  await rate(plainAdd, 500);
  await Promise.all(Array.from({ length: 1000 }, (_, a) => sup.run(task, { a, b: 1, tenant: 'warm' })));
  const before = heap();
  const rounds = [];
  for (let round = 0; round < 5; round++)
    rounds.push({ plain: await rate(plainAdd, 800), keyed: await rate(task, 800) });
  const [plain, keyed] = ['plain', 'keyed'].map((way) => median(rounds.map((round) => round[way])));
  return {
    plain,
    keyed,
    ratio: keyed / plain,
    keysLeft: sup.health().limits[0].keys,
    kbLeft: (heap() - before) / 1024,
  };
}

/** What each object with no state takes, on the host and in its worker together. */
export async function keyedActors(count) {
  const children = [{ id: 'many', actor: emptyActor, keyed: { workers: 2, maxActive: 2 * count } }];
  const sup = await createSupervisor({ children });
  // One for each worker, whichever way keys fall.
  const probes = Array.from({ length: 16 }, (_, index) => sup.actor('many', `probe-${index}`));
  const heaps = async () => {
    const byThread = new Map();
    for (const probe of probes) byThread.set(...(await probe.heap()));
    return [...byThread.values()].reduce((sum, bytes) => sum + bytes, heap());
  };
  const [before, rssBefore] = [await heaps(), process.memoryUsage.rss()];
  let made = 0;
  const began = performance.now();
  const caller = async () => {
    while (made < count) await sup.actor('many', `document-${made++}`).touch();
  };
  await Promise.all(Array.from({ length: 256 }, caller));
  const perSecond = (1000 * count) / (performance.now() - began);
  const bytes = ((await heaps()) - before) / count;
  const { active } = sup.health().keyedActors[0];
  if (active < count) throw new Error(`Only ${active} objects are active.`);
  return { bytes, rss: (process.memoryUsage.rss() - rssBefore) / count, perSecond };
}
