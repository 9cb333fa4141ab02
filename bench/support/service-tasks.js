import { threadId } from 'node:worker_threads';
import { defineActor, defineTask, transfer } from 'overtree';
import { crunch } from './work.js';

const module = import.meta.url;

export const CHUNK = 64 * 1024;

/** Each chunk is new, as one that was read from a file would be. */
function* itemsOf({ kind, count }) {
  for (let index = 0; index < count; index++)
    yield kind === 'chunks'
      ? Buffer.allocUnsafeSlow(CHUNK).fill(index)
      : { id: index, name: `row ${index}`, score: index / 3 };
}

export const produce = defineTask({
  name: 'produce',
  module,
  async *run(order) {
    yield* itemsOf(order);
  },
});

/** The same items as a web stream, with as much room ahead of its reader as a stream has by default. */
export const produceWeb = defineTask({
  name: 'produceWeb',
  module,
  run(order) {
    const items = itemsOf(order);
    const pull = (controller) => {
      const { done, value } = items.next();
      if (done) controller.close();
      else controller.enqueue(value);
    };
    const stream = new ReadableStream({ pull }, { highWaterMark: order.kind === 'chunks' ? 16 : 1024 });
    return transfer(stream, [stream]);
  },
});

export const countBytes = defineTask({
  name: 'countBytes',
  module,
  async run({ upload, bytesPerSecond }) {
    const pace = pacer(bytesPerSecond);
    let bytes = 0;
    for await (const chunk of upload) await pace((bytes += chunk.length));
    return bytes;
  },
});

/** A function that waits until so many bytes are due. */
export function pacer(bytesPerSecond) {
  const began = performance.now();
  return (bytes) => {
    const ms = began + (1000 * bytes) / bytesPerSecond - performance.now();
    return ms >= 1 && new Promise((resolve) => setTimeout(resolve, ms));
  };
}

export const tenantWork = defineTask({
  name: 'tenantWork',
  module,
  run: (rounds) => (crunch(rounds), undefined),
});

export const limitedWork = defineTask({
  name: 'limitedWork',
  module,
  limit: { concurrency: 2 },
  run: (rounds) => (crunch(rounds), undefined),
});

const add = ({ a, b }) => a + b;

export const plainAdd = defineTask({ name: 'plainAdd', module, run: add });

const addForTenants = (name, concurrency) =>
  defineTask({ name, module, key: (input) => input.tenant, perKey: { concurrency }, run: add });

export const keyedAdd = addForTenants('keyedAdd', 32);
export const serialAdd = addForTenants('serialAdd', 1);

/** What this thread holds, after a collection. */
export function heap() {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

class Empty {
  touch() {}

  /** Its thread, and what that holds. */
  heap() {
    return [threadId, heap()];
  }
}

export const emptyActor = defineActor({ name: 'emptyActor', module, create: () => new Empty() });
