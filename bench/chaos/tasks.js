import { setTimeout as sleep } from 'node:timers/promises';
import { defineActor, defineTask } from 'overtree';
import { sign } from './ledger.js';
import { USUAL_TIMEOUT } from './plan.js';

export const MAX_RESULT_MB = 16;
export const THREAD_ACTOR_TIMEOUT = 3000;
/** What every hung set-up signs the ledger with. No call has this id. */
export const HUNG_SETUP = 0;
/** How many calls of `limitedDeed` may run at once. */
export const LIMIT = 3;

/** What the judge is told of an outcome. It is plain data, so that a parent can return its child's. */
export function describeEnd({ id, status, value, error }) {
  if (status === 'ok') return { status, value };
  const { code, message, reason, signal, limit, timeout, deadline, pool } = error;
  return {
    execution: id,
    at: Date.now(),
    status,
    code,
    message,
    reason,
    signal,
    limit,
    timeout,
    deadline,
    pool,
  };
}

/** On a clock that all threads and processes share. */
const moment = () => Number(process.hrtime.bigint()) / 1e6;

const echo = (id, _, { payload }) => ({ id, payload });

/** What a call does after it has signed the ledger. A parent's children sign as `id + 1` and up. */
const DEEDS = {
  add: (id) => id + 1,
  nap: (id, { signal }) => sleep(3, id + 1, { signal }),
  async span(id, { signal }) {
    const from = moment();
    await sleep(2, undefined, { signal });
    return { id, from, to: moment() };
  },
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
  bytes: echo,
  text: echo,
  oversize: () => 'x'.repeat(1.5 * MAX_RESULT_MB * 2 ** 20),
  /** 3 MB in all. */
  print(id, { log }) {
    const line = `${id} `.padEnd(2 ** 15, '.');
    for (let i = 0; i < 32; i++) {
      console.log(line);
      console.error(line);
      log.warn({ line }, 'A long line.');
    }
    return id + 1;
  },
  async parent(id, ctx, { child }) {
    return describeEnd(await ctx.spawn(deed, { id: id + 1, does: child.does }, child.options).outcome);
  },
  wait: (_, { signal }) =>
    new Promise((_, reject) => {
      signal.throwIfAborted();
      signal.addEventListener('abort', () => reject(signal.reason));
    }),
  wide(id, ctx, { child: { count, options } }) {
    const start = (_, index) => ctx.run(deed, { id: id + 1 + index, does: 'wait' }, options);
    const children = Array.from({ length: count }, start);
    ctx.emit('spawned');
    // It stays until it is cancelled, even if its children find no worker.
    void Promise.allSettled(children);
    return DEEDS.wait(id, ctx);
  },
};

function perform(order, ctx) {
  sign(order.id);
  return DEEDS[order.does](order.id, ctx, order);
}

export const deed = defineTask({ name: 'deed', module: import.meta.url, run: perform });

export const limitedDeed = defineTask({
  name: 'limitedDeed',
  module: import.meta.url,
  limit: { concurrency: LIMIT },
  perKey: { concurrency: 1 },
  sticky: true,
  run: perform,
});

const hanging = (name, hang) =>
  defineTask({ name, module: import.meta.url, setup: () => (sign(HUNG_SETUP), hang()), run: perform });

export const hangsAwaiting = hanging('hangsAwaiting', () => sleep(2 ** 30));
export const hangsBlocking = hanging('hangsBlocking', () =>
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
);

const create = (_, ctx) => ({ act: (order) => perform(order, ctx) });

export const threadActor = defineActor({
  name: 'threadActor',
  module: import.meta.url,
  timeout: THREAD_ACTOR_TIMEOUT,
  create,
});
export const processActor = defineActor({
  name: 'processActor',
  module: import.meta.url,
  isolation: 'process',
  timeout: USUAL_TIMEOUT,
  memoryMb: 250,
  create,
});
export const keyedActor = defineActor({
  name: 'keyedActor',
  module: import.meta.url,
  create(_, ctx) {
    const born = moment();
    let count = 0;
    return {
      async act(order) {
        if (order.does !== 'count') return perform(order, ctx);
        sign(order.id);
        await sleep(1);
        return { id: order.id, born, count: ++count };
      },
    };
  },
});
