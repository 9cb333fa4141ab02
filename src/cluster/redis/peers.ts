import { closeSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';
import { devNull } from 'node:os';
import type { Queue, WaitingError, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { importPeer } from '../../shared/peer.js';

export interface Peers {
  readonly Queue: typeof Queue;
  readonly Worker: typeof Worker;
  readonly WaitingError: typeof WaitingError;
  readonly Redis: typeof Redis;
}

let peers: Peers | undefined;

/** A load that fails for want of file descriptors can be tried again. */
export function loadPeers(): Promise<Peers> {
  return importPeer('overtree/cluster', ['bullmq', 'ioredis'], () => Promise.resolve((peers ??= load())));
}

/**
 * Node remembers an `import()` that has failed, and a package.json that it could not open. `require` needs one
 * descriptor at a time, so it is not begun without one.
 */
function load(): Peers {
  closeSync(openSync(devNull, 'r'));
  const require = createRequire(import.meta.url);
  const { Queue, Worker, WaitingError } = require('bullmq') as Omit<Peers, 'Redis'>;
  const { Redis } = require('ioredis') as Pick<Peers, 'Redis'>;
  return { Queue, Worker, WaitingError, Redis };
}
