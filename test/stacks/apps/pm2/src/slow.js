import { defineTask } from 'overtree';

/** It ends only when the host says so, which the host does once it has been told to stop. */
export const slow = defineTask({
  name: 'slow',
  module: import.meta.url,
  async run(_, ctx) {
    ctx.emit('working');
    return `${await ctx.receive()}`;
  },
});
