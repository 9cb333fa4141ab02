import { own, VALUE_BYTES } from '../values/data.js';

/** A value on its way into the sandbox: whole if it is small, and otherwise lent. Only an array has a `length`. */
export type Wrapped = { value: unknown } | { loan: number; length?: number };

const SMALL_BYTES = 2048;
/** An array's elements are fetched this many at a time. */
const PAGE = 32;

/** Measuring an object means listing all its keys, which is too slow to do for each expression. */
const manyKeys = new WeakSet<object>();

/** The values lent to one evaluation. It pays for the parts that it reads, however large the state is. */
export class Loans {
  readonly #lent: object[] = [];
  readonly #read = new Set<object>();

  wrap(value: unknown): Wrapped {
    if (typeof value !== 'object' || value === null || roomAfter(value, SMALL_BYTES) >= 0) return { value };
    return { loan: this.#lent.push(value) - 1, length: Array.isArray(value) ? value.length : undefined };
  }

  /** The entry at `key`, perhaps with its neighbours. With no key, every entry. */
  entries(loan: number, key: string | null): [string | number, Wrapped][] {
    const container = this.#lent[loan]!;
    const keys = key === null ? Object.keys(container) : this.#keysFor(container, key);
    return keys.map((name) => [name, this.wrap(own(container, name))]);
  }

  #keysFor(container: object, key: string): (string | number)[] {
    if (own(container, key) === undefined) return [];
    // A second read of an array is taken for the start of a walk through it.
    if (Array.isArray(container) && this.#read.has(container)) return pageAround(container, Number(key));
    this.#read.add(container);
    return [key];
  }
}

function pageAround(container: unknown[], wanted: number): number[] {
  const first = wanted - (wanted % PAGE);
  const page = Array.from({ length: Math.min(PAGE, container.length - first) }, (_, i) => first + i);
  // Text cannot be lent, so a long one goes only when it is asked for.
  const isLongText = (value: unknown): boolean => typeof value === 'string' && value.length > SMALL_BYTES;
  return page.filter((index) => index === wanted || !isLongText(container[index]));
}

/** What is left of `room` after `value`. Negative as soon as it does not fit. */
function roomAfter(value: unknown, room: number): number {
  room -= VALUE_BYTES + (typeof value === 'string' ? value.length : 0);
  if (room < 0 || typeof value !== 'object' || value === null) return room;
  if (manyKeys.has(value)) return -1;
  const keys = Array.isArray(value) ? undefined : Object.keys(value);
  if (keys && keys.length * VALUE_BYTES > SMALL_BYTES) manyKeys.add(value);
  for (const key of keys ?? (value as unknown[]).keys()) {
    if ((room = roomAfter(own(value, key), room - String(key).length)) < 0) break;
  }
  return room;
}
