import { setImmediate as nextTurn } from 'node:timers/promises';
import { Lookout } from '#dist/workers/wire/lookout.js';
import t from 'tap';

t.test(
  'a lookout that finds nothing goes to sleep, looks a last time, and lets ever more chances pass',
  async (t) => {
    const looks = [];
    const lookout = new Lookout(() => looks.push(lookout.awake));
    const taken = [];
    for (let chance = 0; chance < 5000; chance++) {
      if (!lookout.begin()) continue;
      taken.push(chance);
      while (lookout.awake) await nextTurn();
      t.equal(looks.at(-1), false);
    }
    const gaps = taken.slice(1).map((chance, index) => chance - taken[index]);
    t.strictSame(gaps, [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 1025, 1025]);

    const before = looks.length;
    await nextTurn();
    t.equal(looks.length, before, 'asleep, it does not look');
  },
);
