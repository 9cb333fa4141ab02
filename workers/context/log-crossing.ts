/** What a log line needs on either side of a crossing, for a logger to write it as it would have in-process. */
import { types } from 'node:util';
import { fieldOf, isError } from '../../supervisor/base/errors.js';
import { blankError, layoutOf, lineageOf, setErrorField } from '../values/error-layout.js';
import { restoreToJson, type Fields, type Shown } from './log-json.js';
import type { LogRecord } from './log.js';

/** As deep as a log line crosses. */
const DEEPEST = 32;

const URL_PARTS = 'href origin protocol username password host hostname port pathname search hash'.split(' ');

/** A line on its way, with what it takes to mend the values that serializers will get. */
interface CrossingRecord extends LogRecord {
  readonly jsons?: readonly Shown[];
  readonly errors?: readonly Error[];
}

/**
 * The line as it is to be sent. Methods do not cross, so each `toJSON`, which may be hiding a secret, is called now, and
 * its result takes the value's place. But a serializer comes before `toJSON`, so `err` and the `serialized` fields keep both.
 */
export function beforeCrossing(
  { fields, template, ...rest }: LogRecord,
  serialized: readonly string[] = [],
): CrossingRecord {
  const [written, whole] = [new Copier(false), new Copier(true)];
  const copierOf = (key: string): Copier => (key === 'err' || serialized.includes(key) ? whole : written);
  return {
    ...rest,
    fields: Object.fromEntries(Object.keys(fields).map((key) => [key, copierOf(key).field(fields, key, 0)])),
    ...(template && { template: written.copy(template, 0) as typeof template }),
    ...(whole.jsons.size > 0 && { jsons: [...whole.jsons.values()] }),
    ...(whole.errors.length > 0 && { errors: whole.errors }),
  };
}

/** The line that has arrived. */
export function afterCrossing({ jsons = [], errors = [], ...record }: CrossingRecord): LogRecord {
  restoreToJson(jsons);
  for (const error of errors) restoreTypeName(error);
  return record;
}

class Copier {
  /** By the copy of the object whose `toJSON` gave it. */
  readonly jsons = new Map<object, Shown>();
  readonly errors: Error[] = [];
  /** By the original, as are the results of `toJSON`. Either may lead back to it. */
  readonly #copies = new Map<object, object>();
  readonly #results = new Map<object, unknown>();

  /** @param keepsFields Whether an object that has a `toJSON` is copied all the same. */
  constructor(private readonly keepsFields: boolean) {}

  field(holder: object, key: string, depth: number): unknown {
    try {
      return this.#view(Reflect.get(holder, key), key, depth + 1);
    } catch {
      // A getter or a `toJSON` threw. What it would have hidden is not sent.
      return undefined;
    }
  }

  copy(value: object, depth: number): object {
    if (this.#copies.has(value)) return this.#copies.get(value)!;
    if (!hasFields(value)) return value;
    const copy = isError(value) ? this.#copyOfError(value, depth) : blankLike(value);
    this.#copies.set(value, copy);
    for (const key of this.keepsFields ? keysOf(value) : Object.keys(value)) {
      const field = this.field(value, key, depth);
      Object.defineProperty(copy, key, {
        value: field,
        enumerable: true,
        writable: true,
        configurable: true,
      });
    }
    return copy;
  }

  /** The error as it would arrive, but for its enumerable fields. */
  #copyOfError(error: Error, depth: number): Error {
    const { base, lineage, hidden, computed } = layoutOf(error);
    const copy = blankError(base, lineage);
    this.#copies.set(error, copy);
    this.errors.push(copy);
    for (const key of hidden) setErrorField(copy, key, this.field(error, key, depth), false);
    for (const key of computed) setErrorField(copy, key, fieldOf(error, key), false);
    return copy;
  }

  #view(value: unknown, key: string, depth: number): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (depth > DEEPEST) return undefined;
    const { toJSON } = value as Fields;
    // Dates and buffers arrive with theirs.
    const arrives = [Date, Buffer].some(({ prototype }) => toJSON === (prototype as Fields).toJSON);
    if (typeof toJSON !== 'function' || arrives) return this.copy(value, depth);

    if (!this.#results.has(value)) this.#results.set(value, toJSON.call(value, key));
    const result = this.#results.get(value);
    const json = typeof result === 'object' && result !== null ? this.copy(result, depth) : result;
    // A `toJSON` that is a field is passed on by pino's serializer for errors, with the other fields.
    if (!this.keepsFields || !hasFields(value) || keysOf(value).includes('toJSON')) return json;
    const copy = this.copy(value, depth);
    this.jsons.set(copy, [copy, json, gettersShown(value, json)]);
    return copy;
  }
}

/** A map, a date, binary data or the like has its contents elsewhere. */
function hasFields(value: object): boolean {
  if (ArrayBuffer.isView(value) || types.isDate(value) || types.isBoxedPrimitive(value)) return false;
  return isError(value) || value instanceof URL || Object.keys(value).length > 0;
}

function blankLike(value: object): object {
  return Array.isArray(value) ? new Array<unknown>(value.length) : {};
}

/** A database row's columns are often getters. None is called for this, as one may start a query. */
function gettersShown(value: object, json: unknown): Fields {
  if (typeof json !== 'object' || json === null) return {};
  return Object.fromEntries(
    Object.entries(json).filter(([key]) => key in value && !Object.hasOwn(value, key)),
  );
}

/** pino's serializer for errors takes inherited fields too, such as the `name` of a DOMException. */
function keysOf(value: object): string[] {
  if (value instanceof URL) return URL_PARTS;
  const keys: string[] = [];
  for (const key in value) if (isError(value) || Object.hasOwn(value, key)) keys.push(key);
  return keys;
}

/** pino names an error's `type` after its constructor. */
function restoreTypeName(error: Error): void {
  const [name] = lineageOf(error).split(' < ');
  const value = Object.defineProperty(() => undefined, 'name', { value: name });
  if (name && name !== error.constructor.name) Object.defineProperty(error, 'constructor', { value });
}
