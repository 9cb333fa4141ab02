// npm run bench:overload [-- --quick] [PATTERN]
// How much useful work overtree and piscina do, on 2 threads, when they are offered more than they can finish.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { roundsPerMs } from './support/loads.js';
import { inFreshProcess, machine, printTable } from './support/measure.js';

const { values: flags, positionals } = parseArgs({
  options: { quick: { type: 'boolean' } },
  allowPositionals: true,
});
const TIMES = flags.quick
  ? { deadline: 200, warmUpMs: 220, measureMs: 200 }
  : { deadline: 500, warmUpMs: 1500, measureMs: 5500 };
const MULTIPLES = flags.quick ? [3] : [0.8, 1, 3, 10];
const TASK_MS = 20;
/** The share of its capacity that overtree is to keep when it is offered more. */
const TARGET = 0.8;

const LOADS = [
  { title: 'Small inputs', bytes: 100 },
  { title: '1 MB inputs', bytes: 2 ** 20 },
].filter(({ title }) => new RegExp(positionals[0] ?? '', 'i').test(title));

const rounds = TASK_MS * roundsPerMs();

function offer(cell) {
  const args = [JSON.stringify({ ...TIMES, rounds, ...cell })];
  return inFreshProcess(join(import.meta.dirname, 'support/offer.js'), args, [], { stderr: 'ignore' });
}

async function compare({ title, bytes }) {
  const capacity = {};
  for (const library of ['overtree', 'piscina']) capacity[library] = (await offer({ library, bytes })).useful;
  // A full queue takes half the deadline to clear, so what is let in has time to finish.
  const maxQueue = Math.ceil((capacity.piscina * TIMES.deadline) / 2000);
  const pools = [
    ['overtree', { library: 'overtree' }],
    ['piscina, `signal`', { library: 'piscina' }],
    [`piscina, \`maxQueue: ${maxQueue}\``, { library: 'piscina', maxQueue }],
  ];

  const rows = [];
  for (const multiple of MULTIPLES) {
    for (const [name, pool] of pools) {
      const full = capacity[pool.library];
      const { useful, p99, rssMb } = await offer({ ...pool, bytes, perSecond: multiple * full });
      const share = useful / full;
      const hasTarget = pool.library === 'overtree' && multiple > 1;
      rows.push([
        `${multiple}×`,
        name,
        useful.toFixed(1),
        `${Math.floor(100 * share)}%`,
        p99?.toFixed(0) ?? '',
        rssMb.toFixed(0),
        hasTarget ? `${100 * TARGET}%${share >= TARGET ? '' : ', missed'}` : '',
      ]);
    }
  }
  const capacities = Object.entries(capacity).map(([library, rate]) => `${library} ${rate.toFixed(1)}`);
  console.log(`${title}. Capacity in calls per second: ${capacities.join(', ')}.\n`);
  printTable(
    ['Offered', 'Pool', 'Useful per second', 'Of capacity', 'p99 ms', 'Peak RSS MB', 'Target'],
    rows,
  );
}

console.log(
  `${machine()}\nTasks of ${TASK_MS / 2} to ${1.5 * TASK_MS} ms. A result is useful if it comes within ${TIMES.deadline} ms.\n`,
);
for (const load of LOADS) await compare(load);
