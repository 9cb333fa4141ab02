import { pbkdf2Sync } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineTask } from 'overtree';

export const hashPassword = defineTask({
  name: 'hashPassword',
  module: import.meta.url,
  isolation: 'thread',
  run: (password) => pbkdf2Sync(password, 'salt', 20_000, 32, 'sha256').toString('hex'),
});

/** The pattern backtracks without end on a long title that it does not match. */
function isPlainTitle(title) {
  return /^(\w+\s?)+$/.test(title);
}

export const checkTitle = defineTask({
  name: 'checkTitle',
  module: import.meta.url,
  isolation: 'thread',
  timeout: '1s',
  describe: (title) => ({ title }),
  run: isPlainTitle,
});

export const charge = defineTask({
  name: 'charge',
  retry: { attempts: 2 },
  async run(order, { signal }) {
    await sleep(20 + 100 * Math.random(), undefined, { signal });
    if (order % 10 === 0) throw new Error('The bank did not answer.');
  },
});
