/**
 * Gives a logged value back its `toJSON`, after a crossing. pino's `redact` overwrites fields first and calls `toJSON`
 * afterwards, but the real one has already run. So whatever `redact` has overwritten is hidden in its result too.
 */
import { isError } from '../../supervisor/base/errors.js';

export type Fields = Record<string, unknown>;

/** An object that had a `toJSON`, what that gave, and the values of the getters that it showed. */
export type Shown = readonly [value: object, json: unknown, getters: Fields];

interface Redaction {
  readonly key: string;
  /** The strings that were in the field. */
  readonly secrets: readonly string[];
  readonly censor: unknown;
}

export function restoreToJson(shown: readonly Shown[]): void {
  const snapshots = new Map<object, Fields>();
  for (const [value, json, getters] of shown) {
    const before = copyWith(value, (_key, field) => field, snapshots) as Fields;
    const toJSON = function (this: Fields): unknown {
      const redactions = [...redactionsIn(this, before)];
      return redactions.length === 0 ? json : censored(json, redactions);
    };
    // Inherited, because `redact` works on a clone, and not enumerable, as in a class.
    const members = Object.entries({ ...getters, toJSON }).map(([key, value]) => [
      key,
      { value, writable: true },
    ]);
    const parent = Object.getPrototypeOf(value) as object;
    const prototype = Object.create(parent, Object.fromEntries(members) as PropertyDescriptorMap) as object;
    Object.setPrototypeOf(value, prototype);
  }
}

function* redactionsIn(now: Fields, before: Fields, seen = new Set<object>()): Generator<Redaction> {
  if (seen.has(now)) return;
  seen.add(now);
  for (const [key, was] of Object.entries(before)) {
    const field = now[key];
    if (isContainer(was) && isContainer(field)) yield* redactionsIn(field, was, seen);
    else if (!Object.is(field, was)) yield { key, secrets: stringsIn(was), censor: field };
  }
}

/** Where `toJSON` put a field is not known, so this hides every field of its name, and every string that holds its text. */
function censored(json: unknown, redactions: readonly Redaction[]): unknown {
  const results = new Map<object, unknown>();
  const censor = (name: string | undefined, field: unknown): unknown => {
    if (isContainer(field) && typeof field.toJSON === 'function') {
      if (!results.has(field)) results.set(field, Reflect.apply(field.toJSON, field, []));
      field = results.get(field);
    }
    const text = typeof field === 'string' ? field : '';
    const found = redactions.find(
      ({ key, secrets }) => key === name || secrets.some((secret) => text.includes(secret)),
    );
    return found ? found.censor : field;
  };
  return copyWith(censor(undefined, json), censor);
}

function stringsIn(value: unknown): string[] {
  const strings: string[] = [];
  copyWith([value], (_key, field) => {
    if (typeof field === 'string' && field !== '') strings.push(field);
    return field;
  });
  return strings;
}

/** A deep copy as plain objects and arrays, in which each field has been through `change`. */
function copyWith(
  value: unknown,
  change: (key: string, field: unknown) => unknown,
  copies = new Map<object, Fields>(),
): unknown {
  if (!isContainer(value)) return value;
  if (copies.has(value)) return copies.get(value);
  const copy = (Array.isArray(value) ? [] : Object.create(null)) as Fields;
  copies.set(value, copy);
  for (const [key, field] of Object.entries(value)) copy[key] = copyWith(change(key, field), change, copies);
  return copy;
}

function isContainer(value: unknown): value is Fields {
  return Array.isArray(value) || isError(value) || {}.toString.call(value) === '[object Object]';
}
