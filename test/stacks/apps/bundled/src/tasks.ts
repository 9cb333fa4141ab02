import { isMainThread } from 'node:worker_threads';
import { defineTask, importTask } from 'overtree';
import { rate } from '@/rates';
import { record } from './ledger';

export const price = defineTask({
  name: 'price',
  module: import.meta.url,
  timeout: '1m',
  run: (amount: number) => ({ total: amount * rate(), pid: process.pid, isMainThread }),
});

export const spin = defineTask({
  name: 'spin',
  module: import.meta.url,
  timeout: '100ms',
  run(): void {
    for (;;);
  },
});

const shout = importTask<string, string>(new URL('./shout.ts', import.meta.url));

/** Its children are in other modules. One runs on a further worker, and one on the host. */
export const order = defineTask({
  name: 'order',
  module: import.meta.url,
  isolation: 'thread',
  run: async (item: string, ctx) => ctx.run(record, await ctx.run(shout, item)),
});
