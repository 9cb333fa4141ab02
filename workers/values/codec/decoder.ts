import { blankError, setErrorField, type Base } from '../error-layout.js';
import { openForeign } from './foreign.js';
import { Flag, Tag } from '../format.js';
import { copyOf } from '../memory.js';
import { NO_ATTACHMENTS, NOTHING, type Packed } from '../packed.js';
import { Builder } from './shapes.js';
import { Unopened, type Receiver, type Source } from '../streams.js';
import { TapeReader } from './tape.js';

type ViewClass = {
  new (buffer: ArrayBuffer, offset: number, length: number): object;
  BYTES_PER_ELEMENT?: number;
};

const GAP = Symbol('gap');

/** Reads a tape back into a value. See `format.ts`. It runs none of the user's code. */
export class Decoder {
  readonly #tape = new TapeReader();
  readonly #shapes: Builder[] = [];
  #shapeCount = 0;
  #attachments = NO_ATTACHMENTS;
  #foreign: object[] | undefined;
  /** By number, if any is repeated. */
  #objects: unknown[] | undefined;
  /** Whether an object may be made after its members, all at once. */
  #regular = true;
  #copy = false;
  #streams: readonly Source[] | undefined;
  #receiver: Receiver | undefined;

  /** Unless `copy`, the value takes over those attachments that it can. */
  decode(packed: Packed, copy: boolean, receiver?: Receiver): unknown {
    const tape = this.#tape;
    tape.open(packed);
    const flags = tape.byte();
    this.#attachments = packed.attachments;
    this.#objects = flags & Flag.Repeats ? [] : undefined;
    this.#regular = flags === 0;
    this.#copy = copy;
    this.#streams = packed.streams;
    this.#receiver = receiver;
    this.#shapeCount = 0;
    try {
      return this.#value();
    } finally {
      tape.open(NOTHING);
      this.#attachments = NO_ATTACHMENTS;
      this.#objects = this.#foreign = this.#streams = this.#receiver = undefined;
    }
  }

  readonly #next = (): unknown => this.#value();

  #value(): unknown {
    const tape = this.#tape;
    const tag: Tag = tape.byte();
    switch (tag) {
      case Tag.Undefined:
        return undefined;
      case Tag.Null:
        return null;
      case Tag.False:
        return false;
      case Tag.True:
        return true;
      case Tag.Integer:
        return tape.integer();
      case Tag.Double:
        return tape.double();
      case Tag.Latin1:
        return tape.latin1();
      case Tag.Utf16:
        return tape.utf16();
      case Tag.Shape:
        return this.#shaped(this.#shapes[tape.count()]!);
      case Tag.NewShape:
        return this.#shaped((this.#shapes[this.#shapeCount++] = Builder.of(this.#value() as string)));
      case Tag.Array:
        return this.#items(this.#met(new Array<unknown>(tape.count())), 0);
      case Tag.Date:
        return this.#met(new Date(tape.double()));
      default:
        return this.#uncommon(tag);
    }
  }

  #uncommon(tag: Tag): unknown {
    const tape = this.#tape;
    switch (tag) {
      case Tag.Repeat:
        return this.#objects![tape.count()];
      case Tag.Gap:
        return GAP;
      case Tag.BigInt:
        return parseHex(this.#value() as string);
      case Tag.Dictionary:
        return this.#dictionary();
      case Tag.Numbers: {
        const array = this.#met(new Array<unknown>(tape.count()));
        return this.#items(array, tape.numbers(array));
      }
      case Tag.SparseArray:
        return this.#sparseArray();
      case Tag.Map:
        return this.#map();
      case Tag.Set:
        return this.#set();
      case Tag.Error:
        return this.#error();
      case Tag.Bytes:
      case Tag.AttachedBytes:
        return this.#met(this.#bytes(tag));
      case Tag.Buffer:
        return this.#met(Buffer.from(this.#bytes(tape.byte())));
      case Tag.View:
        return this.#view();
      case Tag.Blob:
        return this.#met(this.#blob());
      case Tag.Foreign:
        return this.#met(this.#foreignObject());
      case Tag.ForeignBuffer:
        return this.#met(Object.setPrototypeOf(this.#foreignObject(), Buffer.prototype as object));
      case Tag.Stream: {
        const index = tape.count();
        return this.#met(this.#receiver?.receive(index) ?? new Unopened(this.#streams![index]!));
      }
      default:
        throw new Error(`A value is damaged: it has a tag of ${tag}.`);
    }
  }

  #met<T>(object: T): T {
    this.#objects?.push(object);
    return object;
  }

  #shaped(builder: Builder): object {
    if (builder.build && this.#regular) return builder.build(this.#next);
    builder.used();
    const object = this.#met({});
    for (const key of builder.keys) {
      const value = this.#value();
      if (value !== GAP) (builder.assignable ? assign : define)(object, key, value);
    }
    return object;
  }

  /** With no prototype yet, no key is special, and V8 makes no hidden class for keys that may never come again. */
  #dictionary(): object {
    const object = this.#fields(this.#met(Object.create(null) as object), assign);
    return Object.setPrototypeOf(object, Object.prototype) as object;
  }

  #fields<T>(target: T, set: (target: T, key: string, value: unknown) => void): T {
    for (let left = this.#tape.count(); left > 0; left--) {
      const key = this.#value() as string;
      const value = this.#value();
      if (value !== GAP) set(target, key, value);
    }
    return target;
  }

  #items(array: unknown[], from: number): unknown[] {
    for (let i = from; i < array.length; i++) {
      const item = this.#value();
      if (item !== GAP) array[i] = item;
    }
    return array;
  }

  #sparseArray(): unknown[] {
    const length = this.#tape.count();
    this.#tape.byte();
    const array = this.#fields(this.#met<unknown[]>([]), (target, key, value) =>
      (key in target ? define : assign)(target, key, value),
    );
    if (array.length < length) {
      // Setting `length` would reserve room for every hole.
      array[length - 1] = undefined;
      Reflect.deleteProperty(array, length - 1);
    }
    return array;
  }

  #map(): Map<unknown, unknown> {
    const map = this.#met(new Map());
    for (let left = this.#tape.count(); left > 0; left -= 2) {
      const key = this.#value();
      const value = this.#value();
      if (key !== GAP && value !== GAP) map.set(key, value);
    }
    return map;
  }

  #set(): Set<unknown> {
    const set = this.#met(new Set());
    for (let left = this.#tape.count(); left > 0; left--) set.add(this.#value());
    set.delete(GAP);
    return set;
  }

  #error(): Error {
    const error = this.#met(blankError(this.#value() as Base, this.#value() as string));
    for (const enumerable of [true, false, false]) {
      this.#tape.byte();
      this.#fields(error, (_, key, value) => setErrorField(error, key, value, enumerable));
    }
    return error;
  }

  #view(): object {
    // It is numbered before its buffer, which it cannot be made without.
    const number = this.#objects?.push(undefined);
    const offset = this.#tape.count();
    const name = this.#value() as string;
    const bytes = this.#value() as number;
    const buffer = this.#value() as ArrayBuffer;
    const View = name === 'Buffer' ? undefined : (Reflect.get(globalThis, name) as ViewClass);
    const view = View
      ? new View(buffer, offset, bytes / (View.BYTES_PER_ELEMENT ?? 1))
      : Buffer.from(buffer, offset, bytes);
    if (number) this.#objects![number - 1] = view;
    return view;
  }

  #blob(): Blob {
    const parts = [this.#attachments[this.#tape.count()] as Blob | Uint8Array];
    const { size, name, ...options } = JSON.parse(this.#value() as string) as Pick<File, 'type' | 'size'> & {
      name?: string;
    };
    const blob = name === undefined ? new Blob(parts, options) : new File(parts, name, options);
    if (blob.size !== size)
      throw new Error('a Blob in it could not be read, as happens when its file has changed');
    return blob;
  }

  #bytes(tag: Tag): ArrayBuffer {
    if (tag === Tag.Bytes) return this.#tape.bytes();
    const attachment = this.#attachments[this.#tape.count()] as ArrayBuffer | Uint8Array;
    if (ArrayBuffer.isView(attachment)) return copyOf(attachment);
    return this.#copy ? attachment.slice(0) : attachment;
  }

  #foreignObject(): object {
    return (this.#foreign ??= openForeign(this.#attachments.at(-1)!, this.#copy))[this.#tape.count()]!;
  }
}

function assign(target: object, key: string, value: unknown): void {
  (target as Record<string, unknown>)[key] = value;
}

function define(target: object, key: string, value: unknown): void {
  Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

function parseHex(digits: string): bigint {
  return digits.startsWith('-') ? -BigInt(`0x${digits.slice(1)}`) : BigInt(`0x${digits}`);
}
