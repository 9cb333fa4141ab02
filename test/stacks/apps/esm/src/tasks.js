import { isMainThread } from 'node:worker_threads';
import { defineTask } from 'overtree';
import { rate } from './rates.js';

export const price = defineTask({
  name: 'price',
  module: import.meta.url,
  timeout: '1m',
  run: (amount) => ({ total: amount * rate(), pid: process.pid, isMainThread }),
});

export const spin = defineTask({
  name: 'spin',
  module: import.meta.url,
  timeout: '100ms',
  run() {
    for (;;);
  },
});

export const plain = (amount) => amount * rate();
