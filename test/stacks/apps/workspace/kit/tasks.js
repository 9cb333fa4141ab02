// A package of the workspace. The application cannot see its dependencies, and they are not bundled.
import ms from 'ms';
import { defineTask, importTask } from 'overtree';

export class Late extends Error {}

export const late = defineTask({
  name: 'late',
  module: import.meta.url,
  timeout: '1m',
  errors: [Late],
  run() {
    throw new Late(`${process.env.SHOP} is ${ms(60_000)} late`);
  },
});

export const size = importTask(new URL('./size.js', import.meta.url), { timeout: '1m' });
