const { isMainThread } = require('node:worker_threads');
const { defineTask } = require('overtree');
const { rate } = require('./rates');

exports.price = defineTask({
  name: 'price',
  module: __filename,
  timeout: '1m',
  run: (amount) => ({ total: amount * rate(), pid: process.pid, isMainThread }),
});

exports.spin = defineTask({
  name: 'spin',
  module: __filename,
  timeout: '100ms',
  run() {
    for (;;);
  },
});

exports.plain = (amount) => amount * rate();
