/**
 * V8 frees young buffers only when 32 MB of them have piled up, and a stream makes them at both of its ends. It counts a
 * buffer that is never touched, which the system gives no memory. So one of that size, now and then, brings the minor
 * collection forward. It is also too large for glibc to take from its heap. If V8 changes, this merely does nothing.
 */
const THRESHOLD = 33 * 2 ** 20;
/** Found by measuring. Less is not better, most likely as buffers that are in use then survive into the old generation. */
const MOST_GARBAGE = 12 * 2 ** 20;
/** Smaller items bring enough ordinary garbage with them. */
const LARGE_ITEM = 8 * 1024;

let garbage = 0;

/** An item of this size has passed through this thread. */
export function countGarbage(bytes: number): void {
  if (bytes < LARGE_ITEM || (garbage += bytes) < MOST_GARBAGE) return;
  garbage = 0;
  // A bundler would remove a plain `new`, whose result nothing uses.
  Reflect.construct(ArrayBuffer, [THRESHOLD]);
}
