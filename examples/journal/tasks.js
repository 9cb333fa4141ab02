// An order, from payment to shipping. A line in effects.log stands for each call to another system.
import { randomUUID } from 'node:crypto';
import { appendFile } from 'node:fs/promises';
import { defineTask } from 'overtree';

const effect = (line) => appendFile('effects.log', `${line}\n`);
const common = { module: import.meta.url, isolation: 'thread', timeout: '30s' };

export const reserve = defineTask({
  ...common,
  name: 'reserve',
  run: ({ name }) => effect(`reserved ${name}`),
});

export const charge = defineTask({
  ...common,
  name: 'charge',
  // A child that a crash cuts short runs again with the same key, by which a payment provider knows a repeat.
  run: ({ invoice, total }, ctx) => effect(`charged ${total} for ${invoice}, with key ${ctx.idempotencyKey}`),
});

export const ship = defineTask({
  ...common,
  name: 'ship',
  run: ({ invoice }) => effect(`shipped ${invoice}`),
});

export const refund = defineTask({
  ...common,
  name: 'refund',
  run: ({ invoice }) => effect(`refunded ${invoice}`),
});

export const email = defineTask({
  ...common,
  name: 'email',
  run: ({ to, subject }) => effect(`emailed ${to}: ${subject}`),
});

/** This body runs again from the top after a restart or a wait, so it does no I/O of its own. */
export const fulfil = defineTask({
  ...common,
  name: 'fulfil',
  async run({ customer, items }, ctx) {
    // Outside a step, the number would differ each time, and the customer would be charged again.
    const invoice = await ctx.step('invoice', () => `INV-${randomUUID().slice(0, 8)}`);
    await ctx.map(reserve, items, { failFast: true }).toArray();
    const total = items.reduce((sum, { price }) => sum + price, 0);
    await ctx.run(charge, { invoice, total });

    // While it waits, the order holds no worker, and its timeout does not count.
    const { approved } = await ctx.waitFor('approval');
    await ctx.run(approved ? ship : refund, { invoice });
    if (approved) {
      // A real shop would wait for days. The time is stored, so a restart does not begin it again.
      await ctx.sleep('300ms');
      await ctx.run(email, { to: customer, subject: 'How was your order?' });
    }
    return { invoice, total, shipped: approved };
  },
});
