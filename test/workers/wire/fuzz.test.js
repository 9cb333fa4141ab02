import { deepStrictEqual } from 'node:assert';
import { FrameReader, FrameWriter } from '#dist/workers/wire/frames.js';
import { Ring } from '#dist/workers/wire/ring.js';
import { BY_BYTES, BY_THREAD, pack, unpack } from '#dist/workers/wire/values.js';
import fc from 'fast-check';
import t from 'tap';

const anything = fc.anything({
  withBigInt: true,
  withBoxedValues: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withNullPrototype: true,
  withSparseArray: true,
  withTypedArray: true,
  withUnicodeString: true,
  key: fc.oneof(fc.string(), fc.constantFrom('__proto__', 'toJSON', 'constructor', '0')),
});

/** Numbers each object in the order that it is reached, so that equal lists mean equal sharing. */
function identities(value, seen = new Map(), order = []) {
  if (typeof value !== 'object' || value === null) return order;
  const known = seen.has(value);
  if (!known) seen.set(value, seen.size);
  order.push(seen.get(value));
  const members =
    value instanceof Map ? [...value].flat() : value instanceof Set ? [...value] : Object.values(value);
  if (!known) for (const member of members) identities(member, seen, order);
  return order;
}

/** Two invalid dates are unequal to `assert`. */
const comparable = (value) => !/Invalid Date|new Date\(NaN\)/.test(fc.stringify(value));

t.test('the codec gives what structuredClone gives', async (t) => {
  const values = fc.oneof(fc.jsonValue(), anything.filter(comparable));
  const shapes = fc.constantFrom(
    (value) => value,
    (value) => [value, { again: value }],
    (value) => Object.assign([value], { extra: 1 }),
    (value, cycle = { value }) => Object.assign(cycle, { cycle }),
  );
  const property = fc.property(
    values,
    shapes,
    fc.constantFrom(BY_BYTES, BY_THREAD),
    (inner, shape, crossing) => {
      const value = shape(inner);
      const [ours, theirs] = [unpack(pack(value, crossing)), structuredClone(value)];
      deepStrictEqual(ours, theirs);
      deepStrictEqual(identities(ours), identities(theirs));
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 11, numRuns: 4000 }));
});

const body = fc.oneof(
  fc.string({ unit: 'grapheme' }),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  fc
    .tuple(fc.constantFrom('a', '€'), fc.integer({ min: 21_000, max: 70_000 }))
    .map(([unit, count]) => unit.repeat(count)),
  fc.integer({ min: 65_480, max: 65_560 }).map((size) => Buffer.alloc(size, size)),
);
const frames = fc.array(
  fc
    .record({ kind: fc.nat(255), ticket: fc.integer(), a: fc.double(), b: fc.double(), body })
    .map((frame) => ({ ...frame })),
  { maxLength: 8 },
);

function encode(list) {
  const chunks = [];
  const writer = new FrameWriter({
    write: (bytes, length) => chunks.push(Buffer.from(bytes.subarray(0, length))),
  });
  for (const { kind, ticket, a, b, body } of list) writer.write(kind, ticket, a, b, body);
  writer.flush();
  return Buffer.concat(chunks);
}

t.test('frames survive any split of the stream, and one that is cut short is never delivered', async (t) => {
  const property = fc.property(
    frames,
    fc.array(fc.nat(), { maxLength: 30 }),
    fc.nat(),
    (sent, splits, cut) => {
      const stream = encode(sent);
      const end = cut % 2 ? stream.length : cut % (stream.length + 1);
      const received = [];
      const reader = new FrameReader((frame) => received.push(frame));
      const points = [0, ...splits.map((split) => split % (end + 1)).sort((a, b) => a - b), end];
      for (let i = 1; i < points.length; i++) reader.push(stream.subarray(points[i - 1], points[i]));
      deepStrictEqual(
        received,
        sent.filter((_, i) => encode(sent.slice(0, i + 1)).length <= end),
      );
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 12, numRuns: 300 }));
});

t.test('the ring delivers every byte in order, across its end and the wrap of its counters', async (t) => {
  const property = fc.property(
    fc.array(fc.integer({ min: 1, max: 300_000 }), { maxLength: 6 }),
    fc.nat(400_000),
    (sizes, beforeWrap) => {
      const ring = new Ring();
      new Int32Array(ring.memory, 0, 2).fill(2 ** 31 - 1 - beforeWrap);
      const sent = sizes.map((size) => Buffer.alloc(size, `${size} bytes`));
      const received = [];
      for (const bytes of sent) ring.write(bytes, bytes.length, () => received.push(ring.read()));
      return Buffer.concat(received).equals(Buffer.concat(sent));
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 13, numRuns: 200 }));
});
