import { defineTask } from 'overtree';

const untilCancelled = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

export const waiter = defineTask({
  name: 'waiter',
  module: import.meta.url,
  run: (_, ctx) => untilCancelled(ctx),
});

export const parentOfMany = defineTask({
  name: 'parentOfMany',
  module: import.meta.url,
  run: ({ count, isolation }, ctx) =>
    Promise.all(Array.from({ length: count }, (_, index) => ctx.run(waiter, index, { isolation }))),
});
