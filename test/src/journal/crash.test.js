// OVERTREE_CRASH_SEED picks another schedule.
import t from 'tap';
import { judge, undisturbedResults } from '../../fixtures/journal/crash/judge.js';
import { KILLS, momentToKill, SEED, seeded } from '../../fixtures/journal/crash/schedule.js';
import { SqliteWitness } from '../../fixtures/journal/crash/sqlite-witness.js';
import { Trial } from '../../fixtures/journal/crash/trial.js';
import { host, sqliteAt } from '../../fixtures/journal/support.js';

// Each wait has a limit of its own, and a busy machine may need long for them all.
t.setTimeout(0);

t.test(`SQLite: runs outlive ${KILLS} kills of their host (seed ${SEED})`, async (t) => {
  const expected = await undisturbedResults(t);
  const at = sqliteAt(t);
  // The witness needs the tables, however early the first kill comes.
  await (await host(t, at, {})).stop();
  const witness = new SqliteWitness(at.path);
  const trial = await Trial.start(t, () => at);
  const below = seeded(SEED);

  for (let kills = 0; kills < KILLS; kills++) {
    const victim = await trial.boot();
    await momentToKill(trial, victim, below);
    await trial.kill(victim);
    witness.afterDeathOf(victim.name);
  }

  const last = await trial.boot();
  const found = await trial.finish();
  witness.afterDeathOf(last.name);
  judge(t, trial, { expected, ...found, entries: witness.entries, signals: witness.signals() });
});
