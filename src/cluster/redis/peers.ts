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
export async function loadPeers(): Promise<Peers> {
  if (peers) return peers;
  needDescriptors();
  return (peers = await importPeer('overtree/cluster', ['bullmq', 'ioredis'], load));
}

/** With `require`, which unlike `import()` needs few descriptors at a time. */
function load(): Peers {
  const require = createRequire(import.meta.url);
  const { Queue, Worker, WaitingError } = require('bullmq') as Omit<Peers, 'Redis'>;
  // BullMQ 5 brings the ioredis that it was made for, whichever the application has. BullMQ 6 uses the application's.
  const { Redis } = createRequire(require.resolve('bullmq'))('ioredis') as Pick<Peers, 'Redis'>;
  return { Queue, Worker, WaitingError, Redis };
}
