/** An error as data. A structured clone alone would drop its fields, and any name of its own. */
import { SupervisorError } from '../../supervisor/base/errors.js';
import { singleton } from '../util/singleton.js';

/** Frozen: jobs in Redis hold these names, and every release must know them all. */
const BASES = {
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

export type Base = keyof typeof BASES;

const BASE_NAMES = Object.keys(BASES) as Base[];

/** Read wherever they are, even on a built-in prototype, as on a DOMException. */
const STANDARD_FIELDS = ['name', 'message', 'stack', 'cause', 'errors', 'code'];

/** What the errors that have crossed to this thread were, so that they can get their classes back or be passed on. */
const lineages = singleton('lineages', () => new WeakMap<object, string>());
const disowned = singleton('disowned', () => new WeakMap<object, string>());

export interface ErrorLayout {
  /** The class that it arrives as. */
  readonly base: Base;
  readonly lineage: string;
  readonly enumerable: string[];
  /** Its other fields, and the data that it inherits. All arrive as own fields that are not enumerable. */
  readonly hidden: string[];
  /** Like `hidden`, for getters. They would not work without the error's private fields, so their values cross. */
  readonly computed: string[];
}

export function layoutOf(error: Error): ErrorLayout {
  const enumerable = Object.keys(error);
  const hidden = STANDARD_FIELDS.filter((name) => name in error && !enumerable.includes(name));
  const computed: string[] = [];
  const taken = new Set([...enumerable, ...STANDARD_FIELDS]);
  for (const holder of [error, ...prototypesFrom(Object.getPrototypeOf(error))]) {
    // A DOMException inherits two dozen constants that say nothing about it.
    if (nameOf(holder) === 'DOMException') continue;
    for (const [key, field] of Object.entries(Object.getOwnPropertyDescriptors(holder))) {
      if (!taken.has(key) && typeof field.value !== 'function')
        ('value' in field ? hidden : computed).push(key);
      taken.add(key);
    }
  }
  const base = BASE_NAMES.find((name) => error instanceof BASES[name]) ?? 'Error';
  return { base, lineage: lineageOf(error), enumerable, hidden, computed };
}

/** An error with no fields, of the class that it arrives as. */
export function blankError(base: Base, lineage: string): Error {
  const { stackTraceLimit } = Error;
  // Its own trace would be thrown away, and is most of the cost. With frozen intrinsics this does nothing.
  Reflect.set(Error, 'stackTraceLimit', 0);
  const blank = new Error();
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  return makeBlank(blank, base, lineage);
}

export function makeBlank(error: Error, base: Base, lineage: string | undefined): Error {
  delete error.stack;
  if (lineage !== undefined) lineages.set(error, lineage);
  return Object.setPrototypeOf(error, BASES[base].prototype) as Error;
}

export function setErrorField(error: Error, key: string, value: unknown, enumerable: boolean): void {
  if (key === 'name' && !enumerable && value === error.name) return;
  Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
}

/** The classes that `error` had where it was made, like `NotFound < HttpError < Error`. */
export function lineageOf(error: object): string {
  return lineages.get(error) ?? disowned.get(error) ?? lineageFrom(Object.getPrototypeOf(error));
}

export function lineageFrom(prototype: unknown): string {
  return prototypesFrom(prototype).map(nameOf).join(' < ');
}

/** Whether it is a copy, which has lost the classes of its lineage. */
export function hasCrossed(error: object): boolean {
  return lineages.has(error);
}

/** Has `error` cross with another lineage than that of its classes. */
export function disown(error: object, lineage: string): void {
  disowned.set(error, lineage);
}

/** `prototype` and those above it, short of the root, which may be another realm's. */
function prototypesFrom(prototype: unknown): object[] {
  const parent: unknown = prototype && Object.getPrototypeOf(prototype);
  return parent ? [prototype as object, ...prototypesFrom(parent)] : [];
}

function nameOf(prototype: object): string {
  const maker: unknown = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  return typeof maker === 'function' && typeof maker.name === 'string' ? maker.name : '';
}
