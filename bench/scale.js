// npm run bench:scale
// What is not a race: a server's latency beside heavy tasks, a large transfer, idle cost, and very long queues.
import { join } from 'node:path';
import { roundsPerMs } from './support/loads.js';
import { inFreshProcess, machine, median, printTable } from './support/measure.js';

const rounds = roundsPerMs();

async function measure(...args) {
  const runs = [];
  for (let i = 0; i < 3; i++)
    runs.push(await inFreshProcess(join(import.meta.dirname, 'support/probe.js'), args, ['--expose-gc']));
  return Object.keys(runs[0]).map((key) => Number(median(runs.map((run) => run[key])).toPrecision(3)));
}

async function table(header, cases) {
  const rows = [];
  for (const [title, ...args] of cases) rows.push([title, ...(await measure(...args))]);
  printTable(header, rows);
}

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
