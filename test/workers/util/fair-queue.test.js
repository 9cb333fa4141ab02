import { equal, ok } from 'node:assert/strict';
import { FairQueue } from '#dist/workers/util/fair-queue.js';
import fc from 'fast-check';
import t from 'tap';

const KEYS = ['a', 'b', 'c', '', undefined];
const push = fc.record({ key: fc.constantFrom('a', 'a', ...KEYS), priority: fc.constantFrom(0, 0, 0, 0, 1) });
const step = fc.oneof({ weight: 4, arbitrary: push }, { weight: 3, arbitrary: fc.constant('pop') }, fc.nat());

t.test(
  'priority comes first, a key keeps its order, and no key is passed three times by another',
  async (t) => {
    const property = fc.property(fc.array(step, { size: 'large' }), (steps) => {
      const queue = new FairQueue();
      let items = [];
      /** For each waiting key, the keys that have been served at its priority since its last turn. */
      const passedBy = new Map();
      const firstOf = (key) =>
        items
          .filter((item) => item.key === key)
          .sort((a, b) => b.priority - a.priority || a.order - b.order)[0];
      for (const [order, step] of steps.entries()) {
        let gone;
        if (typeof step === 'object') {
          items.push({ ...step, order, heapIndex: -1 });
          queue.push(items.at(-1));
        } else if (items.length === 0) equal(queue.pop(), undefined);
        else if (step === 'pop') {
          gone = queue.peek();
          equal(queue.pop(), gone);
          equal(gone, firstOf(gone.key));
          ok(items.every(({ priority }) => priority <= gone.priority));
          for (const key of KEYS.filter((key) => firstOf(key)?.priority === gone.priority)) {
            passedBy.set(key, key === gone.key ? [] : [...(passedBy.get(key) ?? []), gone.key]);
            ok(passedBy.get(key).filter((other) => other === gone.key).length <= 2);
          }
        } else ok(queue.remove((gone = items[step % items.length])));
        if (gone) ok(!queue.remove(gone));
        items = items.filter((item) => item !== gone);
        for (const key of KEYS) if (!firstOf(key)) passedBy.delete(key);
        equal(queue.size, items.length);
      }
    });
    t.doesNotThrow(() => fc.assert(property, { seed: 5, numRuns: 100 }));
  },
);

t.test('a key that comes while a hog is being served is next', async (t) => {
  const queue = new FairQueue();
  const add = (key, order) => queue.push({ key, order, priority: 0, heapIndex: -1 });
  for (let order = 0; order < 5; order++) add('hog', order);
  queue.pop();
  add('quiet', 5);
  t.equal(queue.pop().key, 'quiet');
});
