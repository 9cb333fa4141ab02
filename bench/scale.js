// npm run bench:scale [-- PATTERN]
// What is not a race: a server's latency beside heavy tasks, a large transfer, idle cost, very long queues, stopping
// or restarting very many things at once, streams, keys and reloads. The pattern chooses tables by their titles.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { roundsPerMs } from './support/loads.js';
import { inFreshProcess, machine, median, printTable } from './support/measure.js';

const LIMIT_S = 60;
const COUNTS = ['calls', 'failed', 'stale'];
const wanted = new RegExp(parseArgs({ allowPositionals: true }).positionals[0] ?? '', 'i');
const rounds = roundsPerMs();

/** Undefined if a run passes the time limit. */
async function measure(args) {
  const probe = join(import.meta.dirname, 'support/probe.js');
  const runs = [];
  while (runs.length < 3) {
    const run = await inFreshProcess(probe, args, ['--expose-gc'], { timeout: 1000 * LIMIT_S });
    if (!run) return undefined;
    runs.push(run);
  }
  // A median would hide a failure that only one run had.
  const sum = (values) => values.reduce((total, value) => total + value);
  const combine = (key) => (COUNTS.includes(key) ? sum : median)(runs.map((run) => run[key]));
  return Object.keys(runs[0]).map((key) => Number(combine(key).toPrecision(3)));
}

async function table(header, cases) {
  if (!wanted.test(header[0])) return;
  const tooSlow = header.slice(1).map((_, column) => (column === 0 ? `over ${LIMIT_S} s` : ''));
  const rows = [];
  for (const [title, ...args] of cases) rows.push([title, ...((await measure(args)) ?? tooSlow)]);
  printTable(header, rows);
}

/** A case for each of `counts`. */
const sized = (title, counts, ...args) =>
  counts.map((count) => [`${title}, ${count.toLocaleString('en')}`, ...args, count]);

console.log(`${machine()}\nMedians of three fresh processes.\n`);
await table(
  ['HTTP latency beside 20 ms tasks', 'p50 ms', 'p99 ms', 'Tasks per second'],
  [
    ['No tasks', 'http', 'none', rounds],
    ['On the event loop', 'http', 'direct', rounds],
    ['piscina', 'http', 'piscina', rounds],
    ['overtree', 'http', 'overtree', rounds],
  ],
);
await table(
  ['64 MB there and back', 'ms'],
  [
    ['Thread, `transfer()`', 'bulk', 'thread', 'move'],
    ['Thread, copied', 'bulk', 'thread', 'copy'],
    ['Process', 'bulk', 'process', 'copy'],
  ],
);
await table(
  ['Idle for 5 s', 'Host CPU ms', "Processes' CPU ms"],
  [['2 threads, 2 processes with `memoryMb`', 'idle']],
);
await table(
  ['Queued at once', 'Bytes each', 'Submit µs each', 'Run µs each', 'Cancel µs each'],
  [100_000, 1_000_000].map((count) => [count.toLocaleString('en'), 'queue', count]),
);
await table(
  ['Cancelling a parent of many', 'Total ms', 'µs each', 'Longest pause ms'],
  [
    ['In-process', 'inline', 'auto'],
    ['On a thread, children in its worker', 'thread', 'auto'],
    ['On a thread, children queued in a pool', 'thread', 'thread'],
  ].flatMap(([title, ...places]) => sized(title, [10_000, 100_000], 'cancel', ...places)),
);
await table(
  ['Restarting children that all crash', 'Total ms', 'µs each', 'Longest pause ms'],
  ['one_for_one', 'one_for_all', 'rest_for_one', 'simple_one_for_one'].flatMap((strategy) =>
    sized(`\`${strategy}\``, [1000, 10_000], 'restart', strategy),
  ),
);

const PLACES = ['thread', 'process'];

await table(
  ['Streaming 2 GB at 150 MB/s', 'Host growth MB', 'Seconds'],
  [
    ['To a slow client', 'down'],
    ['From an upload', 'up'],
  ].flatMap(([title, direction]) =>
    PLACES.map((place) => [`${title}, ${place}`, 'streamBulk', direction, place]),
  ),
);
await table(
  ['Streamed items per second', 'Transferred web stream', '`stream()`', 'Ratio'],
  [
    ['64 KB chunks', 'chunks'],
    ['Small objects', 'objects'],
  ].flatMap(([title, kind]) => PLACES.map((place) => [`${title}, ${place}`, 'streamSpeed', kind, place])),
);
await table(
  ['A quiet key beside 10,000 calls', 'Median wait, in tasks', 'Worst of 50'],
  [
    ['Waiting in the pool', 'quietKey', 'pool', rounds],
    ['Held back by `limit`', 'quietKey', 'limit', rounds],
  ],
);
await table(
  ['Tiny calls per second with keys', 'Plain', '`key` and `perKey`', 'Ratio', 'Keys left', 'Heap left KB'],
  [32, 1].flatMap((concurrency) =>
    [10, 100_000].map((keys) => [
      `${keys.toLocaleString('en')} keys, ${concurrency} at once for each`,
      'keyedRate',
      keys,
      concurrency,
    ]),
  ),
);
await table(
  ['Keyed actors on 2 threads', 'Heap bytes each', 'Resident bytes each', 'Made per second'],
  [['100,000', 'keyedActors', 100_000]],
);
await table(
  ['30 reloads and 60 resizes under load', 'Calls', 'Failed', 'Saw old code', 'Slowest call ms', 'Reload ms'],
  ['good', 'broken'].flatMap((code) =>
    PLACES.map((place) => [`With ${code} code, ${place}`, 'reloadUnderLoad', place, code]),
  ),
);
