import { defineTask } from 'overtree';
import { sign } from '../ledger.js';

const ENDINGS = {
  stream() {},
  streamThrow(id) {
    throw new Error(`thrown by ${id}`);
  },
  streamExit: () => process.exit(7),
  streamLoop() {
    for (;;);
  },
};

/** Gives back its streamed input, and then ends as it is told to. */
export const streamDeed = defineTask({
  name: 'streamDeed',
  module: import.meta.url,
  async *run({ id, does, items }) {
    sign(id);
    yield* items;
    ENDINGS[does](id);
  },
});
