import { isMainThread } from 'node:worker_threads';
import { ClusterWorker, ThreadWorker } from 'poolifier';
import * as work from './work.js';

// poolifier has to be told which functions are asynchronous by their being declared so.
export default new (isMainThread ? ClusterWorker : ThreadWorker)({
  ...work,
  nap: async (ms) => work.nap(ms),
});
