import { createRequire } from 'node:module';
import type { Queue, WaitingError, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { needDescriptors } from '../../../supervisor/base/descriptors.js';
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

/** With `require`, which unlike `import()` needs few descriptors at a time. */
function load(): Peers {
  needDescriptors();
  const require = createRequire(import.meta.url);
  const { Queue, Worker, WaitingError } = require('bullmq') as Omit<Peers, 'Redis'>;
  const { Redis } = require('ioredis') as Pick<Peers, 'Redis'>;
  return { Queue, Worker, WaitingError, Redis };
}
