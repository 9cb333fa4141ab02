import { isMainThread } from 'node:worker_threads';
import { defineTask } from 'overtree';
import { rate } from './rates';

export const price = defineTask({
  name: 'price',
  module: __filename,
  timeout: '1m',
  run: (amount: number) => ({ total: amount * rate(), pid: process.pid, isMainThread }),
});

export const spin = defineTask({
  name: 'spin',
  module: __filename,
  timeout: '100ms',
  run(): void {
    for (;;);
  },
});

export const plain = (amount: number): number => amount * rate();
