import { deepStrictEqual } from 'node:assert';
import { Block } from '#dist/workers/values/memory.js';
import { pack, unpack } from '#dist/workers/values/values.js';
import { Channel, createChannel } from '#dist/workers/wire/channel.js';
import { FrameReader } from '#dist/workers/wire/frame-reader.js';
import { FrameWriter } from '#dist/workers/wire/frame-writer.js';
import { CAPACITY, Ring } from '#dist/workers/wire/ring.js';
import fc from 'fast-check';
import t from 'tap';

const bytes = (min, max) => fc.integer({ min, max }).map((size) => Buffer.alloc(size, `${size} bytes`));
const body = fc.oneof(
  fc.constant(undefined),
  fc.string({ unit: 'grapheme' }),
  fc
    .tuple(fc.constantFrom('a', '€'), fc.integer({ min: 16_000, max: 300_000 }))
    .map(([unit, count]) => unit.repeat(count)),
  bytes(32_650, 32_800),
  fc.array(bytes(130_000, 140_000), { maxLength: 3 }),
);
const frames = (maxLength) =>
  fc.array(
    fc
      .record({ kind: fc.nat(255), ticket: fc.integer(), a: fc.double(), b: fc.double(), body })
      .map((frame) => ({ ...frame })),
    { maxLength, size: 'max' },
  );

function writeTo(writer, list) {
  for (const { kind, ticket, a, b, body } of list) {
    const packed = pack(body);
    writer.write(kind, ticket, a, b, packed);
    packed.release();
  }
  writer.flush();
}

function encode(list) {
  const chunks = [];
  const write = (bytes, start, end) => chunks.push(Buffer.from(bytes.subarray(start, end)));
  writeTo(new FrameWriter({ write, flush() {} }), list);
  return Buffer.concat(chunks);
}

t.test('frames survive any split of the stream, and one that is cut short is never delivered', async (t) => {
  const property = fc.property(
    frames(8),
    fc.array(fc.nat(), { maxLength: 30 }),
    fc.nat(),
    (sent, splits, cut) => {
      const stream = encode(sent);
      const end = cut % 2 ? stream.length : cut % (stream.length + 1);
      const kept = [];
      const reader = new FrameReader((frame) => kept.push({ ...frame, body: frame.body.keep() }));
      const points = [...splits.map((split) => split % (end + 1)).sort((a, b) => a - b), end];
      let at = 0;
      for (const [turn, point] of points.entries()) {
        // As a pipe is read: into place if the reader asks for that, and otherwise into memory that is used again.
        const room = turn % 2 === 0 && reader.room();
        const placed = room ? stream.copy(room, 0, at, point) : 0;
        if (placed > 0) reader.filled(placed);
        const chunk = Buffer.from(stream.subarray(at + placed, (at = point)));
        reader.push(new Block(chunk), 0, chunk.length);
        chunk.fill(0);
      }
      deepStrictEqual(
        kept.map((frame) => ({ ...frame, body: unpack(frame.body) })),
        sent.filter((_, i) => encode(sent.slice(0, i + 1)).length <= end),
      );
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 12, numRuns: 200 }));
});

t.test('the ring delivers every byte in order, across its end and the wrap of its counters', async (t) => {
  const sizes = fc.array(fc.integer({ min: 1, max: 2 * CAPACITY }), { maxLength: 6 });
  const property = fc.property(sizes, fc.nat(3 * CAPACITY), (sizes, beforeWrap) => {
    const { memory } = new Ring();
    // The two counters.
    for (const cell of [0, 16]) new Int32Array(memory)[cell] = 2 ** 31 - 1 - beforeWrap;
    const [writer, reader] = [new Ring(memory), new Ring(memory)];
    const sent = sizes.map((size) => Buffer.alloc(size, `${size} bytes`));
    const received = [];
    const read = () =>
      reader.read({
        push: (block, start, end) => received.push(Buffer.from(block.bytes.subarray(start, end))),
      });
    for (const bytes of sent) {
      for (let at = 0; (at = writer.write(bytes, at, bytes.length)) < bytes.length; read()) writer.publish();
    }
    writer.publish();
    read();
    return Buffer.concat(received).equals(Buffer.concat(sent));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 13, numRuns: 60 }));
});

t.test('what the host cannot fit in a ring waits, and arrives whole and in order', async (t) => {
  const property = fc.property(fc.array(frames(30), { maxLength: 3 }), (batches) => {
    const received = [];
    const [near, far] = createChannel();
    const host = new Channel(near, false, () => {});
    const thread = new Channel(far, true, (frame) => received.push({ ...frame, body: unpack(frame.body) }));
    const writer = new FrameWriter(host);
    for (const batch of batches) {
      writeTo(writer, batch);
      thread.poll(false);
    }
    do host.poll(false);
    while (thread.poll(false));
    host.close();
    deepStrictEqual(received, batches.flat());
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 17, numRuns: 40 }));
});
