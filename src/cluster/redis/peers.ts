import type { Queue, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { importPeer } from '../../shared/peer.js';

export interface Peers {
  readonly Queue: typeof Queue;
  readonly Worker: typeof Worker;
  readonly Redis: typeof Redis;
}

export function loadPeers(): Promise<Peers> {
  return importPeer('overtree/cluster', ['bullmq', 'ioredis'], async () => {
    const [{ Queue, Worker }, { Redis }] = await Promise.all([import('bullmq'), import('ioredis')]);
    return { Queue, Worker, Redis };
  });
}
