// npm run bench [-- --quick] [--rounds N] [--json FILE] [PATTERN]
// overtree beside four pools, 2 workers each. Every overtree task has a timeout; the peers' have none.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { roundsPerMs } from './support/loads.js';
import { inFreshProcess, machine, median, printTable, startContestant } from './support/measure.js';
import { PEERS } from './support/pools.js';

const { values: flags, positionals } = parseArgs({
  options: {
    quick: { type: 'boolean' },
    rounds: { type: 'string', default: '15' },
    json: { type: 'string' },
  },
  allowPositionals: true,
});
const [ROUNDS, MS] = flags.quick ? [1, 20] : [Number(flags.rounds), 120];
const wanted = ({ title }) => new RegExp(positionals[0] ?? '', 'i').test(title);

/** The title, the load, the calls in flight, and the targets for threads and for processes, if it has any. */
const ROWS = [
  ['tiny, 256 in flight', 'tiny', 256, 5, 4],
  ['tiny, one at a time', 'tiny', 1, 2, 1.3],
  ['one row with a Date', 'row', 256, 2, 4],
  ['100 rows', 'rows100', 32, 1.5, 1.2],
  ['10,000 rows', 'rows10k', 4, 1.3, 1.2],
  ['1,000 rows with Dates', 'dated', 8, 1.3, 2],
  ['100 KB of text', 'text', 32, 1, 2],
  ['Buffer of 16 KB', 'bytes16k', 64, 1.3, 2.5],
  ['Buffer of 1 MB', 'bytes1m', 8, 1.2, 1.3],
  ['Buffer of 16 MB', 'bytes16m', 2, 1.3, 1.3],
  ['100,000 doubles', 'doubles', 4, 3, 3],
  ['1 ms of CPU', 'cpu', 256, 0.97, 0.97],
  ['job: Markdown to HTML', 'markdown', 16, 1, 1],
  ['job: CSV to rows', 'csv', 16, 1, 1],
  ['job: gzip', 'gzip', 16, 1, 1],
  ['1 MB Buffer in an object', 'upload', 8],
  ['objects 200 deep', 'deep', 8],
  ['irregular objects', 'irregular', 8],
  ['100 KB of Japanese', 'japanese', 32],
  ['1,000 rows in Japanese', 'japaneseRows', 8],
  ['4 MB of text', 'text4m', 4],
  ['Map with shared objects', 'graph', 8],
  ['200 RegExps, left to V8', 'v8', 8],
];

const loadsIn = (place, name, column) =>
  ROWS.map(([title, load, inFlight, ...targets]) => ({
    title: `${name}, ${title}`,
    place,
    load,
    inFlight,
    target: targets[column],
  }));

const ON_THREADS = [
  ...loadsIn('thread', 'Threads', 0),
  {
    title: 'In-process, tiny, against threads',
    place: 'inline',
    against: 'thread',
    load: 'tiny',
    inFlight: 256,
    target: 8,
  },
].filter(wanted);
const IN_PROCESSES = loadsIn('process', 'Processes', 1).filter(wanted);

/** Tiny calls on threads, 256 in flight, as a share of the bare call's rate. */
const CALL_KINDS = [
  { title: 'Calls, with signal, deadline and metadata', kind: 'options', target: 0.55 },
  { title: 'Calls, the same with a new signal each', kind: 'ownSignal' },
  { title: 'Calls, with retry', kind: 'retry', target: 0.85 },
  { title: 'Calls, with a tracer', kind: 'tracer', target: 0.4 },
  { title: 'Calls, a child, thread to thread', kind: 'child', target: 0.25 },
  { title: "Calls, an actor's method", kind: 'actor', target: 0.3 },
  { title: "Calls, an actor's method, against comlink", kind: 'actor', against: 'comlink', target: 1 },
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

/** V8 optimises a function by how often it has run, so at a few thousand calls a second that would take too long. */
async function warmUp(contestant, inFlight) {
  await contestant.ask({ inFlight, ms: 12 * MS, calls: 30_000 });
  await contestant.ask({ inFlight, ms: 8 * MS });
}

/** Only those that return the value whole take part. */
async function throughput({ place, against = place, load, inFlight }, rounds) {
  const contestants = new Map();
  for (const library of ['overtree', ...PEERS[against]]) {
    const contestant = await startContestant(join(import.meta.dirname, 'support/contestant.js'), [
      library,
      library === 'overtree' ? place : against,
      load,
      rounds,
    ]);
    if (await contestant.ask('faithful')) {
      contestants.set(library, contestant);
      await warmUp(contestant, inFlight);
    } else if (library === 'overtree') throw new Error(`overtree spoilt the value of load "${load}".`);
    else await contestant.close();
  }
  const medians = await interleave([...contestants.keys()], ROUNDS, (library) =>
    contestants.get(library).ask({ inFlight, ms: MS }),
  );
  await Promise.all([...contestants.values()].map((contestant) => contestant.close()));
  const { overtree, ...peers } = medians;
  return { medians, ratio: overtree / Math.max(...Object.values(peers)) };
}

async function shareOfBare({ kind, against = 'bare' }) {
  const inFlight = 256;
  const contestants = {};
  for (const [column, name] of Object.entries({ this: kind, bare: against })) {
    contestants[column] = await startContestant(join(import.meta.dirname, 'support/call-kinds.js'), [name]);
    await warmUp(contestants[column], inFlight);
  }
  const medians = await interleave(Object.keys(contestants), ROUNDS, (column) =>
    contestants[column].ask({ inFlight, ms: MS }),
  );
  await Promise.all(Object.values(contestants).map((contestant) => contestant.close()));
  return { medians, ratio: medians.this / medians.bare };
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
    target ? `${target}×${ratio >= target ? '' : ', missed'}` : '',
  ]);
  if (rows.length > 0) printTable([unit, ...libraries, 'Ratio', 'Target'], rows);
  return results;
}

console.log(
  `${machine()}\nMedians of interleaved rounds. The ratio is to the fastest peer, or to the bare call; higher is better.\n`,
);
const rounds = roundsPerMs();
const rate = (n) => n.toLocaleString('en', { maximumFractionDigits: n < 100 ? 1 : 0 });
const results = [
  ...(await report('Tasks per second', ON_THREADS, (load) => throughput(load, rounds), rate)),
  ...(await report('Tasks per second', IN_PROCESSES, (load) => throughput(load, rounds), rate)),
  ...(await report('Calls per second', CALL_KINDS, shareOfBare, rate)),
  ...(await report('Milliseconds', LATENCY, latency, (ms) => ms.toFixed(1))),
];
if (flags.json) writeFileSync(flags.json, JSON.stringify({ machine: machine(), results }, null, 2));
