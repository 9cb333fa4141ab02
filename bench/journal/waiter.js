import { defineTask } from 'overtree';

export const waiter = defineTask({
  name: 'waiter',
  module: import.meta.url,
  isolation: 'thread',
  run: async (number, ctx) => number + (await ctx.waitFor('go')),
});
