import { types } from 'node:util';
import type { TransferListItem } from 'node:worker_threads';
import { detached, tooLong, Uncloneable } from '../errors.js';
import { ForeignObjects } from './foreign.js';
import { Tag, type Crossing } from '../format.js';
import type { Block } from '../memory.js';
import { snapshot, type Attachment, type Packed } from '../packed.js';
import { MOST_BYTES, type TapeWriter } from './tape.js';

/** Bytes are attached from the first size, or from the second once the tape is as long as the first. */
const [LARGE, MEDIUM] = [128 * 1024, 8 * 1024];

/** Writes the parts of one value that the encoder does not look into, and decides which go beside the tape. */
export class BinaryEncoder {
  /** How much of the tape is binary data. */
  bytesOnTape = 0;
  readonly #attachments: Attachment[] = [];
  #foreign: ForeignObjects | undefined;

  constructor(
    private readonly tape: TapeWriter,
    private readonly crossing: Crossing,
  ) {}

  /** Acts on a mark of `transfer()`. */
  move(items: TransferListItem[]): void {
    const { threads, move, remote, lenient } = this.crossing;
    if (remote && !lenient)
      throw new Uncloneable('marked with transfer(), and memory cannot move to another machine');
    if (threads && move && items.length > 0) (this.#foreign ??= new ForeignObjects()).move(items);
  }

  moves(object: object): boolean {
    return this.#foreign?.moves(object) ?? false;
  }

  arrayBuffer(buffer: ArrayBuffer): void {
    const bytes = bytesOf(buffer);
    if (this.#needsV8(buffer)) this.leaveToV8(buffer);
    else this.#bytes(bytes);
  }

  /** Returns its ArrayBuffer if that has to be written next. It may have been met before. */
  view(view: ArrayBufferView): object | undefined {
    const { buffer, byteOffset, byteLength } = view;
    const { tape } = this;
    if (types.isSharedArrayBuffer(buffer)) return void this.leaveToV8(view, 'shared memory');
    if (byteLength === 0) bytesOf(buffer);
    const isBuffer = Buffer.isBuffer(view);
    // A clone takes a view's whole backing store, which for a Buffer is often a pool of other people's bytes.
    if (isBuffer && byteLength < buffer.byteLength && !this.moves(buffer)) {
      tape.tag(Tag.Buffer);
      return void this.#bytes(view);
    }
    const name = isBuffer ? 'Buffer' : classOfView(view);
    if (name === 'Float16Array' && this.crossing.remote)
      throw new Uncloneable('a Float16Array, which a node on an older version of Node could not read');
    if (this.#needsV8(buffer)) return void this.leaveToV8(view);
    tape.counted(Tag.View, byteOffset);
    tape.string(name);
    tape.number(byteLength);
    return buffer;
  }

  /** Even threads get a copy of its bytes. Reading a part of a file's Blob on another thread aborts Node. */
  blob(blob: Blob): void {
    const { tape } = this;
    const { remote, lenient } = this.crossing;
    const { type, size } = blob;
    if (remote || lenient) throw new Uncloneable('a Blob, which cannot be stored in Redis. Send its bytes');
    if (size > MOST_BYTES) throw tooLong();
    const file = blob instanceof File ? { name: blob.name, lastModified: blob.lastModified } : undefined;
    tape.counted(Tag.Blob, this.#attachments.push(blob) - 1);
    tape.string(JSON.stringify({ type, size, ...file }));
  }

  /** `native` says what it is, if only a MessagePort can carry it. */
  leaveToV8(value: object, native?: string): void {
    if (native && !this.crossing.threads) throw new Uncloneable(`${native}, which only threads can share`);
    const index = (this.#foreign ??= new ForeignObjects()).add(value, native !== undefined);
    this.tape.counted(Buffer.isBuffer(value) ? Tag.ForeignBuffer : Tag.Foreign, index);
  }

  /** Ends the tape. If `lend`, attached bytes are pointed to and not copied, where that is safe. */
  finish(flags: number, lend: boolean): Packed {
    const views = this.#attachments.filter((attachment) => ArrayBuffer.isView(attachment));
    // A getter has given one away since it was met.
    if (views.some(({ length }) => length === 0)) throw detached();
    if (views.reduce((sum, { length }) => sum + length, this.tape.length) > MOST_BYTES) throw tooLong();
    // Sealing takes what moves from its owner, and a view of that may have been attached before it was marked.
    const lent = lend && views.length > 0 && !this.#foreign;
    const blocks: Block[] = [];
    const attachments = lent ? this.#attachments : snapshot(this.#attachments, blocks);
    if (this.#foreign) attachments.push(this.#foreign.seal());
    return this.tape.finish(flags, attachments, blocks, lent);
  }

  #bytes(bytes: Uint8Array): void {
    const { length } = bytes;
    if (length >= LARGE || (length >= MEDIUM && this.tape.length >= LARGE))
      return this.tape.counted(Tag.AttachedBytes, this.#attachments.push(bytes) - 1);
    this.tape.bytes(bytes);
    this.bytesOnTape += length;
  }

  #needsV8(buffer: ArrayBufferLike): boolean {
    return (buffer as { resizable?: boolean }).resizable === true || this.moves(buffer);
  }
}

function bytesOf(buffer: ArrayBufferLike): Uint8Array {
  try {
    return new Uint8Array(buffer);
  } catch {
    throw detached();
  }
}

/** The built-in class, whatever extends it. */
function classOfView(view: ArrayBufferView): string {
  return Reflect.get(Uint8Array.prototype, Symbol.toStringTag, view) ?? 'DataView';
}
