import { defineActor, defineTask } from 'overtree';
import { keepInFlight } from './in-flight.js';
import tasks from './overtree-tasks.js';
import { add } from './work.js';

/** Measures from inside a worker, with each call a child on another thread. */
export const parent = defineTask({
  name: 'parent',
  module: import.meta.url,
  run: (order, ctx) => keepInFlight(order, (input) => ctx.run(tasks.add, input)),
});

export const adder = defineActor({
  name: 'adder',
  module: import.meta.url,
  timeout: 30_000,
  create: () => ({ add }),
});
