// CommonJS, because a cluster worker that loads as an ES module misses its pool's first message.
const { isMainThread } = require('node:worker_threads');
const { ClusterWorker, ThreadWorker } = require('poolifier');
const work = require('./work.js');

// poolifier awaits only the functions that are declared async.
module.exports = new (isMainThread ? ClusterWorker : ThreadWorker)({
  ...work,
  nap: async (ms) => work.nap(ms),
});
