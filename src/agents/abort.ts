import pTimeout from 'p-timeout';

/** Waits for code that may ignore `signal`, but no longer than until it aborts. */
export function unlessAborted<T>(signal: AbortSignal, work: T | PromiseLike<T>): Promise<T> {
  const promise = Promise.resolve(work);
  // If the signal has already aborted, p-timeout never looks at the promise.
  promise.catch(() => {});
  return pTimeout(promise, { milliseconds: Infinity, signal });
}
