import type { TransferListItem } from 'node:worker_threads';
import * as threads from 'node:worker_threads';
import { invalidOption } from '../../supervisor/base/options.js';
import { singleton } from '../util/singleton.js';

const marks = singleton('transfers', () => new WeakMap<object, TransferListItem[]>());
/** Whether this thread has ever marked a value. */
export const marking = singleton('marking', () => ({ used: false }));

/**
 * Marks `transferables`, which `value` contains, to be moved instead of copied when `value` next crosses to
 * or from a thread. Returns `value`. To a process, and as an input that a retry may need, they are copied.
 */
export function transfer<T extends object>(
  value: T,
  transferables: readonly (ArrayBufferLike | ArrayBufferView | TransferListItem)[],
): T {
  if (Object(value) !== value) throw invalidOption('value', 'an object', value);
  if (!Array.isArray(transferables) || !transferables.every((item) => Object(item) === item)) {
    throw invalidOption(
      'transferables',
      'an array of ArrayBuffers or other transferable objects',
      transferables,
    );
  }
  const items = transferables.map((item: object) => (ArrayBuffer.isView(item) ? item.buffer : item));
  marking.used = true;
  marks.set(value, items.filter(isMovable) as TransferListItem[]);
  return value;
}

/** Small Buffers share one pool, which must stay. Node 20 skips it by itself; later versions throw. */
function isMovable(item: object): boolean {
  const { isMarkedAsUntransferable } = threads as { isMarkedAsUntransferable?: (item: object) => boolean };
  return !(item instanceof SharedArrayBuffer) && !isMarkedAsUntransferable?.(item);
}

/** Reads and clears the mark on `value`. */
export function takeTransferList(value: unknown): TransferListItem[] | undefined {
  const list = marks.get(value as object);
  if (list) marks.delete(value as object);
  return list;
}

/** Passes the mark on to `to`, which a schema has made out of `from`. */
export function carryTransferList(from: unknown, to: unknown): void {
  const list = takeTransferList(from);
  if (list && Object(to) === to) marks.set(to as object, list);
}
