/** States and inputs hold only what JSON can, so a value means the same in a file, a sandbox and a result. */
import { isError, summaryOf, show } from '../../../supervisor/base/errors.js';
import { ownCopy } from '../../../supervisor/base/own-copy.js';
import { Fault } from '../errors.js';
import { LIMITS, MIB } from '../limits.js';

export type Data = null | boolean | number | string | Data[] | Fields;
export interface Fields {
  [key: string]: Data;
}

/** What a value costs, apart from the characters of its text and keys. */
export const VALUE_BYTES = 32;

/** A field or an element. Nothing inherited is ever read. */
export function own(container: unknown, key: string | number): Data | undefined {
  const has = typeof container === 'object' && container !== null && Object.hasOwn(container, key);
  return has ? (container as Fields)[key] : undefined;
}

/** Sets a field, even one named `__proto__`, as a plain field. */
export function put(container: object, key: string | number, value: unknown): void {
  if (key !== '__proto__') (container as Record<string, unknown>)[key] = value;
  else Object.defineProperty(container, key, { value, writable: true, enumerable: true, configurable: true });
}

/** About how many bytes a value takes. */
export function sizeOf(value: unknown): number {
  if (typeof value === 'string') return VALUE_BYTES + value.length;
  if (value === undefined) return 0;
  let size = VALUE_BYTES;
  if (typeof value !== 'object' || value === null) return size;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    size += sizeOf((value as Fields)[key]) + (typeof key === 'string' ? key.length : 0);
  }
  return size;
}

export function tooLarge(what: string): Fault {
  const fix = 'Keep large data in files, and pass their paths.';
  return new Fault(`${what} is over the limit of ${LIMITS.stateBytes / MIB} MiB. ${fix}`, 'ERR_LIMIT');
}

/** What is kept of an error in a state. */
export function errorData(error: Error & { code?: unknown }): Fields {
  const { name, code } = error;
  const hasCode = typeof code === 'string' || typeof code === 'number';
  return { name: String(name), message: ownCopy(summaryOf(error)), ...(hasCode && { code }) };
}

/**
 * A deep copy, as data. As in JSON, `toJSON` is honoured and `undefined` is dropped from an object and is
 * `null` elsewhere. What JSON would silently lose is a `Fault`. `name` names the value in its message,
 * and `copyText` is given each string.
 */
export function toData(value: unknown, name: string, copyText = (text: string) => text): Data {
  const trail: (string | number)[] = [];
  let size = 0;

  const inside = (key: string | number, child: unknown): Data => {
    if (trail.push(key) > LIMITS.depth)
      throw new Fault(`${name} contains itself, or nests deeper than ${LIMITS.depth} levels.`, 'ERR_LIMIT');
    if (typeof key === 'string') size += key.length;
    const data = copy(child);
    trail.pop();
    return data;
  };

  const copy = (given: unknown): Data => {
    const item = simplify(given);
    size += VALUE_BYTES + (typeof item === 'string' ? item.length : 0);
    if (size > LIMITS.stateBytes) throw tooLarge(name);
    if (typeof item === 'string') return copyText(item);
    if (item === null || typeof item === 'boolean') return item;
    // Adding 0 turns -0, which JSON lacks, into 0.
    if (typeof item === 'number' && Number.isFinite(item)) return item + 0;
    if (Array.isArray(item)) return Array.from(item, (element, index) => inside(index, element));
    if (Object.prototype.toString.call(item) !== '[object Object]') {
      const fix = 'Use text, finite numbers, booleans, null, arrays and plain objects.';
      throw new Fault(`${formatPath(name, trail)} is ${show(item)}, which is not JSON data. ${fix}`);
    }
    const fields: Fields = {};
    for (const [key, field] of Object.entries(item as object)) {
      if (field !== undefined) put(fields, key, inside(key, field));
    }
    return fields;
  };

  return copy(value);
}

function simplify(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value ?? null;
  if (isError(value)) return errorData(value);
  const { toJSON } = value as { toJSON?: unknown };
  return typeof toJSON === 'function' ? toJSON.call(value) : value;
}

export function formatPath(root: string, keys: readonly (string | number)[]): string {
  return root + keys.map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`)).join('');
}

/** The JSON Schema name of a value's type. */
export function typeOf(value: unknown): string {
  return value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
}

/** "a string", "an array". */
export function withArticle(type: string): string {
  return type === 'null' || type === 'undefined' ? type : `${/^[aeiou]/.test(type) ? 'an' : 'a'} ${type}`;
}
