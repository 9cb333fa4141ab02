/**
 * Frames on a byte stream: the same format goes through a pipe and through shared memory.
 *
 *     u32 length | u8 kind | u8 record | u16 0 | i32 ticket | u32 asides | f64 a | f64 b | tape
 *
 * - A value's attachments come before its frame: as records of their own in a pipe, and beside the stream between
 *   threads. There a long tape goes beside it too, and `asides` counts what the frame has to collect.
 * - A stream may be cut anywhere, by a kill. A frame that is cut short is never delivered.
 */
import { Block, copyBytes, copyWords, freshBytes, takeBlock } from '../values/memory.js';
import { isBlob, isParcel, NO_ATTACHMENTS, NOTHING, Packed, type Attachment } from '../values/packed.js';

const HEADER = 32;
const BATCH = 32 * 1024;

const enum Record {
  Frame,
  /** Its tape is the last of its asides. */
  FrameWithTapeAside,
  /** Bytes that the next frame has attached. */
  Attachment,
}

export interface Frame {
  readonly kind: number;
  /** Which attempt it is about. */
  readonly ticket: number;
  readonly a: number;
  readonly b: number;
  /** Good until the handler returns, unless it calls `keep`. */
  readonly body: Packed;
}

export interface Sink {
  /** Takes the bytes from `start` to `end`. They are good until this returns, or for as long as it keeps `owner`. */
  write(bytes: Uint8Array, start: number, end: number, owner?: Packed): void;
  /** What has been written is to reach the reader now. */
  flush(): void;
  /** Between threads: the way beside the stream. */
  readonly aside?: {
    /** A tape that is longer than this goes that way too. */
    readonly longestTape: number;
    send(parts: readonly Attachment[], bytes: number): void;
  };
}

/** Gathers frames until `flush`, so that many cost one write. */
export class FrameWriter {
  readonly #batch = new Block(freshBytes(BATCH));
  #length = 0;
  #unflushed = false;
  /** A frame whose Blobs are being read, and those that have to wait behind it. */
  #held: Frame[] | undefined;

  /** @param caughtUp Called when frames are no longer `held`. */
  constructor(
    private readonly sink: Sink,
    private readonly caughtUp?: () => void,
  ) {}

  /** Whether frames are waiting for a Blob to be read, so that `flush` does not send them. */
  get held(): boolean {
    return this.#held !== undefined;
  }

  /** It has no need of `body` once it returns. */
  write(kind: number, ticket = 0, a = 0, b = 0, body = NOTHING): void {
    if (this.#held) this.#held.push({ kind, ticket, a, b, body: body.keep() });
    else if (body.attachments.length > 0 && body.attachments.some(isBlob))
      void this.#readBlobs((this.#held = [{ kind, ticket, a, b, body: body.keep() }]));
    else this.#frame(kind, ticket, a, b, body, body.attachments);
  }

  flush(): void {
    if (!this.#unflushed) return;
    this.#unflushed = false;
    this.#drain();
    this.sink.flush();
  }

  async #readBlobs(held: Frame[]): Promise<void> {
    for (const { kind, ticket, a, b, body } of held) {
      const attachments: Attachment[] = [];
      // The reader knows how long a Blob should be, and fails only the value that it is in.
      for (const attachment of body.attachments)
        attachments.push(
          isBlob(attachment) ? await attachment.arrayBuffer().catch(() => new ArrayBuffer(0)) : attachment,
        );
      this.#frame(kind, ticket, a, b, body, attachments);
      body.release();
      this.flush();
    }
    this.#held = undefined;
    this.caughtUp?.();
  }

  #frame(
    kind: number,
    ticket: number,
    a: number,
    b: number,
    body: Packed,
    attached: readonly Attachment[],
  ): void {
    const { aside } = this.sink;
    const { block, start, end } = body;
    const tapeAside = aside !== undefined && end - start > aside.longestTape;
    const asides = aside ? attached.length + Number(tapeAside) : 0;
    if (asides > 0) {
      this.flush();
      aside!.send(tapeAside ? [...attached, block.bytes.subarray(start, end)] : attached, body.size);
    } else if (attached.length > 0) for (const attachment of attached) this.#attachment(attachment, body);

    const length = tapeAside ? 0 : end - start;
    const fits = HEADER + length <= BATCH;
    const at = this.#header(tapeAside ? Record.FrameWithTapeAside : Record.Frame, length, fits ? length : 0);
    const { view } = this.#batch;
    view.setUint8(at + 4, kind);
    view.setInt32(at + 8, ticket, true);
    view.setUint32(at + 12, asides, true);
    view.setFloat64(at + 16, a, true);
    view.setFloat64(at + 24, b, true);
    if (fits) return copyWords(block, start, start + length, this.#batch, at + HEADER);
    this.#drain();
    this.sink.write(block.bytes, start, end, body);
  }

  #attachment(attachment: Attachment, owner: Packed): void {
    if (isParcel(attachment)) throw new TypeError('This link carries bytes only.');
    const bytes = ArrayBuffer.isView(attachment) ? attachment : new Uint8Array(attachment as ArrayBuffer);
    this.#header(Record.Attachment, bytes.length, 0);
    this.#drain();
    this.sink.write(bytes, 0, bytes.length, owner);
  }

  /** Takes room in the batch for a header and `more` bytes, and returns where. */
  #header(record: Record, length: number, more: number): number {
    if (this.#length + HEADER + more > BATCH) this.#drain();
    const at = this.#length;
    this.#batch.view.setUint32(at, length, true);
    this.#batch.view.setUint32(at + 4, record << 8, true);
    this.#length = at + HEADER + more;
    this.#unflushed = true;
    return at;
  }

  #drain(): void {
    const length = this.#length;
    this.#length = 0;
    if (length > 0) this.sink.write(this.#batch.bytes, 0, length);
  }
}

/** Cuts a stream into frames, however it was split into chunks. A frame that is whole in its chunk is not copied. */
export class FrameReader {
  /** Of a record that is split. */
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
      if (next <= end && (view.getUint8(at + 5) as Record) !== Record.Attachment) {
        this.#frame(view, at, chunk, at + HEADER, next, true);
        at = next;
      } else at += this.#gather(chunk.bytes, at, end);
    }
  }

  /** Takes what it can of a record that has to be copied, and returns how many bytes that was. */
  #gather(chunk: Buffer, at: number, end: number): number {
    const { view } = this.#header;
    const wanted = (this.#body ? view.getUint32(0, true) : HEADER) - this.#filled;
    const taken = Math.min(end - at, wanted);
    copyBytes(chunk, at, at + taken, (this.#body ?? this.#header).bytes, this.#filled);
    this.#filled += taken;
    if (taken < wanted) return taken;

    const length = view.getUint32(0, true);
    const attached = (view.getUint8(5) as Record) === Record.Attachment;
    const complete = this.#body !== undefined || length === 0;
    // An attachment is read straight into the memory that the value will have.
    const body = this.#body ?? (attached ? new Block(freshBytes(length)) : takeBlock(length));
    this.#filled = 0;
    this.#body = complete ? undefined : body;
    if (complete && attached) (this.#attachments ??= []).push(body.bytes.buffer as ArrayBuffer);
    else if (complete) this.#frame(view, 0, body, 0, length, false);
    return taken;
  }

  #frame(header: DataView, at: number, block: Block, start: number, end: number, lent: boolean): void {
    const asides = header.getUint32(at + 12, true);
    const attachments = asides > 0 ? Array.from({ length: asides }, this.nextAside!) : this.#attachments;
    this.#attachments = undefined;
    let body = NOTHING;
    if ((header.getUint8(at + 5) as Record) === Record.FrameWithTapeAside) {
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
