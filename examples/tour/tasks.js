import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { defineTask } from 'overtree';

/** About how many bytes are hashed and compressed in a millisecond. */
const BYTES_PER_MS = 16_000;

export const digest = defineTask({
  name: 'digest',
  module: import.meta.url,
  timeout: '30s',
  // The classifier keeps what is cheap in-process, and sends the rest to threads.
  hints: ({ bytes }) => ({ cpuMs: bytes.length / BYTES_PER_MS }),
  run: ({ bytes }) => ({
    sha256: createHash('sha256').update(bytes).digest('hex'),
    gzipped: gzipSync(bytes, { level: 1 }),
  }),
});

function findEnd(list) {
  while (list.next) list = list.next;
  return list;
}

export const endlessLoop = defineTask({
  name: 'endless loop',
  module: import.meta.url,
  timeout: '300ms',
  run() {
    const ring = {};
    ring.next = ring;
    return findEnd(ring);
  },
});

export const quitter = defineTask({
  name: 'process.exit',
  module: import.meta.url,
  isolation: 'thread',
  run: () => process.exit(1),
});

export const memoryHog = defineTask({
  name: 'memory hog',
  module: import.meta.url,
  hints: { requiresIsolation: true },
  run() {
    for (const kept = []; ;) kept.push(Buffer.alloc(2 ** 20, 1));
  },
});

export const flaky = defineTask({
  name: 'flaky',
  retry: { attempts: 3 },
  run(_, { attempt }) {
    if (attempt < 3) throw new Error('connection reset');
    return `succeeded on attempt ${attempt}`;
  },
});
