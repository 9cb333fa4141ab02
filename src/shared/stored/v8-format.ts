/**
 * Version 15 of V8's serialisation format, which every supported Node reads. V8 promises to go on reading old
 * versions, but writes only its newest, which older ones refuse. So it is read by V8, and written here.
 */
import { types } from 'node:util';
import { Deserializer } from 'node:v8';
import { isDense } from '../../extension.js';

const VERSION = 15;

const VIEW_TAGS: Record<string, string> = {
  Int8Array: 'b',
  Uint8Array: 'B',
  Uint8ClampedArray: 'C',
  Int16Array: 'w',
  Uint16Array: 'W',
  Int32Array: 'd',
  Uint32Array: 'D',
  Float32Array: 'f',
  Float64Array: 'F',
  BigInt64Array: 'q',
  BigUint64Array: 'Q',
  DataView: '?',
};
/** In the order of their bits. */
const REGEXP_FLAGS = 'gimyusldv';

type Resizable = ArrayBuffer & { resizable: boolean; maxByteLength: number; resize(length: number): void };

export function deserialize(bytes: Buffer): unknown {
  // An earlier release on a newer Node wrote version 16, which differs only for lengths above 4 GiB.
  if (bytes[1] === 16) bytes[1] = VERSION;
  const deserializer = new Deserializer(bytes);
  deserializer.readHeader();
  return deserializer.readValue();
}

/**
 * `value` must be one that has been unpacked, and so is plain data. An error is written without its fields, and a
 * Buffer as a Uint8Array: `met` is told of each, before anything that follows it is looked at.
 */
export function serialize(value: unknown, met: (object: Error | Buffer) => void): Buffer {
  const writer = new Writer(met);
  writer.tag('\xff', VERSION);
  writer.value(value);
  return writer.written;
}

class Writer {
  /** The objects that have been written, numbered. */
  readonly #ids = new Map<object, number>();
  #bytes = Buffer.allocUnsafe(1024);
  #at = 0;

  constructor(private readonly met: (object: Error | Buffer) => void) {}

  get written(): Buffer {
    return this.#bytes.subarray(0, this.#at);
  }

  /** A character, and up to two whole numbers. */
  tag(tag: string, first?: number, second?: number): void {
    this.#reserve(1);
    this.#bytes[this.#at++] = tag.charCodeAt(0);
    if (first !== undefined) this.#varint(first);
    if (second !== undefined) this.#varint(second);
  }

  value(value: unknown): void {
    if (typeof value === 'string') this.#string(value);
    else if (typeof value === 'number') this.#number(value);
    else if (typeof value === 'bigint') this.#bigint('Z', value);
    else if (typeof value === 'boolean') this.tag(value ? 'T' : 'F');
    else if (value === undefined || value === null) this.tag(value === null ? '0' : '_');
    else this.#object(value);
  }

  #object(value: object): void {
    const ids = this.#ids;
    const id = ids.get(value);
    if (id !== undefined) return this.tag('^', id);
    // A view follows its buffer.
    if (ArrayBuffer.isView(value)) this.#object(value.buffer);
    ids.set(value, ids.size);

    if (Array.isArray(value)) this.#array(value);
    else if (Object.getPrototypeOf(value) === Object.prototype) {
      this.tag('o');
      this.tag('{', this.#fields(value));
    } else if (ArrayBuffer.isView(value)) this.#view(value);
    else if (types.isDate(value)) this.#double('D', value.getTime());
    else if (types.isMap(value)) this.#collection(';', [...value].flat(), ':');
    else if (types.isSet(value)) this.#collection("'", [...value], ',');
    else if (types.isArrayBuffer(value)) this.#arrayBuffer(value as Resizable);
    else if (types.isRegExp(value)) this.#regExp(value);
    else if (types.isBoxedPrimitive(value)) this.#boxed(value.valueOf());
    else {
      this.met(value as Error);
      this.#text('r.', 'latin1');
    }
  }

  #fields(object: object): number {
    const keys = Object.keys(object);
    for (const key of keys) {
      this.#string(key);
      this.value((object as Record<string, unknown>)[key]);
    }
    return keys.length;
  }

  #array(array: unknown[]): void {
    const { length } = array;
    if (!isDense(array, length)) {
      this.tag('a', length);
      return this.tag('@', this.#fields(array), length);
    }
    this.tag('A', length);
    for (const item of array) this.value(item);
    this.tag('$', 0, length);
  }

  #collection(open: string, items: unknown[], close: string): void {
    this.tag(open);
    for (const item of items) this.value(item);
    this.tag(close, items.length);
  }

  #arrayBuffer(buffer: Resizable): void {
    if (buffer.resizable) this.tag('~', buffer.byteLength, buffer.maxByteLength);
    else this.tag('B', buffer.byteLength);
    this.#raw(new Uint8Array(buffer));
  }

  #view(view: ArrayBufferView): void {
    if (Buffer.isBuffer(view)) this.met(view);
    this.tag('V');
    this.tag(VIEW_TAGS[Reflect.get(view, Symbol.toStringTag) as string]!, view.byteOffset, view.byteLength);
    this.#varint((view.buffer as Resizable).resizable ? 2 + Number(followsItsBuffer(view)) : 0);
  }

  #regExp({ source, flags }: RegExp): void {
    this.tag('R');
    this.#string(source);
    this.#varint([...flags].reduce((bits, flag) => bits + 2 ** REGEXP_FLAGS.indexOf(flag), 0));
  }

  #boxed(value: unknown): void {
    if (typeof value === 'boolean') return this.tag(value ? 'y' : 'x');
    if (typeof value === 'number') return this.#double('n', value);
    if (typeof value === 'bigint') return this.#bigint('z', value);
    this.tag('s');
    this.value(value);
  }

  #string(text: string): void {
    const wide = /[\u0100-\uffff]/.test(text);
    this.tag(wide ? 'c' : '"', wide ? 2 * text.length : text.length);
    this.#text(text, wide ? 'utf16le' : 'latin1');
  }

  #number(value: number): void {
    if (Object.is(value, value | 0)) this.tag('I', ((value << 1) ^ (value >> 31)) >>> 0);
    else this.#double('N', value);
  }

  #double(tag: string, value: number): void {
    this.tag(tag);
    this.#reserve(8);
    this.#at = this.#bytes.writeDoubleLE(value, this.#at);
  }

  /** Its size and sign, then its magnitude in words of 8 bytes, lowest byte first. */
  #bigint(tag: string, value: bigint): void {
    const hex = value === 0n ? '' : (value < 0n ? -value : value).toString(16);
    const bytes = Buffer.from(hex.padStart(16 * Math.ceil(hex.length / 16), '0'), 'hex').reverse();
    this.tag(tag, 2 * bytes.length + Number(value < 0n));
    this.#raw(bytes);
  }

  #varint(value: number): void {
    this.#reserve(8);
    for (; value >= 128; value = Math.floor(value / 128)) this.#bytes[this.#at++] = 128 + (value % 128);
    this.#bytes[this.#at++] = value;
  }

  #text(text: string, encoding: 'latin1' | 'utf16le'): void {
    this.#reserve(2 * text.length);
    if (encoding !== 'latin1' || text.length > 32) this.#at += this.#bytes.write(text, this.#at, encoding);
    // Keys are short, and a call into Node costs more than they do.
    else for (let i = 0; i < text.length; i++) this.#bytes[this.#at++] = text.charCodeAt(i);
  }

  #raw(bytes: Uint8Array): void {
    this.#reserve(bytes.length);
    this.#bytes.set(bytes, this.#at);
    this.#at += bytes.length;
  }

  #reserve(more: number): void {
    if (this.#at + more <= this.#bytes.length) return;
    const larger = Buffer.allocUnsafe(2 * this.#at + more);
    this.#bytes.copy(larger, 0, 0, this.#at);
    this.#bytes = larger;
  }
}

/** Whether a view's length changes with that of its buffer. Only resizing a copy can tell. */
function followsItsBuffer(original: ArrayBufferView): boolean {
  const copy = structuredClone(original);
  const { byteOffset, byteLength } = copy;
  const buffer = copy.buffer as Resizable;
  buffer.resize(buffer.maxByteLength);
  if (copy.byteLength > byteLength) return true;
  // Cut short, one of a fixed length is out of bounds, and cannot be cloned.
  buffer.resize(byteOffset);
  try {
    return Boolean(structuredClone(copy)) && byteLength > 0;
  } catch {
    return false;
  }
}
