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

export const systemClock: Clock = {
  now,
  after(ms, callback) {
    const timer = startTimer(ms, callback);
    return () => clearTimeout(timer);
  },
};

/** `setTimeout` that takes `Infinity` to mean never. */
export function startTimer(ms: number, callback: () => void): NodeJS.Timeout | undefined {
  return ms === Infinity ? undefined : setTimeout(callback, Math.max(0, Math.ceil(ms)));
}
