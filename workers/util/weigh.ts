import { types } from 'node:util';

/** How many values are looked at in all, and how many of one collection. The rest are taken to be like them. */
const MOST_VISITS = 512;
const MOST_SAMPLES = 32;
const BYTES_PER_VALUE = 16;

/** Roughly how many bytes `value` keeps alive. It takes bounded time for an array, and runs no getter. */
export function weigh(value: unknown): number {
  return typeof value === 'object' && value !== null ? weighObject(value, new Set()) : weighPart(value);
}

function weighPart(value: unknown, seen?: Set<object>): number {
  if (typeof value === 'string') return BYTES_PER_VALUE + value.length;
  return BYTES_PER_VALUE + (typeof value === 'object' && value !== null ? weighObject(value, seen!) : 0);
}

function weighObject(value: object, seen: Set<object>): number {
  if (seen.has(value) || types.isProxy(value)) return 0;
  if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) return value.byteLength;
  if (seen.size >= MOST_VISITS) return 0;
  seen.add(value);
  if (types.isMap(value) || types.isSet(value)) {
    const items = value[Symbol.iterator]();
    return weighSample(value.size, () => items.next().value, seen);
  }
  if (Array.isArray(value)) return weighSample(value.length, (index) => fieldOf(value, index), seen);
  if (Object.getPrototypeOf(value) !== Object.prototype && value instanceof Blob) return value.size;
  const keys = Object.getOwnPropertyNames(value).filter((key) => key !== 'stack');
  return weighSample(keys.length, (index) => fieldOf(value, keys[index]!), seen);
}

function weighSample(size: number, itemAt: (index: number) => unknown, seen: Set<object>): number {
  const samples = Math.min(size, MOST_SAMPLES);
  let [bytes, taken] = [0, 0];
  while (taken < samples && (taken === 0 || seen.size < MOST_VISITS))
    bytes += weighPart(itemAt(Math.floor((taken++ * size) / samples)), seen);
  return taken === 0 ? 0 : Math.round((bytes * size) / taken);
}

function fieldOf(owner: object, key: string | number): unknown {
  return Object.getOwnPropertyDescriptor(owner, key)?.value;
}
