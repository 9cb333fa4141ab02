import { types } from 'node:util';

/** How many objects are looked into, and how many members of each. The rest are taken to be like them. */
const MOST_VISITS = 512;
const MOST_ITEMS = 32;
const MOST_FIELDS = 256;
const BYTES_PER_VALUE = 16;

/** Listing an object's keys takes as long as there are keys, so one that has very many is weighed only once. */
const dictionaries = new WeakMap<object, number>();

/** Roughly how many bytes `value` keeps alive. It runs no getter. */
export function weigh(value: unknown): number {
  return isContainer(value) ? weighContainer(value, MOST_VISITS, new Set()) : weighLeaf(value);
}

function isContainer(value: unknown): value is object {
  if (typeof value !== 'object' || value === null || types.isProxy(value)) return false;
  return !(ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value) || isBlob(value));
}

/** Node loads `Blob` when it is first named, which plain data should not pay for. */
function isBlob(value: object): value is Blob {
  return !Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype && value instanceof Blob;
}

function weighLeaf(value: unknown): number {
  if (typeof value === 'string') return BYTES_PER_VALUE + value.length;
  if (typeof value !== 'object' || value === null || types.isProxy(value)) return BYTES_PER_VALUE;
  return isBlob(value) ? value.size : (value as ArrayBuffer).byteLength;
}

/** Its members share the `visits`, so that one that is intricate cannot hide another that is heavy. */
function weighContainer(value: object, visits: number, seen: Set<object>): number {
  if (seen.has(value)) return BYTES_PER_VALUE;
  if (dictionaries.has(value)) return dictionaries.get(value)!;
  seen.add(value);
  const { size, sample, keyed } = membersOf(value);
  let bytes = 0;
  const containers: object[] = [];
  for (const member of sample) {
    if (isContainer(member)) containers.push(member);
    else bytes += weighLeaf(member);
  }
  const visited = containers.slice(0, Math.max(0, visits - 1));
  const share = Math.floor((visits - 1) / visited.length);
  for (const member of visited)
    bytes += (weighContainer(member, share, seen) * containers.length) / visited.length;
  bytes = BYTES_PER_VALUE + (size === 0 ? 0 : Math.round((bytes * size) / sample.length));
  if (keyed && size > MOST_FIELDS) dictionaries.set(value, bytes);
  return bytes;
}

function membersOf(value: object): { size: number; sample: unknown[]; keyed?: boolean } {
  if (Array.isArray(value))
    return { size: value.length, sample: spread(value.length, MOST_ITEMS, (index) => fieldOf(value, index)) };
  if (types.isMap(value) || types.isSet(value)) {
    const items = types.isMap(value) ? Map.prototype.entries.call(value) : Set.prototype.values.call(value);
    return { size: value.size, sample: spread(value.size, MOST_ITEMS, () => items.next().value) };
  }
  const keys = types.isNativeError(value) ? ['message', 'cause', ...Object.keys(value)] : Object.keys(value);
  const sample = spread(keys.length, MOST_FIELDS, (index) => fieldOf(value, keys[index]!));
  return { size: keys.length, sample, keyed: true };
}

/** At most `most` of `size` members, evenly spaced. */
function spread(size: number, most: number, memberAt: (index: number) => unknown): unknown[] {
  const length = Math.min(size, most);
  return Array.from({ length }, (_, index) => memberAt(Math.floor((index * size) / length)));
}

function fieldOf(owner: object, key: string | number): unknown {
  return Object.getOwnPropertyDescriptor(owner, key)?.value;
}
