import { decode, encodeResult } from '#dist/src/shared/stored/values.js';
import { BY_BYTES, BY_THREAD, pack, unpack, unpackCopy } from '#dist/workers/values/values.js';
import fc from 'fast-check';
import t from 'tap';
import { echo, fickle } from '../../fixtures/tasks.js';
import { start, WORKERS } from '../../support/index.js';
import { cloneable, expectCopyOf, scribbleOn } from '../../support/values.js';

t.test(
  'the codec gives what structuredClone gives, whatever is done to the value or to a copy',
  async (t) => {
    const property = fc.property(cloneable, fc.constantFrom(BY_BYTES, BY_THREAD), (value, crossing) => {
      const check = expectCopyOf(value);
      const packed = pack(value, crossing);
      scribbleOn(unpackCopy(packed));
      const copy = unpack(packed);
      packed.release();
      // This takes the memory that was just released.
      pack([1, value], crossing).release();
      check(copy);
    });
    t.doesNotThrow(() => fc.assert(property, { seed: 11, numRuns: 500, endOnFailure: true }));
  },
);

t.test('what is written for Redis is version 15, and V8 reads it as it would its own', async (t) => {
  const property = fc.property(cloneable, (value) => {
    const encoded = JSON.parse(JSON.stringify(encodeResult('task', value)));
    expectCopyOf(value)(decode(encoded));
    return typeof encoded === 'string' || Buffer.from(encoded.v8, 'base64')[1] === 15;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 14, numRuns: 200, endOnFailure: true }));
});

for (const place of WORKERS) {
  t.test(
    `${place}: values come back whole while workers are recalled from, killed and replaced`,
    async (t) => {
      const sup = await start(t, {
        defaults: { isolation: place },
        pools: { [place]: { size: 2, maxTasks: 150, spare: 1 } },
      });
      const fates = fc.sample(fc.nat(39), { seed: 16, numRuns: 200 });
      // Copied, as the generator shares its constants between values.
      const values = fc
        .sample(cloneable, { seed: 15, numRuns: fates.length })
        .map((value) => unpack(pack(value)));
      // Measured as short, calls are sent ahead, where they can be caught behind a fault.
      const warm = () => Promise.all(Array.from({ length: 60 }, () => sup.run(fickle, {})));
      const statuses = {};

      for (let from = 0; from < values.length; from += 40) {
        await warm();
        const calls = values.slice(from, from + 40).map(async (value, index) => {
          const fate = ['exit', 'spin', 'stray', 'urgent', 'exit once'][fates[from + index]];
          const options = {
            urgent: { priority: 1 },
            spin: { timeout: 30, grace: 0 },
            'exit once': { retry: { attempts: 2, backoff: { initial: 0 } } },
          }[fate];
          const check = expectCopyOf(value);
          const { outcome } = sup.spawn(fickle, { value, fate }, options);
          scribbleOn(value);
          const { status, value: copy } = await outcome;
          statuses[status] = (statuses[status] ?? 0) + 1;
          if (status !== ({ exit: 'crashed', spin: 'timeout' }[fate] ?? 'ok'))
            throw new Error(`${fate}: ${status}`);
          return status === 'ok' ? () => check(copy) : () => {};
        });
        // Only once all have come, in case a later one has written over an earlier.
        for (const check of await Promise.all(calls)) check();
      }

      t.ok(statuses.ok > 150 && statuses.crashed > 1 && statuses.timeout > 1, JSON.stringify(statuses));
      t.equal(await sup.run(echo, 1), 1);
      t.equal(sup.health().pools.find(({ name }) => name === place).queuedMb, 0);
    },
  );
}
