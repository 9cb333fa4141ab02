/** What a log line needs on either side of a crossing, for a logger to write it as it would have in-process. */
import { types } from 'node:util';
import { fieldOf, isError } from '../../supervisor/base/errors.js';
import { blankError, layoutOf, lineageOf, setErrorField } from '../values/error-layout.js';
import type { LogRecord } from './log.js';

/** As deep as a log line crosses. */
const DEEPEST = 32;

/** The line as it is to be sent. Methods do not cross, so each `toJSON`, which may be hiding a secret, is called now. */
export function beforeCrossing({ fields, template, ...rest }: LogRecord): LogRecord {
  const jsons = new Map<object, unknown>();
  const copies = new Map<object, object>();

  function view(value: unknown, key: string, depth: number): unknown {
    // Dates and buffers arrive with a `toJSON` of their own.
    if (typeof value !== 'object' || value === null || types.isDate(value) || ArrayBuffer.isView(value))
      return value;
    if (depth > DEEPEST) return undefined;
    const { toJSON } = value as { toJSON?: unknown };
    // pino's serializer for `err` keeps its fields, but not its class.
    const serialized = key === 'err' && depth === 1 && isError(value) && !Object.hasOwn(value, 'toJSON');
    if (typeof toJSON !== 'function' || serialized) return copy(value, depth);
    if (!jsons.has(value)) jsons.set(value, toJSON.call(value, key));
    const json = jsons.get(value);
    return typeof json === 'object' && json !== null ? copy(json, depth) : json;
  }

  function copy(value: object, depth: number): object {
    if (copies.has(value)) return copies.get(value)!;
    const error = isError(value);
    const keys = Object.keys(value);
    // A map, a regular expression or the like has its contents elsewhere.
    if (keys.length === 0 && !error) return value;
    const result = error ? copyOfError(value) : Array.isArray(value) ? [] : {};
    copies.set(value, result);
    for (const key of keys) {
      let field: unknown;
      try {
        field = view(Reflect.get(value, key), key, depth + 1);
      } catch {
        // A getter or a `toJSON` threw. What it would have hidden is not sent.
      }
      Object.defineProperty(result, key, {
        value: field,
        enumerable: true,
        writable: true,
        configurable: true,
      });
    }
    return result;
  }

  const record = { ...rest, fields: copy(fields, 0) };
  return template ? { ...record, template: copy(template, 0) as typeof template } : record;
}

/** The error as it would arrive, but for its enumerable fields. */
function copyOfError(error: Error): Error {
  const { base, lineage, hidden, computed } = layoutOf(error);
  const copy = blankError(base, lineage);
  for (const key of [...hidden, ...computed]) setErrorField(copy, key, fieldOf(error, key), false);
  return copy;
}

/** The line that has arrived. pino names an error's `type` after its constructor, so `err` gets one of its old name. */
export function afterCrossing(record: LogRecord): LogRecord {
  const { err } = record.fields as { err?: unknown };
  if (isError(err)) {
    const [name] = lineageOf(err).split(' < ');
    const value = Object.defineProperty(() => undefined, 'name', { value: name });
    if (name && name !== err.constructor.name) Object.defineProperty(err, 'constructor', { value });
  }
  return record;
}
