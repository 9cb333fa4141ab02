// npm run bench:journal [-- --quick] [--rounds N] [--json FILE] [steps | resume | waiting]
// The journal beside DBOS, on one Postgres server of its own that syncs every commit, and on SQLite.
// It fails if a target is missed. With --quick the sizes are too small to judge by.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startPostgres } from '../test/support/postgres.js';
import { inFreshProcess, machine, median, printTable, startContestant } from './support/measure.js';

const { values: flags, positionals } = parseArgs({
  options: {
    quick: { type: 'boolean' },
    rounds: { type: 'string', default: '5' },
    json: { type: 'string' },
  },
  allowPositionals: true,
});
const [ROUNDS, MS] = flags.quick ? [1, 50] : [Number(flags.rounds), 400];
const RESUMED = flags.quick ? [100, 1000] : [1000, 10_000];
const WAITING = flags.quick ? { count: 1000, warmUp: 100 } : { count: 100_000, warmUp: 5000 };

/** `target` is how many times DBOS's steps a second. In a short run, its start and its end weigh more. */
const LOADS = [
  { atOnce: 1, steps: 10, target: 1 },
  { atOnce: 64, steps: 10, target: 2 },
  { atOnce: 1, steps: 50, target: 1 },
  { atOnce: 64, steps: 50, target: 2 },
].slice(0, flags.quick ? 2 : undefined);
/** DBOS is given the better of two pools: its default, and a connection for every run with some to spare. */
const CONTENDERS = [
  { title: 'DBOS, pool of 10', library: 'dbos', database: 'Postgres', poolSize: 10 },
  { title: 'DBOS, pool of 70', library: 'dbos', database: 'Postgres', poolSize: 70 },
  { title: 'Postgres, ctx.step', library: 'overtree', database: 'Postgres', unit: 'step' },
  { title: 'Postgres, child task', library: 'overtree', database: 'Postgres', unit: 'child' },
  { title: 'SQLite, ctx.step', library: 'overtree', database: 'SQLite', unit: 'step' },
  { title: 'SQLite, child task', library: 'overtree', database: 'SQLite', unit: 'child' },
];
const DATABASES = ['Postgres', 'SQLite'];
/** Room for noise, far below the tenfold that a quadratic cost would show. */
const TOLERANCE = 1.25;
const MOST_BYTES = 1024;

const program = (name) => join(import.meta.dirname, 'journal', name);
const whole = (number) => Math.round(number).toLocaleString('en-US');

function judged(text, isMet) {
  if (flags.quick || isMet) return text;
  process.exitCode = 1;
  return `${text} MISSED`;
}

async function measureLoad(contestants, load) {
  const rates = contestants.map(() => []);
  // The first round warms up. Each begins with another contender, so that none always follows the same one.
  for (let round = 0; round <= ROUNDS; round++) {
    for (let turn = 0; turn < contestants.length; turn++) {
      const index = (round + turn) % contestants.length;
      const rate = await contestants[index].ask({ ...load, ms: MS });
      if (round > 0) rates[index].push(rate);
    }
  }
  return rates.map(median);
}

async function steps(fresh) {
  const contestants = [];
  const results = [];
  try {
    for (const contender of CONTENDERS) {
      const settings = JSON.stringify({ ...contender, at: fresh(contender.database) });
      contestants.push(await startContestant(program('contestant.js'), [settings]));
    }
    // Enough for the compiler, which a run at a time is not.
    if (!flags.quick) for (const { ask } of contestants) await ask({ atOnce: 64, steps: 10, ms: 2000 });
    for (const load of LOADS) results.push({ ...load, rates: await measureLoad(contestants, load) });
  } finally {
    await Promise.allSettled(contestants.map(({ close }) => close()));
  }

  const cell = ({ library, database }, index, { rates, target }) => {
    if (library === 'dbos' || database === 'SQLite') return whole(rates[index]);
    const ratio =
      rates[index] / Math.max(...rates.filter((_, other) => CONTENDERS[other].library === 'dbos'));
    return judged(`${whole(rates[index])} (${ratio.toFixed(2)}×)`, ratio >= target);
  };
  printTable(
    ['Steps a second', ...results.map(({ atOnce, steps }) => `${atOnce} at once, ${steps} steps`)],
    [
      ...CONTENDERS.map((each, index) => [each.title, ...results.map((result) => cell(each, index, result))]),
      ['Target, on Postgres', ...results.map(({ target }) => `${target}× DBOS`)],
    ],
  );
  return { contenders: CONTENDERS.map(({ title }) => title), loads: results };
}

async function onEach(fresh, name, settings) {
  const results = [];
  for (const database of DATABASES) {
    const args = [JSON.stringify({ at: fresh(database), ...settings })];
    results.push({ database, found: await inFreshProcess(program(name), args, ['--expose-gc']) });
  }
  return results;
}

async function resume(fresh) {
  const results = await onEach(fresh, 'resume.js', { sizes: RESUMED, rounds: ROUNDS });
  const factor = RESUMED[1] / RESUMED[0];
  printTable(
    ['To resume', ...RESUMED.map((size) => `${whole(size)} children`), `Time, for ${factor}× the children`],
    results.map(({ database, found: [few, many] }) => [
      database,
      ...[few, many].map((ms) => `${ms.toFixed(1)} ms`),
      judged(`${(many / few).toFixed(1)}×`, many / few <= factor * TOLERANCE),
    ]),
  );
  return results;
}

async function waiting(fresh) {
  const results = await onEach(fresh, 'waiting.js', WAITING);
  const bytes = (each) => judged(`${whole(each)} B`, each < MOST_BYTES);
  const rows = {
    'Busy workers': ({ busy }) => judged(busy, busy === 0),
    'Heap each, handles dropped': ({ dropped }) => bytes(dropped.heap),
    'Resident each, handles dropped': ({ dropped }) => bytes(dropped.resident),
    'Heap each, handles kept': ({ kept }) => bytes(kept.heap),
    'Resident each, handles kept': ({ kept }) => bytes(kept.resident),
    'In the database, each': ({ stored }) => bytes(stored),
    'Started and left waiting, a second': ({ perSecond }) => whole(perSecond),
    'Then signalled, and finished': ({ finished }) => finished,
  };
  printTable(
    [`${whole(WAITING.count)} waiting runs`, ...DATABASES],
    Object.entries(rows).map(([title, cell]) => [title, ...results.map(({ found }) => cell(found))]),
  );
  return results;
}

const parts = Object.entries({ steps, resume, waiting }).filter(([name]) =>
  name.includes(positionals[0] ?? ''),
);
if (parts.length === 0) throw new Error(`The parts are steps, resume and waiting, not "${positionals[0]}".`);

const server = await startPostgres({ fsync: 'on', synchronous_commit: 'on', max_connections: 200 });
// Beside the server's data, so that both sync to one disk.
const folder = mkdtempSync(join(tmpdir(), 'overtree-bench-'));
let journals = 0;
const fresh = (database) =>
  database === 'SQLite'
    ? { path: join(folder, `${++journals}.db`) }
    : { url: server.url, schema: `bench_${++journals}` };

try {
  console.log(`${machine()}\n`);
  const results = {};
  for (const [name, part] of parts) results[name] = await part(fresh);
  if (flags.json) writeFileSync(flags.json, JSON.stringify({ machine: machine(), results }, null, 2));
} finally {
  await server.remove();
  rmSync(folder, { recursive: true });
}
