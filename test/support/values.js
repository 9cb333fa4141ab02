// Values for the fuzzers, and a way to compare them that misses less than `deepStrictEqual` does.
import { deepStrictEqual } from 'node:assert';
import { createHash } from 'node:crypto';
import { types } from 'node:util';
import fc from 'fast-check';

const HOSTILE_KEYS = [
  ...[
    '__proto__',
    'constructor',
    'toJSON',
    'toString',
    'hasOwnProperty',
    'then',
    'length',
    'next',
    'byteLength',
  ],
  ...[
    '',
    '0',
    '01',
    '-0',
    '1.0',
    '4294967295',
    'a,b',
    '"',
    '\\',
    '\u2028',
    '\ud800',
    '\0',
    'é',
    'k'.repeat(200),
  ],
  ...['": process.exit(1), "', '}; throw 1; ({', '${process.exit(1)}', '*/'],
];
const key = fc.oneof(fc.string({ maxLength: 3 }), fc.constantFrom(...HOSTILE_KEYS));

const small = fc.anything({
  withBigInt: true,
  withBoxedValues: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withNullPrototype: true,
  withSparseArray: true,
  withTypedArray: true,
  withUnicodeString: true,
  maxDepth: 3,
  key,
});

/** On either side of a length at which the codec, a frame or a ring does something else. */
const near = (...edges) =>
  fc
    .tuple(fc.constantFrom(...edges), fc.integer({ min: -40, max: 40 }))
    .map(([edge, off]) => Math.max(0, edge + off));
const length = near(48, 96, 255, 512, 2048, 8192, 32_768);
const size = fc.oneof({ weight: 4, arbitrary: length }, near(131_072, 524_288, 1_100_000));

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const bytes = (count) => Buffer.alloc(count, `${count} bytes`);

const text = fc
  .tuple(size, fc.constantFrom('plain ', 'é\0ÿ', '監督者', '😀'), fc.constantFrom('', 'Ā', '\udc00'))
  .map(([count, unit, last]) => unit.repeat(count).slice(0, count) + last);

const binary = fc
  .tuple(
    size.map(bytes),
    fc.constantFrom(
      (whole) => whole,
      ({ buffer }) => buffer,
      (whole) => [whole, whole.buffer, new DataView(whole.buffer, whole.length >> 1)],
      (whole) => new Float64Array(whole.buffer, 8 * (whole.length >> 4), whole.length >> 5),
      (whole) => times(20, () => bytes(whole.length >> 3)),
      ({ length }) => {
        const buffer = new ArrayBuffer(length, { maxByteLength: length + (length % 2) * 8 });
        return [new Uint8Array(buffer).fill(7), new Uint8Array(buffer, 0, length), buffer];
      },
    ),
  )
  .map(([whole, arrange]) => arrange(whole));

const longArray = fc
  .tuple(
    length,
    fc.array(fc.oneof(fc.double(), fc.integer(), fc.constantFrom(-0, 2 ** 31)), { minLength: 1 }),
    fc.nat(),
    key,
    fc.constantFrom(
      () => {},
      (array, at) => (array[at] = 'text'),
      (array, at) => (array[at] = undefined),
      (array, at) => delete array[at],
      (array, _, name) => name !== 'length' && define(array, name, 'field'),
      (array, at) => delete array[at] && (array.extra = 1),
      (array) => (array.length = 2 ** 32 - 1),
    ),
  )
  .map(([count, numbers, at, name, spoil]) => {
    const array = times(count, (index) => numbers[index % numbers.length]);
    spoil(array, at % (count + 1), name);
    return array;
  });

/** Enough objects with the same keys for their shape to be learnt, and then compiled. */
const rows = fc
  .tuple(
    fc.uniqueArray(key, { maxLength: 6 }),
    fc.constantFrom(3, 40, 300),
    fc.array(fc.jsonValue({ maxDepth: 0 })),
  )
  .map(([keys, count, cells]) =>
    times(count, (id) =>
      Object.fromEntries(keys.map((name, at) => [name, at === 1 ? `row ${id} é` : cells[at]])),
    ),
  );

const dictionary = fc
  .tuple(near(128, 3000), key)
  .map(([count, name]) =>
    Object.fromEntries(times(count, (id) => [id === 5 ? name : `id-${id}`, { [id]: id }])),
  );

const regExp = fc.constantFrom(/a\/b/dgimsy, /\p{L}/u, new RegExp('[é]', 'v'), new RegExp(''));

function define(object, name, value) {
  return Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
}

/** Anything that `structuredClone` takes, except errors: small or large, and with parts repeated or in a cycle. */
export const cloneable = fc
  .tuple(
    fc.array(
      fc.oneof({ weight: 4, arbitrary: small }, text, binary, longArray, rows, rows, dictionary, regExp),
      {
        minLength: 1,
        maxLength: 3,
      },
    ),
    fc.constantFrom(
      ([first]) => first,
      (parts) => parts,
      (parts) => ({
        parts,
        again: parts[0],
        last: Object.values(Object(parts.at(-1)).length < 400 ? parts.at(-1) : {}).at(-1),
      }),
      (parts) => Object.assign(parts, { self: parts }),
      (parts) => new Map([[parts, new Set(parts)]]),
    ),
  )
  .map(([parts, arrange]) => arrange(parts));

const digest = (data) => createHash('sha1').update(data).digest('hex');

/** Everything about a value, as a list: types, the order of keys, holes, and which objects are one and the same. */
function portray(root) {
  const [lines, buffers, numbers] = [[], [], new Map()];
  (function visit(value) {
    if (typeof value === 'string' && value.length > 100)
      return lines.push(digest(Buffer.from(value, 'utf16le')));
    if (typeof value !== 'object' || value === null) return lines.push(value);
    if (numbers.has(value)) return lines.push(['same as', numbers.get(value)]);
    numbers.set(value, numbers.size);
    lines.push(Object.prototype.toString.call(value));
    if (ArrayBuffer.isView(value)) {
      buffers.push(Buffer.isBuffer(value));
      return (lines.push(value.byteOffset, value.byteLength), visit(value.buffer));
    }
    if (types.isArrayBuffer(value))
      return lines.push(digest(new Uint8Array(value)), value.resizable, value.maxByteLength);
    if (types.isDate(value) || types.isBoxedPrimitive(value)) return lines.push(value.valueOf());
    if (types.isRegExp(value)) return lines.push(String(value));
    if (types.isMap(value) || types.isSet(value))
      return (lines.push(value.size), [...value.entries()].flat().forEach(visit));
    const keys = Object.keys(value);
    const prototype = Array.isArray(value) ? Array.prototype : Object.prototype;
    lines.push(
      Object.getPrototypeOf(value) === prototype,
      Array.isArray(value) && value.length,
      keys.join('\n'),
    );
    for (const name of keys) visit(value[name]);
  })(root);
  return { lines, buffers };
}

/** Returns a function that throws unless it is given a copy of `value` as it is now: its clone, with Buffers kept. */
export function expectCopyOf(value) {
  const expected = { lines: portray(structuredClone(value)).lines, buffers: portray(value).buffers };
  return (copy) => deepStrictEqual(portray(copy), expected);
}

/** Overwrites all the bytes in a value, and empties its objects. */
export function scribbleOn(value, seen = new Set()) {
  if (typeof value !== 'object' || value === null || seen.has(value)) return;
  seen.add(value);
  if (ArrayBuffer.isView(value)) return scribbleOn(value.buffer, seen);
  if (types.isArrayBuffer(value)) return void new Uint8Array(value).fill(0xee);
  const members =
    types.isMap(value) || types.isSet(value) ? [...value.entries()].flat() : Object.values(value);
  for (const member of members) scribbleOn(member, seen);
  for (const name of Object.keys(value)) Reflect.deleteProperty(value, name);
}
