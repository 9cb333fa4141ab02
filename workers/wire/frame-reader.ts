import { Block, copyBytes, freshBytes, takeBlock } from '../values/memory.js';
import { NO_ATTACHMENTS, NOTHING, Packed, type Attachment } from '../values/packed.js';
import { HEADER, Piece, type Frame } from './frames.js';

/** For less than this, a read of its own costs more than the copy that it saves. */
const WORTH_A_READ = 32 * 1024;

/** Cuts a stream into frames, however it was split into chunks. A frame that is whole in its chunk is not copied. */
export class FrameReader {
  /** Of a piece that is split. */
  readonly #header = new Block(freshBytes(HEADER));
  #body: Block | undefined;
  /** How much of the header, or then of the body, has come. */
  #filled = 0;
  #attachments: Attachment[] | undefined;

  constructor(
    private readonly deliver: (frame: Frame) => void,
    private readonly nextAside?: () => Attachment,
  ) {}

  /** It has no need of `chunk` once it returns. */
  push(chunk: Block, at: number, end: number): void {
    const { view } = chunk;
    while (at < end) {
      const atStart = this.#filled === 0 && !this.#body && end - at >= HEADER;
      const next = atStart ? at + HEADER + view.getUint32(at, true) : Infinity;
      if (next <= end && (view.getUint8(at + 5) as Piece) !== Piece.Attachment) {
        this.#frame(view, at, chunk, at + HEADER, next, true);
        at = next;
      } else {
        const taken = Math.min(end - at, this.#wanted);
        copyBytes(chunk.bytes, at, (at += taken), (this.#body ?? this.#header).bytes, this.#filled);
        this.filled(taken);
      }
    }
  }

  /** Where the next bytes of the stream belong, if many of them belong in one place. Call `filled` after reading into it. */
  room(): Uint8Array | undefined {
    const wanted = this.#wanted;
    return wanted < WORTH_A_READ
      ? undefined
      : this.#body!.bytes.subarray(this.#filled, this.#filled + wanted);
  }

  filled(bytes: number): void {
    this.#filled += bytes;
    if (this.#wanted > 0) return;
    const { view } = this.#header;
    const length = view.getUint32(0, true);
    const attached = (view.getUint8(5) as Piece) === Piece.Attachment;
    const complete = this.#body !== undefined || length === 0;
    // An attachment is gathered in the memory that the value will have.
    const body = this.#body ?? (attached ? new Block(freshBytes(length)) : takeBlock(length));
    this.#filled = 0;
    this.#body = complete ? undefined : body;
    if (complete && attached) (this.#attachments ??= []).push(body.bytes.buffer as ArrayBuffer);
    else if (complete) this.#frame(view, 0, body, 0, length, false);
  }

  /** What is missing of the header, or of the body once that has begun. */
  get #wanted(): number {
    return (this.#body ? this.#header.view.getUint32(0, true) : HEADER) - this.#filled;
  }

  #frame(header: DataView, at: number, block: Block, start: number, end: number, lent: boolean): void {
    const asides = header.getUint32(at + 12, true);
    const attachments = asides > 0 ? Array.from({ length: asides }, this.nextAside!) : this.#attachments;
    this.#attachments = undefined;
    let body = NOTHING;
    if ((header.getUint8(at + 5) as Piece) === Piece.FrameWithTapeAside) {
      const tape = Buffer.from(attachments!.pop() as ArrayBuffer);
      body = new Packed(new Block(tape), 0, tape.length, attachments!, undefined, false);
    } else if (end > start)
      body = new Packed(block, start, end, attachments ?? NO_ATTACHMENTS, lent ? undefined : [block], lent);
    this.deliver({
      kind: header.getUint8(at + 4),
      ticket: header.getInt32(at + 8, true),
      a: header.getFloat64(at + 16, true),
      b: header.getFloat64(at + 24, true),
      body,
    });
    body.release();
  }
}
