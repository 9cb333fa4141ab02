/**
 * Prepares a value for structured cloning, and repairs it afterwards.
 *
 * A clone keeps identity within one message. So the Buffers and errors in a value travel a second time, in
 * lists beside it, and the receiver mends them in place without searching the value.
 */
import { types } from 'node:util';
import type { TransferListItem } from 'node:worker_threads';
import { isError } from '../../supervisor/errors.js';
import { describeError, restoreError, type ErrorData } from './errors.js';
import { takeTransferList } from './transfer.js';

export type Graph = [root: unknown, buffers: Uint8Array[], errors: [Error, ErrorData][]];

/** Why a value cannot cross, and where in it the trouble is. */
export class Uncloneable extends Error {
  /** Like `.rows[3].next`; empty for the value itself. */
  path = '';
  override readonly name = 'Uncloneable';

  /** By name, as a worker's entry point and the task modules that it loads each have a copy of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return isError(value) && value.name === 'Uncloneable';
  }
}

export interface Crossing {
  /** Between threads, which can share memory and pass native objects. */
  readonly threads: boolean;
  /** Whether `transfer()` is honoured. */
  readonly move: boolean;
  /** To another machine: a value that `transfer()` has marked is refused, not copied. */
  readonly remote?: boolean;
  /** Leave out what cannot cross instead of refusing the value. */
  readonly lenient?: boolean;
}

/** An error may hang on to a socket and, through it, to half the process. */
const DEEPEST_LENIENT = 32;

/** V8 can write a deeper value than it can read back, and the reader may be the host. */
const DEEPEST = 1000;
/** From this length, an array is first looked over in case it needs no copy. */
const LONG_ARRAY = 64;

const LONGEST_PATH = 24;

const LEFT_OUT = Symbol('left out');

export class GraphBuilder {
  readonly transferables = new Set<TransferListItem>();
  /** Whether only a MessagePort, and not bytes, can carry the graph. */
  native = false;
  readonly #copies = new Map<object, unknown>();
  readonly #buffers: Uint8Array[] = [];
  readonly #errors: [Error, ErrorData][] = [];
  /** How far inside something that is copied leniently; 0 outside. */
  #lenientDepth: number;
  #depth = 0;

  constructor(private readonly crossing: Crossing) {
    this.#lenientDepth = crossing.lenient ? 1 : 0;
  }

  build(value: unknown): Graph {
    const root = this.#member([value], 0, () => '');
    return [root === LEFT_OUT ? undefined : root, this.#buffers, this.#errors];
  }

  #copy(value: unknown): unknown {
    if (typeof value === 'function' || typeof value === 'symbol') throw new Uncloneable(`a ${typeof value}`);
    if (typeof value !== 'object' || value === null) return value;
    if (this.#copies.has(value)) return this.#copies.get(value);

    const moved = takeTransferList(value);
    if (moved && this.crossing.remote) {
      throw new Uncloneable('marked with transfer(), and memory cannot move to another machine');
    }
    if (moved?.length && this.crossing.threads && this.crossing.move) {
      for (const item of moved) this.transferables.add(item);
      this.native = true;
    }
    if (Array.isArray(value))
      return isLongAndFlat(value) ? value : this.#copyFields(value, new Array(value.length));
    if (Object.getPrototypeOf(value) === Object.prototype) return this.#copyFields(value, {});
    if (isError(value)) return this.#copyError(value);
    if (types.isMap(value)) return this.#copyMap(value);
    if (types.isSet(value)) return this.#copySet(value);
    if (ArrayBuffer.isView(value)) return this.#copyView(value);
    if (types.isArrayBuffer(value)) return attached(value);
    if (types.isDate(value) || types.isRegExp(value)) return value;
    if (types.isBoxedPrimitive(value) && !types.isSymbolObject(value)) return value;
    return this.transferables.has(value as TransferListItem) ? value : this.#copyInstance(value);
  }

  /** Copies `container[key]`, or gives `LEFT_OUT`. `step` words the way to it, for the path in an error. */
  #member<Key extends PropertyKey>(container: object, key: Key, step: (key: Key) => string): unknown {
    const lenientDepth = this.#lenientDepth;
    if (lenientDepth > DEEPEST_LENIENT) return LEFT_OUT;
    if (lenientDepth > 0) this.#lenientDepth++;
    try {
      if (this.#depth++ > DEEPEST) throw new Uncloneable(`nested more than ${DEEPEST} deep`);
      return this.#copy((container as Record<Key, unknown>)[key]);
    } catch (error) {
      if (lenientDepth > 0) return LEFT_OUT;
      if (error instanceof Uncloneable && this.#depth <= LONGEST_PATH) error.path = step(key) + error.path;
      throw error;
    } finally {
      this.#depth--;
      this.#lenientDepth = lenientDepth;
    }
  }

  #copyFields(source: object, target: object): object {
    this.#copies.set(source, target);
    for (const key of Object.keys(source)) {
      const value = this.#member(source, key, describeKey);
      if (value === LEFT_OUT) continue;
      if (key !== '__proto__') (target as Record<string, unknown>)[key] = value;
      else
        Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
    }
    return target;
  }

  #copyMap(source: Map<unknown, unknown>): object {
    const target = new Map();
    this.#copies.set(source, target);
    for (const entry of source) {
      const step = (side: number): string => {
        if (side === 1 && typeof entry[0] === 'string') return `.get(${JSON.stringify(entry[0])})`;
        return `.${side === 0 ? 'keys' : 'values'}()[${target.size}]`;
      };
      const key = this.#member(entry, 0, step);
      const value = this.#member(entry, 1, step);
      if (key !== LEFT_OUT && value !== LEFT_OUT) target.set(key, value);
    }
    return target;
  }

  #copySet(source: Set<unknown>): object {
    const target = new Set();
    const step = (): string => `.values()[${target.size}]`;
    this.#copies.set(source, target);
    for (const item of source) target.add(this.#member([item], 0, step));
    target.delete(LEFT_OUT);
    return target;
  }

  /** An error always crosses: its fields that cannot are left out. */
  #copyError(source: Error): Error {
    const blank = new Error();
    blank.stack = undefined;
    this.#copies.set(source, blank);
    const depth = this.#lenientDepth;
    this.#lenientDepth ||= 1;
    const data = describeError(source, (key) => {
      const value = this.#member(source, key, String);
      return value === LEFT_OUT ? undefined : { value };
    });
    this.#lenientDepth = depth;
    this.#errors.push([blank, data]);
    return blank;
  }

  #copyView(view: ArrayBufferView): ArrayBufferView {
    const shared = types.isSharedArrayBuffer(view.buffer);
    if (shared) this.#needThreads('shared memory');
    else attached(view.buffer);
    if (!Buffer.isBuffer(view)) return view;
    // A clone takes a view's whole backing store, which for a Buffer is often a pool of other people's bytes.
    const whole = shared || view.byteLength === view.buffer.byteLength || this.transferables.has(view.buffer);
    const copy = whole ? view : new Uint8Array(view);
    this.#copies.set(view, copy);
    this.#buffers.push(copy);
    return copy;
  }

  /** An instance of a user's class loses its prototype. One of the platform's crosses natively or not at all. */
  #copyInstance(value: object): object {
    const tag = Object.prototype.toString.call(value).slice(8, -1);
    const hasFields = Object.keys(value).length > 0;
    if (tag === 'Object' || (hasFields && !types.isPromise(value))) return this.#copyFields(value, {});
    if (!clonesNatively(value)) throw new Uncloneable(`an instance of ${tag}`);
    this.#needThreads(`an instance of ${tag}`);
    return value;
  }

  #needThreads(what: string): void {
    if (!this.crossing.threads) throw new Uncloneable(`${what}, which only threads can share`);
    this.native = true;
  }
}

/** Whether it holds only primitives that can cross. A hole ends the look, as the array may be vast and empty. */
function isLongAndFlat(array: unknown[]): boolean {
  if (array.length < LONG_ARRAY || types.isProxy(array)) return false;
  for (const item of array) {
    if (typeof item !== 'number' && typeof item !== 'string' && typeof item !== 'boolean') return false;
  }
  return true;
}

function attached(buffer: ArrayBufferLike): ArrayBufferLike {
  try {
    if (buffer.byteLength === 0) new Uint8Array(buffer);
    return buffer;
  } catch {
    throw new Uncloneable('memory that has been transferred already');
  }
}

/** Some versions of Node clone a URL or a Headers to `{}` without complaint. */
function clonesNatively(value: object): boolean {
  try {
    return Object.getPrototypeOf(structuredClone(value)) !== Object.prototype;
  } catch {
    return false;
  }
}

function describeKey(key: string): string {
  if (/^\d+$/.test(key)) return `[${key}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

export function restoreGraph([root, buffers, errors]: Graph): unknown {
  for (const buffer of buffers) Object.setPrototypeOf(buffer, Buffer.prototype as object);
  for (const [blank, data] of errors) restoreError(blank, data);
  return root;
}
