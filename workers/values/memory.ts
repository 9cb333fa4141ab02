/**
 * Memory for snapshots. Fresh memory costs several times what copying into it does, in page faults and in garbage
 * collection, so a large block that is handed back is used again. One that is not is ordinary garbage.
 */
export class Block {
  readonly view: DataView;

  constructor(readonly bytes: Buffer) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }
}

/** Snapshots up to this size share a slab, which is never used again. */
export const SMALL = 2048;
const SLAB = 16 * 1024;
const MOST_SPARE_BYTES = 64 * 2 ** 20;

interface Spares {
  bytes: number;
  readonly bySize: Map<number, Block[]>;
}

/** Held weakly, so that the collector takes them back from a thread that has gone quiet. */
let spares: WeakRef<Spares> | undefined;

/** A block of at least `size` bytes, with anything in it. Sizes come in four steps for each doubling. */
export function takeBlock(size: number): Block {
  const step = 1 << Math.max(10, 29 - Math.clz32(size));
  const rounded = Math.ceil(size / step) * step;
  const kept = spares?.deref();
  const block = kept?.bySize.get(rounded)?.pop();
  if (!block) return new Block(Buffer.allocUnsafeSlow(rounded));
  kept!.bytes -= rounded;
  return block;
}

/** Nothing may read or write `block` afterwards. */
export function returnBlock(block: Block): void {
  let kept = spares?.deref();
  if (!kept) spares = new WeakRef((kept = { bytes: 0, bySize: new Map() }));
  const { length } = block.bytes;
  if (kept.bytes + length > MOST_SPARE_BYTES) return;
  kept.bytes += length;
  const alike = kept.bySize.get(length);
  if (alike) alike.push(block);
  else kept.bySize.set(length, [block]);
}

/** Room for small snapshots, one after another. Its owner moves `used`, by multiples of 8. */
export class Slab {
  block = new Block(Buffer.alloc(0));
  used = 0;

  /** Makes sure that `size` bytes are free from `used` on. */
  reserve(size: number): void {
    if (this.used + size <= this.block.bytes.length) return;
    this.block = new Block(Buffer.allocUnsafeSlow(SLAB));
    this.used = 0;
  }

  /** What was reserved has been filled up to `end`. */
  fillTo(end: number): void {
    this.used = end;
  }
}

/** `set` and `copy` move shared memory a word or a byte at a time. `fill` is a plain `memcpy`, and several times faster. */
export function copyBytes(from: Uint8Array, start: number, end: number, to: Buffer, at: number): void {
  if (end > start)
    to.fill(new Uint8Array(from.buffer, from.byteOffset + start, end - start), at, at + end - start);
}

/** Copies a stretch whose length is a multiple of 8. A call into Node costs as much as some dozens of words. */
export function copyWords(from: Block, start: number, end: number, to: Block, at: number): void {
  if (end - start > 160) return copyBytes(from.bytes, start, end, to.bytes, at);
  const source = from.view;
  const target = to.view;
  for (; start < end; start += 4, at += 4) target.setInt32(at, source.getInt32(start, true), true);
}

/** `size` bytes of their own, with anything in them. */
export function freshBytes(size: number): Buffer & { buffer: ArrayBuffer } {
  return Buffer.allocUnsafeSlow(size);
}

export function copyOf(bytes: Uint8Array): ArrayBuffer {
  const copy = freshBytes(bytes.length);
  copy.set(bytes);
  return copy.buffer;
}
