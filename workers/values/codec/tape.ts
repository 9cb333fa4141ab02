/** The numbers, strings and bytes that a tape is made of. */
import { tooLong } from '../errors.js';
import { Tag } from '../format.js';
import { copyBytes, freshBytes, returnBlock, Slab, SMALL, takeBlock, type Block } from '../memory.js';
import { NOTHING, Packed, type Attachment } from '../packed.js';

/** A frame's length is 31 bits. */
export const MOST_BYTES = 2 ** 31 - 8;
/** A count is one byte, or this and four more. */
const LONG_COUNT = 255;
/** Up to this length, copying a string by hand is quicker than a call into Node. */
const SHORT_STRING = 48;
/** V8 answers at once for a string that it stores in single bytes. */
const BEYOND_LATIN1 = /[\u0100-\uffff]/;
/**
 * Short strings are sliced from a window of text, which costs one call into Node for all of them. A slice keeps its
 * parent alive, so this is also the most that a string of the value can hold on to.
 */
const WINDOW = 1024;

export class TapeWriter {
  readonly #slab = new Slab();
  #block = this.#slab.block;
  #bytes = this.#block.bytes;
  #view = this.#block.view;
  #start = 0;
  #at = 0;
  /** Where the room ends. On the slab that is at most `SMALL` from the start. */
  #limit = 0;

  get length(): number {
    return this.#at - this.#start;
  }

  /** Starts a tape, leaving a byte for its flags. */
  begin(): void {
    this.#slab.reserve(SMALL);
    this.#moveTo(this.#slab.block, this.#slab.used, this.#slab.used + SMALL);
    this.#at = this.#start + 1;
  }

  /** `blocks` are those that the attachments have taken. */
  finish(
    flags: number,
    attachments: readonly Attachment[],
    blocks: Block[] | undefined,
    lent: boolean,
  ): Packed {
    const block = this.#block;
    const start = this.#start;
    this.#bytes[start] = flags;
    while ((this.#at - start) & 7) this.#bytes[this.#at++] = 0;
    if (block === this.#slab.block) this.#slab.fillTo(this.#at);
    else (blocks ??= []).push(block);
    return new Packed(block, start, this.#at, attachments, blocks, lent);
  }

  /** Lets go of the tape, finished or not. */
  clear(): void {
    this.#moveTo(this.#slab.block, 0, 0);
  }

  tag(tag: Tag): void {
    if (this.#at === this.#limit) this.#grow(1);
    this.#bytes[this.#at++] = tag;
  }

  /** A tag, and a whole number below 2³². */
  counted(tag: Tag, count: number): void {
    if (this.#at + 6 > this.#limit) this.#grow(6);
    const bytes = this.#bytes;
    const at = this.#at;
    bytes[at] = tag;
    bytes[at + 1] = count < LONG_COUNT ? count : LONG_COUNT;
    this.#at = at + 2;
    if (count < LONG_COUNT) return;
    this.#view.setUint32(at + 2, count, true);
    this.#at = at + 6;
  }

  number(value: number): void {
    if ((value | 0) !== value || (value === 0 && 1 / value < 0)) return this.double(Tag.Double, value);
    if (this.#at + 5 > this.#limit) this.#grow(5);
    this.#bytes[this.#at] = Tag.Integer;
    this.#view.setInt32(this.#at + 1, value, true);
    this.#at += 5;
  }

  double(tag: Tag, value: number): void {
    if (this.#at + 9 > this.#limit) this.#grow(9);
    this.#bytes[this.#at] = tag;
    this.#view.setFloat64(this.#at + 1, value, true);
    this.#at += 9;
  }

  /** Writes the numbers that `array` begins with, and returns how many there were. */
  numbers(array: unknown[], length: number): number {
    if (this.#at + 4 + 8 * length > this.#limit) this.#grow(4 + 8 * length);
    const view = this.#view;
    const first = this.#at + 4;
    let count = 0;
    for (; count < length; count++) {
      const item = array[count];
      if (typeof item !== 'number') break;
      view.setFloat64(first + 8 * count, item, true);
    }
    view.setInt32(this.#at, count, true);
    this.#at = first + 8 * count;
    return count;
  }

  string(text: string): void {
    const { length } = text;
    if (length > SHORT_STRING) return BEYOND_LATIN1.test(text) ? this.#utf16(text) : this.#latin1(text);
    if (this.#at + 2 + length > this.#limit) this.#grow(2 + length);
    const bytes = this.#bytes;
    const at = this.#at;
    let all = 0;
    for (let i = 0, to = at + 2; i < length; i++, to++) all |= bytes[to] = text.charCodeAt(i);
    if (all > 255) return this.#utf16(text);
    bytes[at] = Tag.Latin1;
    bytes[at + 1] = length;
    this.#at = at + 2 + length;
  }

  bytes(bytes: Uint8Array): void {
    this.counted(Tag.Bytes, bytes.length);
    if (this.#at + bytes.length > this.#limit) this.#grow(bytes.length);
    this.#bytes.set(bytes, this.#at);
    this.#at += bytes.length;
  }

  #latin1(text: string): void {
    this.counted(Tag.Latin1, text.length);
    if (this.#at + text.length > this.#limit) this.#grow(text.length);
    this.#at += this.#bytes.write(text, this.#at, text.length, 'latin1');
  }

  #utf16(text: string): void {
    const { length } = text;
    this.counted(Tag.Utf16, length);
    if (this.#at + 1 + 2 * length > this.#limit) this.#grow(1 + 2 * length);
    if (this.length & 1) this.#bytes[this.#at++] = 0;
    const view = this.#view;
    const at = this.#at;
    if (length > SHORT_STRING) this.#bytes.write(text, at, 2 * length, 'utf16le');
    else for (let i = 0; i < length; i++) view.setUint16(at + 2 * i, text.charCodeAt(i), true);
    this.#at = at + 2 * length;
  }

  #grow(more: number): void {
    const { length } = this;
    if (length + more > MOST_BYTES) throw tooLong();
    const outgrown = this.#block;
    const block = takeBlock(Math.min(MOST_BYTES, Math.max(2 * length, length + more, 2 * SMALL)));
    outgrown.bytes.copy(block.bytes, 0, this.#start, this.#at);
    if (outgrown !== this.#slab.block) returnBlock(outgrown);
    this.#moveTo(block, 0, Math.min(MOST_BYTES, block.bytes.length));
    this.#at = length;
  }

  #moveTo(block: Block, start: number, limit: number): void {
    if (block !== this.#block) {
      this.#block = block;
      this.#bytes = block.bytes;
      this.#view = block.view;
    }
    this.#start = start;
    this.#limit = limit;
  }
}

export class TapeReader {
  #bytes = NOTHING.block.bytes;
  #view = NOTHING.block.view;
  #start = 0;
  #end = 0;
  #at = 0;
  readonly #latin1 = new Window('latin1', 0);
  readonly #utf16 = new Window('utf16le', 1);

  open({ block, start, end }: Packed): void {
    this.#bytes = block.bytes;
    this.#view = block.view;
    this.#start = this.#at = start;
    this.#end = end;
    this.#latin1.close();
    this.#utf16.close();
  }

  byte(): number {
    return this.#bytes[this.#at++]!;
  }

  count(): number {
    const count = this.byte();
    return count < LONG_COUNT ? count : this.#view.getUint32((this.#at += 4) - 4, true);
  }

  integer(): number {
    return this.#view.getInt32((this.#at += 4) - 4, true);
  }

  double(): number {
    return this.#view.getFloat64((this.#at += 8) - 8, true);
  }

  /** Fills the start of `array`, and returns how far. */
  numbers(array: unknown[]): number {
    const count = this.integer();
    const view = this.#view;
    const first = this.#at;
    for (let i = 0; i < count; i++) array[i] = view.getFloat64(first + 8 * i, true);
    this.#at = first + 8 * count;
    return count;
  }

  latin1(): string {
    const length = this.count();
    const start = this.#at;
    return this.#latin1.slice(this.#bytes, start, (this.#at = start + length), this.#end);
  }

  utf16(): string {
    const length = this.count();
    const start = this.#at + ((this.#at - this.#start) & 1);
    return this.#utf16.slice(this.#bytes, start, (this.#at = start + 2 * length), this.#end);
  }

  bytes(): ArrayBuffer {
    const copy = freshBytes(this.count());
    copyBytes(this.#bytes, this.#at, (this.#at += copy.length), copy, 0);
    return copy.buffer;
  }
}

/** A stretch of a tape, read as text in one encoding. */
class Window {
  #end = -1;
  #start = 0;
  #text = '';

  /** @param shift From bytes to characters. */
  constructor(
    private readonly encoding: BufferEncoding,
    private readonly shift: number,
  ) {}

  close(): void {
    this.#end = -1;
  }

  slice(bytes: Buffer, start: number, end: number, tapeEnd: number): string {
    if (end > this.#end) {
      if (end - start > WINDOW / 2) return bytes.toString(this.encoding, start, end);
      this.#start = start;
      this.#end = Math.min(start + WINDOW, tapeEnd);
      this.#text = bytes.toString(this.encoding, start, this.#end);
    }
    return this.#text.substring((start - this.#start) >> this.shift, (end - this.#start) >> this.shift);
  }
}
