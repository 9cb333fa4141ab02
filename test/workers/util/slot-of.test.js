import { slotOf } from '#dist/workers/util/slot-of.js';
import t from 'tap';

const COUNT = 20_000;
const SHAPES = [(n) => `${n}`, (n) => `tenant-${n * 1024}`, (n) => `${n.toString(2)}.example`];
const SETS = SHAPES.map((shape) => Array.from({ length: COUNT }, (_, n) => shape(n)));

t.test('keys that are much alike are spread evenly', async (t) => {
  for (const slots of [1, 2, 3, 8, 17]) {
    const shares = SETS.flatMap((keys) => {
      const counts = Array(slots).fill(0);
      for (const key of keys) counts[slotOf(key, slots)]++;
      return counts.map((count) => (count * slots) / COUNT);
    });
    t.ok(
      shares.every((share) => Math.abs(share - 1) < 0.1),
      `over ${slots}`,
      { shares },
    );
  }
});

t.test('with one slot more, a key stays or moves to the new one', async (t) => {
  for (const slots of [1, 2, 7, 16])
    t.ok(['', ...SETS[0]].every((key) => [slotOf(key, slots), slots].includes(slotOf(key, slots + 1))));
});
