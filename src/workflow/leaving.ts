/** In a run, an attempt that only waits is ended, and the promises that it was waiting for never settle. */
import { fieldOf } from '../../supervisor/base/errors.js';
import { isInRun } from '../extension.js';
import type { TaskContext } from '../index.js';

export function hasLeft({ signal }: TaskContext): boolean {
  return signal.aborted && fieldOf(signal.reason as Error, 'code') === 'ERR_RUN_WAITING';
}

/** Like `work`, but it rejects if the attempt leaves to wait, so that the `finally` blocks around it run. */
export function unlessLeft<T>(ctx: TaskContext, work: Promise<T>): Promise<T> {
  if (!isInRun(ctx)) return work;
  const { signal } = ctx;
  return new Promise((resolve, reject) => {
    const onAbort = (): void => void (hasLeft(ctx) && reject(signal.reason as Error));
    signal.addEventListener('abort', onAbort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}
