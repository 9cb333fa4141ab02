import { pbkdf2Sync } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineActor, defineTask } from 'overtree';

/** State in a process of its own. After a crash it starts empty, and the poller fills it again. */
export const priceIndex = defineActor({
  name: 'priceIndex',
  module: import.meta.url,
  isolation: 'process',
  timeout: '1s',
  create() {
    const prices = new Map();
    return {
      update: (item, price) => void prices.set(item, price),
      lookUp: (item) => prices.get(item) ?? null,
    };
  },
});

/** Runs for as long as the service does. */
export const pollPrices = defineTask({
  name: 'pollPrices',
  module: import.meta.url,
  isolation: 'thread',
  async run(everyMs, ctx) {
    for (;;) {
      await ctx.actor('index').update('tea', 3 + Math.round(Math.random() * 100) / 100);
      await sleep(everyMs, undefined, { signal: ctx.signal });
    }
  },
});

/** CPU work, which its timeout sends to a thread. */
export const signQuote = defineTask({
  name: 'signQuote',
  module: import.meta.url,
  timeout: '1s',
  run: (quote) => pbkdf2Sync(JSON.stringify(quote), 'example', 2000, 16, 'sha256').toString('hex'),
});
