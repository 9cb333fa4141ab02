import { deepStrictEqual } from 'node:assert';
import { NumberMap } from '#dist/workers/util/number-map.js';
import fc from 'fast-check';
import t from 'tap';

t.test('it behaves as a Map does, also for keys that share a slot', async (t) => {
  const key = fc.tuple(fc.integer({ min: -2, max: 2 }), fc.nat(2)).map(([lap, slot]) => 256 * lap + slot);
  const property = fc.property(fc.array(fc.tuple(key, fc.boolean()), { size: 'medium' }), (steps) => {
    const [slots, map] = [new NumberMap(), new Map()];
    for (const [value, [key, add]] of steps.entries()) {
      if (!add) (slots.delete(key), map.delete(key));
      else if (!map.has(key)) (slots.add(key, value), map.set(key, value));
      deepStrictEqual(
        [slots.size, slots.get(key), new Set(slots.values())],
        [map.size, map.get(key), new Set(map.values())],
      );
    }
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 3 }));
});
