/**
 * Version 15 of V8's serialisation format, which every supported Node reads. V8 promises to go on reading old
 * versions, but writes only its newest, which older ones refuse. So it is read by V8, and written here.
 */
import { types } from 'node:util';
import { Deserializer } from 'node:v8';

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

/** `value` must be one that has been unpacked, and so is plain data. An error is written without its fields. */
export function serialize(value: unknown): Buffer {
  return Buffer.from(`\xff${varint(VERSION)}${write(value, new Map())}`, 'latin1');
}

/** Each character of the text is a byte. `ids` numbers the objects that have been written. */
function write(value: unknown, ids: Map<object, number>): string {
  if (typeof value !== 'object' || value === null) return primitive(value);
  if (ids.has(value)) return `^${varint(ids.get(value)!)}`;
  // A view follows its buffer.
  const buffer = ArrayBuffer.isView(value) ? write(value.buffer, ids) : '';
  ids.set(value, ids.size);
  const all = (items: unknown[]): string => items.map((item) => write(item, ids)).join('');

  if (ArrayBuffer.isView(value)) return buffer + view(value);
  if (types.isArrayBuffer(value)) return arrayBuffer(value as Resizable);
  if (types.isMap(value)) return `;${all([...value].flat())}:${varint(2 * value.size)}`;
  if (types.isSet(value)) return `'${all([...value])},${varint(value.size)}`;
  if (types.isDate(value)) return `D${double(value.getTime())}`;
  if (types.isRegExp(value)) return regExp(value);
  if (types.isBoxedPrimitive(value)) return boxed(value.valueOf());
  if (types.isNativeError(value)) return 'r.';

  const keys = Object.keys(value);
  const fields = (): string =>
    keys.map((key) => primitive(key) + write(Reflect.get(value, key), ids)).join('');
  if (!Array.isArray(value)) return `o${fields()}{${varint(keys.length)}`;
  const length = varint(value.length);
  const dense = keys.length === value.length && keys.every((key, index) => key === String(index));
  return dense
    ? `A${length}${all(value)}$\0${length}`
    : `a${length}${fields()}@${varint(keys.length)}${length}`;
}

function primitive(value: unknown): string {
  switch (typeof value) {
    case 'string':
      if (!/[\u0100-\uffff]/.test(value)) return `"${varint(value.length)}${value}`;
      return `c${varint(2 * value.length)}${Buffer.from(value, 'utf16le').toString('latin1')}`;
    case 'number':
      return Object.is(value, value | 0)
        ? `I${varint(((value << 1) ^ (value >> 31)) >>> 0)}`
        : `N${double(value)}`;
    case 'bigint':
      return `Z${bigint(value)}`;
    case 'boolean':
      return value ? 'T' : 'F';
    default:
      return value === null ? '0' : '_';
  }
}

function boxed(value: unknown): string {
  if (typeof value === 'boolean') return value ? 'y' : 'x';
  if (typeof value === 'number') return `n${double(value)}`;
  return typeof value === 'bigint' ? `z${bigint(value)}` : `s${primitive(value)}`;
}

function regExp({ source, flags }: RegExp): string {
  const bits = [...flags].reduce((sum, flag) => sum + 2 ** REGEXP_FLAGS.indexOf(flag), 0);
  return `R${primitive(source)}${varint(bits)}`;
}

function arrayBuffer(buffer: Resizable): string {
  const length = varint(buffer.byteLength);
  const head = buffer.resizable ? `~${length}${varint(buffer.maxByteLength)}` : `B${length}`;
  return head + Buffer.from(buffer).toString('latin1');
}

function view(value: ArrayBufferView): string {
  const tag = VIEW_TAGS[Reflect.get(value, Symbol.toStringTag) as string]!;
  const flags = (value.buffer as Resizable).resizable ? 2 + Number(followsItsBuffer(value)) : 0;
  return `V${tag}${varint(value.byteOffset)}${varint(value.byteLength)}${varint(flags)}`;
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

function varint(value: number): string {
  return value < 128
    ? String.fromCharCode(value)
    : String.fromCharCode((value % 128) + 128) + varint(Math.floor(value / 128));
}

function double(value: number): string {
  const bytes = Buffer.alloc(8);
  bytes.writeDoubleLE(value);
  return bytes.toString('latin1');
}

/** Its size and sign, then its magnitude in words of 8 bytes, lowest byte first. */
function bigint(value: bigint): string {
  const hex = value === 0n ? '' : (value < 0n ? -value : value).toString(16);
  const bytes = Buffer.from(hex.padStart(16 * Math.ceil(hex.length / 16), '0'), 'hex').reverse();
  return varint(2 * bytes.length + Number(value < 0n)) + bytes.toString('latin1');
}
