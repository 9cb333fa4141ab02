import { setTimeout as sleep } from 'node:timers/promises';
import { defineActor, defineTask } from 'overtree';
import { sign } from './ledger.js';

/** What a call does after it has signed the ledger. A parent's child signs as `id + 1`. */
const DEEDS = {
  add: (id) => id + 1,
  nap: (id, { signal }) => sleep(3, id + 1, { signal }),
  throw(id) {
    throw new Error(`thrown by ${id}`);
  },
  stray(id) {
    setImmediate(() => JSON.parse('{'));
    return id + 1;
  },
  exit: () => process.exit(7),
  loop() {
    for (;;);
  },
  hog() {
    for (const kept = []; ;) kept.push(Buffer.alloc(2 ** 20, 1));
  },
  async parent(id, ctx, { ledger, child }) {
    const { status, value, error } = await ctx.spawn(
      deed,
      { id: id + 1, ledger, does: child.does },
      child.options,
    ).outcome;
    return { status, value, message: error?.message, reason: error?.reason, signal: error?.signal };
  },
};

export const deed = defineTask({
  name: 'deed',
  module: import.meta.url,
  run(order, ctx) {
    sign(order.ledger, order.id);
    return DEEDS[order.does](order.id, ctx, order);
  },
});

const create = (_, ctx) => ({
  act({ id, ledger, does }) {
    sign(ledger, id);
    return DEEDS[does](id, ctx);
  },
});

export const threadActor = defineActor({
  name: 'threadActor',
  module: import.meta.url,
  timeout: '3s',
  create,
});
export const processActor = defineActor({
  name: 'processActor',
  module: import.meta.url,
  isolation: 'process',
  memoryMb: 250,
  create,
});
