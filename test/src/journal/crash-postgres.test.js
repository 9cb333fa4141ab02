// OVERTREE_CRASH_SEED picks another schedule.
import t from 'tap';
import { judge, undisturbedResults } from '../../fixtures/journal/crash/judge.js';
import { PostgresWitness } from '../../fixtures/journal/crash/postgres-witness.js';
import { KILLS, momentToKill, SEED, seeded } from '../../fixtures/journal/crash/schedule.js';
import { Trial } from '../../fixtures/journal/crash/trial.js';
import { host, postgres, skip } from '../../fixtures/journal/support.js';

const HOSTS = 3;
const FREEZE_EVERY = 40;
const RESTART_EVERY = 70;

/** Stops a host in the middle of its work until the others have taken its runs, and have gone on with them. */
async function freeze(trial, witness, sleeper, other, below) {
  for (let taken = 0; taken === 0;) {
    await trial.progress(sleeper, 3 + below(10));
    const before = await witness.holdsOf(sleeper.name);
    await trial.progress(sleeper, 3);
    sleeper.freeze();
    await trial.until(async () => (await witness.holdsOf(sleeper.name)).held === 0);
    taken = (await witness.holdsOf(sleeper.name)).lost - before.lost;
    await trial.progress(other, 1 + below(10));
    sleeper.thaw();
  }
  await trial.progress(sleeper, 10);
}

async function restart(trial, server, busy, below) {
  await trial.progress(busy, 3 + below(20));
  await server.halt();
  await server.boot();
  await trial.progress(busy, 10);
}

// Each wait has a limit of its own, and a busy machine may need long for them all.
t.setTimeout(0);

t.test(
  `Postgres: runs outlive ${KILLS} kills among three hosts, freezes, and restarts of the server (seed ${SEED})`,
  { skip },
  async (t) => {
    const expected = await undisturbedResults(t);
    const server = await postgres(t);
    const at = server.at();
    // The witness needs the tables.
    await (await host(t, at, {})).stop();
    const witness = new PostgresWitness(at);
    await witness.install();
    const trial = await Trial.start(t, (name) => ({
      ...at,
      url: `${at.url}?application_name=${name}`,
      lease: '1s',
    }));
    // The choices of a freeze depend on the machine, so they must not use up those of the kills.
    const [below, belowAside] = [seeded(SEED), seeded(~SEED)];

    const hosts = [];
    while (hosts.length < HOSTS) hosts.push(await trial.boot());
    for (let kills = 1; kills <= KILLS; kills++) {
      const [victim] = hosts.splice(below(HOSTS), 1);
      await momentToKill(trial, victim, below);
      await trial.kill(victim);
      hosts.push(await trial.boot());

      if (kills % FREEZE_EVERY !== 0 && kills % RESTART_EVERY !== 0) continue;
      await trial.until(() => hosts.every(({ ready }) => ready));
      if (kills % FREEZE_EVERY === 0) await freeze(trial, witness, hosts[0], hosts[1], belowAside);
      else await restart(trial, server, hosts[0], belowAside);
    }

    const found = await trial.finish();
    judge(t, trial, {
      expected,
      ...found,
      entries: await witness.entries(),
      signals: await witness.signals(),
    });
    t.same(await witness.trespasses(), [], 'no host wrote to a run that it had lost');
  },
);
