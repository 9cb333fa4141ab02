// npm run bench [-- --quick] [--json FILE] [FILTER]
// overtree beside four pools, 2 workers each. Every overtree task has a timeout; the peers' have none.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { roundsPerMs } from './support/loads.js';
import { inFreshProcess, machine, median, printTable, startContestant } from './support/measure.js';
import { PEERS } from './support/pools.js';

const { values: flags, positionals } = parseArgs({
  options: { quick: { type: 'boolean' }, json: { type: 'string' } },
  allowPositionals: true,
});
const [ROUNDS, MS] = flags.quick ? [1, 50] : [15, 250];
const wanted = ({ title }) => title.toLowerCase().includes(positionals[0]?.toLowerCase() ?? '');

const THROUGHPUT = [
  { title: 'Threads, tiny, 256 in flight', place: 'thread', load: 'tiny', inFlight: 256, target: 4 },
  { title: 'Threads, tiny, one at a time', place: 'thread', load: 'tiny', inFlight: 1, target: 1 },
  { title: 'Threads, 0.6 KB echoed', place: 'thread', load: 'record', inFlight: 256, target: 1.5 },
  { title: 'Threads, 1 ms of CPU', place: 'thread', load: 'cpu', inFlight: 256, target: 0.95 },
  { title: 'Processes, tiny, 256 in flight', place: 'process', load: 'tiny', inFlight: 256, target: 3 },
  { title: 'Processes, tiny, one at a time', place: 'process', load: 'tiny', inFlight: 1, target: 1 },
  { title: 'Processes, 0.6 KB echoed', place: 'process', load: 'record', inFlight: 256, target: 1.5 },
  {
    title: 'In-process, tiny, against threads',
    place: 'inline',
    against: 'thread',
    load: 'tiny',
    inFlight: 256,
    target: 8,
  },
].filter(wanted);

const LATENCY = [
  { title: 'Crash to next result, spare: 1', what: 'crash', target: 5 },
  { title: 'Import to first thread result', what: 'start', target: 0.5 },
].filter(wanted);

/** Each round gives every library a turn, starting with a different one, so that drift favours none. */
async function interleave(libraries, rounds, measure) {
  const samples = Object.fromEntries(libraries.map((library) => [library, []]));
  for (let round = 0; round < rounds; round++) {
    for (const turn of libraries.keys()) {
      const library = libraries[(round + turn) % libraries.length];
      samples[library].push(await measure(library));
    }
  }
  return Object.fromEntries(libraries.map((library) => [library, median(samples[library])]));
}

async function throughput({ place, against = place, load, inFlight }, rounds) {
  const libraries = ['overtree', ...PEERS[against]];
  const contestants = {};
  for (const library of libraries) {
    contestants[library] = await startContestant(join(import.meta.dirname, 'support/contestant.js'), [
      library,
      library === 'overtree' ? place : against,
    ]);
    await contestants[library].ask({ load, inFlight, rounds, ms: 4 * MS });
  }
  const medians = await interleave(libraries, ROUNDS, (library) =>
    contestants[library].ask({ load, inFlight, rounds, ms: MS }),
  );
  await Promise.all(Object.values(contestants).map((contestant) => contestant.close()));
  return { medians, ratio: medians.overtree / Math.max(...PEERS[against].map((peer) => medians[peer])) };
}

async function latency({ what }) {
  const measure = (library) =>
    inFreshProcess(join(import.meta.dirname, 'support/latency.js'), [what, library]);
  const medians = await interleave(
    ['overtree', 'piscina'],
    what === 'start' ? 2 * ROUNDS : Math.min(3, ROUNDS),
    measure,
  );
  return { medians, ratio: medians.piscina / medians.overtree };
}

async function report(unit, loads, measure, format) {
  const results = [];
  for (const load of loads) {
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${load.title}…`);
    results.push({ title: load.title, target: load.target, unit, ...(await measure(load)) });
  }
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  const libraries = [...new Set(results.flatMap(({ medians }) => Object.keys(medians)))];
  const rows = results.map(({ title, medians, ratio, target }) => [
    title,
    ...libraries.map((library) => (library in medians ? format(medians[library]) : '')),
    `${(Math.floor(100 * ratio) / 100).toFixed(2)}×`,
    `${target}×${ratio >= target ? '' : ', missed'}`,
  ]);
  if (rows.length > 0) printTable([unit, ...libraries, 'Ratio', 'Target'], rows);
  return results;
}

console.log(
  `${machine()}\nMedians of interleaved rounds. The ratio is to the fastest peer; higher is better.\n`,
);
const rounds = roundsPerMs();
const results = [
  ...(await report(
    'Tasks per second',
    THROUGHPUT,
    (load) => throughput(load, rounds),
    (n) => Math.round(n).toLocaleString('en'),
  )),
  ...(await report('Milliseconds', LATENCY, latency, (ms) => ms.toFixed(1))),
];
if (flags.json) writeFileSync(flags.json, JSON.stringify({ machine: machine(), results }, null, 2));
