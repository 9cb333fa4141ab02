import { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { Stint } from './stint.js';

const origin = -performance.now() + Number(process.hrtime.bigint()) / 1e6;

/** Milliseconds on the machine's monotonic clock: readings from other threads and processes compare. */
export function now(): number {
  return origin + performance.now();
}

/** Time as the tree sees it. Tests inject their own. */
export interface Clock {
  now(): number;
  /** Calls back once after `ms`, unless the returned function is called first. */
  after(ms: number, callback: () => void): () => void;
}

function realClock(keepsAlive: boolean): Clock {
  return {
    now,
    after(ms, callback) {
      const timer = startTimer(ms, callback);
      if (!keepsAlive) timer?.unref();
      return () => clearTimeout(timer);
    },
  };
}

export const systemClock = realClock(true);
/** Its timers do not keep the process alive. */
export const backgroundClock = realClock(false);

/** `setTimeout` that takes `Infinity` to mean never. */
export function startTimer(ms: number, callback: () => void): NodeJS.Timeout | undefined {
  return ms === Infinity ? undefined : setTimeout(callback, Math.max(0, Math.ceil(ms)));
}

/** Thousands of timers may fall due together, so their callbacks take turns with I/O. */
const due = new Set<() => void>();

/**
 * For a timer that is about to judge something late. If it was this thread that was held up, an answer that came
 * in time is waiting to be read. It waits for two turns of the event loop, as a reader may put its work off by one.
 */
export function afterPendingIo(callback: () => void): void {
  const context = new AsyncResource('overtree.timer');
  const join = (): void => {
    if (due.size === 0) setImmediate(callDue);
    due.add(() => context.runInAsyncScope(callback));
  };
  setImmediate(() => setImmediate(join));
}

function callDue(): void {
  const stint = new Stint();
  try {
    for (const callback of due) {
      if (stint.spent()) return;
      due.delete(callback);
      callback();
    }
  } finally {
    if (due.size > 0) setImmediate(callDue);
  }
}
