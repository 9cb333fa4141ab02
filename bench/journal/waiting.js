// What runs cost while they wait for a signal, in bytes for each. It needs --expose-gc.
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { open } from './open.js';
import { waiter } from './waiter.js';

const { at, count, warmUp } = JSON.parse(process.argv[2]);
const AT_ONCE = 64;
const WOKEN = 100;

const sup = await open(at, [waiter]);
const idOf = (number) => `run-${number}`;

async function forEach(from, to, work) {
  let next = from;
  const lane = async () => {
    while (next < to) await work(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
}

async function leaveWaiting(from, to) {
  await forEach(from, to, (number) => sup.runs.start(waiter, number, { runId: idOf(number) }));
  while ((await sup.runs.list({ status: ['queued', 'running'], limit: 1 })).length > 0) await sleep(50);
}

/** The heap is the host's own. The resident size takes in its threads. */
async function memory() {
  // What a dropped handle leaves is removed by the journal's next poll after a collection.
  for (let pass = 0; pass < 4; pass++) await sleep(300).then(() => globalThis.gc());
  const { heapUsed, rss } = process.memoryUsage();
  return { heap: heapUsed, resident: rss };
}

/** With indexes, and with the old versions of rows that Postgres has yet to clear. SQLite's log is reused, so it is left out. */
async function storedBytes() {
  if (at.path) return statSync(at.path).size;
  const client = new pg.Client(at.url);
  await client.connect();
  const { rows } = await client.query(
    `SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class WHERE relkind = 'r' AND relnamespace = $1::regnamespace`,
    [at.schema],
  );
  await client.end();
  return Number(rows[0].bytes);
}

// The workers start, and their heaps reach the size that such a load keeps them at.
await leaveWaiting(-warmUp, 0);
const before = await memory();
const growth = ({ heap, resident }) => ({
  heap: (heap - before.heap) / count,
  resident: (resident - before.resident) / count,
});

const began = performance.now();
await leaveWaiting(0, count);
const perSecond = (count / (performance.now() - began)) * 1000;
const dropped = growth(await memory());
const stored = (await storedBytes()) / (count + warmUp);
const workers = Object.values((await sup.health()).pools).flatMap((pool) => pool.workers);
if (workers.length === 0) throw new Error('The runs were not on a thread.');
const busy = workers.filter(({ state }) => state === 'busy').length;

const handles = new Array(count);
await forEach(0, count, async (number) => (handles[number] = await sup.runs.get(idOf(number))));
const kept = growth(await memory());
if (!handles.every(({ status }) => status === 'waiting')) throw new Error('A run is not waiting.');

await forEach(0, WOKEN, async (index) => {
  const number = Math.floor((index * count) / WOKEN);
  await handles[number].signal('go', 1);
  if ((await handles[number].result) !== number + 1) throw new Error('A run has given the wrong result.');
});
await sup.stop();
console.log(JSON.stringify({ perSecond, busy, dropped, kept, stored, finished: WOKEN }));
