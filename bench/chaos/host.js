// The process under test. main.js starts it, and is sent its progress and its findings.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSupervisor } from 'overtree';
import { watchPauses } from '../support/pauses.js';
import { Calls } from './calls.js';
import { START_TIMEOUT } from './faults/hung-setup.js';
import { mostUnreadMb } from './faults/output.js';
import { PROGRAM_CHILD, programsOf } from './faults/programs.js';
import { holdings, openedSince, openFiles } from './holdings.js';
import { Judge } from './judge.js';
import { openLedger, tally } from './ledger.js';
import { planner, seeded } from './plan.js';
import { IDS_PER_ROUND, Schedule } from './schedule.js';
import { HUNG_SETUP, keyedActor, MAX_RESULT_MB, processActor, threadActor } from './tasks.js';

const IN_FLIGHT = 256;
/** If no call settles for this long, those that are left are lost. */
const STALL_S = 60;

const options = JSON.parse(process.argv[2]);
const { tasks, seed, faults, rounds, ledger } = options;
const tell = (message) => process.send(message);
const ask = (message) => (tell(message), once(process, 'message'));
const peakRssMb = () => process.resourceUsage().maxRSS / 1024;
// Its standard error may be closed by then.
process.on('uncaughtExceptionMonitor', (error) => tell({ fatal: error?.stack ?? String(error) }));
process.on('warning', ({ stack }) => tell({ warning: stack }));
process.on('disconnect', () => process.exit());

function open() {
  const pool = { size: 2, spare: 1, maxResultMb: MAX_RESULT_MB, startTimeout: START_TIMEOUT };
  const backoff = { initial: 5, max: 200 };
  return createSupervisor({
    intensity: Infinity,
    pools: { thread: pool, process: { ...pool, memoryMb: 250 } },
    children: [
      { id: 'thread', actor: threadActor, backoff },
      { id: 'process', actor: processActor, backoff },
      { id: 'keyed', actor: keyedActor, keyed: { workers: 2, maxActive: 6 } },
      { ...PROGRAM_CHILD, backoff },
    ],
  });
}

let outlivedStop = 0;

async function holdingsAfterStop(sup) {
  await sup.stop();
  outlivedStop += (await programsOf()).length;
  await sleep(500);
  return holdings();
}

openLedger(ledger);
const pauses = watchPauses(10);
// Node starts some threads and descriptors of its own on first use.
const before = await holdingsAfterStop(await open());
const openBefore = openFiles();

const sup = await open();
const judge = new Judge(2 * tasks + (rounds + 1) * IDS_PER_ROUND, (example) => tell({ example }));
const calls = new Calls(sup, judge);
const injections = {};
const injected = (kind) => void (injections[kind] = (injections[kind] ?? 0) + 1);
const schedule = new Schedule(options, { sup, calls, judge, excuses: judge.excuses, injected, tell, ask });
const nextPlan = planner(seeded(seed), faults);
const heapMb = [];
let planned = 0;

/** The heap is measured after each quarter, with nothing in flight. */
async function run() {
  for (const quarter of [1, 2, 3, 4]) {
    const caller = async () => {
      while (planned < (tasks * quarter) / 4) {
        schedule.reach(planned++);
        await calls.make(nextPlan());
      }
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, caller));
    await schedule.over();
    pauses.excusing(globalThis.gc);
    heapMb.push(process.memoryUsage().heapUsed / 2 ** 20);
  }
}

async function untilStalled() {
  for (let idle = 0, settled = 0; idle < STALL_S; settled = calls.settled) {
    await sleep(1000);
    idle = calls.settled === settled ? idle + 1 : 0;
    tell({ progress: { planned, misblamed: judge.misblamed, rssMb: peakRssMb() } });
  }
  return true;
}

const began = performance.now();
const stalled = (await Promise.race([run(), untilStalled()])) === true;
const seconds = (performance.now() - began) / 1000;
const { submitted, settled, ends, deeds, longestMs } = calls;
const { pools, reasons } = sup.health();
const restarts = (list) => list.reduce((sum, each) => sum + each.restarts, 0);
const [replaced, restarted] = [restarts(pools), restarts(sup.whichChildren())];
const after = await holdingsAfterStop(sup);
const opened = openedSince(openBefore);
// These are read before the ledger is, which takes both time and memory.
const [pauseMs, rssMb] = [pauses.longest(), peakRssMb()];
const signed = tally(ledger, judge.ids);

const findings = {
  calls: { submitted, settled, ends, deeds, longestMs, seconds, stalled, reasons },
  injections: { ...injections, 'hung set-ups': signed[HUNG_SETUP] },
  verdicts: {
    ...judge.audit(signed),
    misblamed: judge.misblamed,
    excused: judge.excused,
    breaches: judge.breaches,
    survivors: judge.survivors + outlivedStop,
  },
  host: { replaced, restarted, before, after, opened, heapMb, rssMb, unreadMb: mostUnreadMb(), pauseMs },
};
process.send({ findings }, () => process.exit());
