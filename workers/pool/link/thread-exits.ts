/**
 * Node's inspector can crash the process if it attaches to a thread, or writes to one, just as that ends. A session attaches
 * to every thread, so it is used only while none is known to be ending.
 */
import { realTimer, type Timer } from '../../../supervisor/base/timers.js';

/** A thread that takes longer is in a native call or a teardown, and its end is no nearer now than at any other time. */
const LONGEST_EXIT_MS = 250;

/** By thread id. */
const ending = new Map<number, Timer>();
const waiting: (() => void)[] = [];

export function threadIsEnding(threadId: number): void {
  ending.get(threadId)?.close();
  ending.set(threadId, realTimer(LONGEST_EXIT_MS, () => threadHasEnded(threadId)).unref());
}

export function threadHasEnded(threadId: number): void {
  ending.get(threadId)?.close();
  ending.delete(threadId);
  if (ending.size === 0) for (const callback of waiting.splice(0)) callback();
}

/** Calls back, at once if it can, when no thread is ending. */
export function betweenExits(callback: () => void): void {
  if (ending.size === 0) callback();
  else waiting.push(callback);
}
