import { cancelAll, type Cancellable } from './cancel-all.js';

/** One listener per signal, however many calls share it: an EventTarget adds and removes in linear time. */
const followers = new WeakMap<AbortSignal, Set<Cancellable>>();

function onAbort(this: AbortSignal): void {
  void cancelAll([...(followers.get(this) ?? [])], this.reason);
}

/** Cancels `call` when `signal` aborts. The signal must not have aborted yet. */
export function follow(signal: AbortSignal, call: Cancellable): void {
  let calls = followers.get(signal);
  if (!calls) {
    followers.set(signal, (calls = new Set()));
    signal.addEventListener('abort', onAbort);
  }
  calls.add(call);
}

export function unfollow(signal: AbortSignal, call: Cancellable): void {
  const calls = followers.get(signal);
  if (!calls?.delete(call) || calls.size > 0) return;
  followers.delete(signal);
  signal.removeEventListener('abort', onAbort);
}
