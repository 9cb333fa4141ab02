import { performance } from 'node:perf_hooks';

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

/**
 * For a timer that is about to judge something late. If it was this thread that was held up, an answer that came
 * in time is waiting to be read. It takes two turns of the event loop, as a reader may put its work off by one.
 */
export function afterPendingIo(callback: () => void): void {
  setImmediate(() => setImmediate(callback));
}
