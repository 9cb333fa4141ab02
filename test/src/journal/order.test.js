import fc from 'fast-check';
import t from 'tap';
import { becomes, host, scratch, sqliteAt } from '../../fixtures/journal/support.js';
import { tangle } from '../../fixtures/journal/tangle.js';
import { PLACES } from '../../support/index.js';

const kind = fc.constantFrom('step', 'nested', 'local', 'thread', 'failure', 'sleep', 'map', 'slow');
const branches = fc.array(fc.array(kind, { minLength: 1, maxLength: 5 }), { minLength: 2, maxLength: 6 });

for (const isolation of PLACES) {
  t.test(`${isolation}: parallel branches meet in the same order each time that the body runs`, async (t) => {
    const sup = await host(t, sqliteAt(t), { tangle });
    const property = fc.asyncProperty(branches, async (plan) => {
      const { file, lines } = scratch(t);
      const handle = await sup.runs.start(tangle, { file, plan }, { isolation });
      while ((await becomes(sup, handle.id, 'waiting')).waitingFor[0] !== 'again');
      await handle.signal('again');
      await handle.result;
      return lines().length === 2 && lines()[0] === lines()[1];
    });
    await t.resolves(fc.assert(property, { seed: 18, numRuns: 25 }));
  });
}
