import { SupervisorError } from '../../supervisor/errors.js';

const CLASSES = {
  SupervisorError,
  AggregateError,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
  Error,
};

/** Read even when they are inherited or hidden, as on a DOMException. */
const STANDARD_FIELDS = ['name', 'message', 'stack', 'cause', 'errors', 'code'];

/** An error as plain data. A structured clone alone would drop its fields and any name of its own. */
export interface ErrorData {
  readonly base: keyof typeof CLASSES;
  readonly fields: [key: string, value: unknown, enumerable: boolean][];
}

/** `read` copies one field of the error, or gives nothing if that field cannot cross. */
export function describeError(
  error: Error,
  read: (key: string) => { value: unknown } | undefined,
): ErrorData {
  const base =
    (Object.keys(CLASSES) as ErrorData['base'][]).find((name) => error instanceof CLASSES[name]) ?? 'Error';
  const own = Object.keys(error);
  const fields: ErrorData['fields'] = [];
  for (const key of new Set([...own, ...STANDARD_FIELDS.filter((name) => name in error)])) {
    const field = read(key);
    if (field) fields.push([key, field.value, own.includes(key)]);
  }
  return { base, fields };
}

/** Turns a blank Error, which has crossed in the original's place, into its likeness. */
export function restoreError(blank: Error, { base, fields }: ErrorData): void {
  Object.setPrototypeOf(blank, CLASSES[base].prototype);
  delete blank.stack;
  for (const [key, value, enumerable] of fields) {
    if (key === 'name' && !enumerable && value === blank.name) continue;
    Object.defineProperty(blank, key, { value, enumerable, writable: true, configurable: true });
  }
}
