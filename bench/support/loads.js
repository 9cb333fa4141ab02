import { isDeepStrictEqual } from 'node:util';
import { crunch } from './work.js';

/** About 0.6 KB as JSON. */
const record = (id) => ({
  id,
  customer: {
    name: 'Example Trading Limited',
    email: 'orders@example.com',
    country: 'NZ',
    vip: id % 2 === 0,
  },
  items: [1, 2, 3, 4, 5].map((n) => ({
    sku: `SKU-000${n}`,
    title: `Product number ${n}`,
    quantity: n,
    price: 9.99 + n,
  })),
  tags: ['priority', 'gift', 'repeat'],
  note: 'Leave the parcel with the neighbour if nobody is at home.',
});

const RECORDS = Array.from({ length: 64 }, (_, id) => record(id));

/** `check` is given the last result of each caller, outside the timed part. */
export const LOADS = {
  tiny: { task: 'add', input: (i) => ({ a: i, b: 1 }), check: ({ a, b }, sum) => sum === a + b },
  record: { task: 'echo', input: (i) => RECORDS[i % RECORDS.length], check: isDeepStrictEqual },
  cpu: { task: 'crunch', input: (_, rounds) => rounds, check: (rounds, value) => value === crunch(rounds) },
};

/** How many rounds of `crunch` take this machine a millisecond. */
export function roundsPerMs() {
  const timings = Array.from({ length: 15 }, () => {
    const began = performance.now();
    crunch(2_000_000);
    return performance.now() - began;
  });
  return Math.round(2_000_000 / Math.min(...timings));
}
