import { singleton } from './singleton.js';

/** `isWorker` is true in the threads and processes that a pool starts. */
export const thisThread = singleton('thread', () => ({ isWorker: false }));
