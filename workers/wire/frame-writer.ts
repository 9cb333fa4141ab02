import { Block, copyWords, freshBytes } from '../values/memory.js';
import { isBlob, isParcel, NOTHING, type Attachment, type Packed } from '../values/packed.js';
import { HEADER, Piece, type Frame } from './frames.js';

const BATCH = 32 * 1024;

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
  #heldBytes = 0;

  /** @param caughtUp Called when frames are no longer held. */
  constructor(
    private readonly sink: Sink,
    private readonly caughtUp?: () => void,
  ) {}

  /** How much is waiting for a Blob to be read, which `flush` does not send. */
  get heldBytes(): number {
    return this.#heldBytes;
  }

  /** It has no need of `body` once it returns. */
  write(kind: number, ticket = 0, a = 0, b = 0, body = NOTHING): void {
    if (!this.#held && !(body.attachments.length > 0 && body.attachments.some(isBlob)))
      return this.#frame(kind, ticket, a, b, body, body.attachments);
    const frame = { kind, ticket, a, b, body: body.keep() };
    this.#heldBytes += HEADER + body.size;
    if (this.#held) this.#held.push(frame);
    else void this.#sendHeld((this.#held = [frame]));
  }

  /** Like `write`, for a frame with no Blob that need not keep its place behind those that are held. */
  overtake(kind: number, ticket: number, a: number, body = NOTHING): void {
    this.#frame(kind, ticket, a, 0, body, body.attachments);
  }

  flush(): void {
    if (!this.#unflushed) return;
    this.#unflushed = false;
    this.#drain();
    this.sink.flush();
  }

  async #sendHeld(held: Frame[]): Promise<void> {
    while (held.length > 0) {
      for (const { kind, ticket, a, b, body } of held.splice(0)) {
        const attachments = await Promise.all(body.attachments.map(readIfBlob));
        this.#frame(kind, ticket, a, b, body, attachments);
        this.#heldBytes -= HEADER + body.size;
        body.release();
        this.flush();
      }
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
    const at = this.#header(tapeAside ? Piece.FrameWithTapeAside : Piece.Frame, length, fits ? length : 0);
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
    this.#header(Piece.Attachment, bytes.length, 0);
    this.#drain();
    this.sink.write(bytes, 0, bytes.length, owner);
  }

  /** Takes room in the batch for a header and `more` bytes, and returns where. */
  #header(piece: Piece, length: number, more: number): number {
    if (this.#length + HEADER + more > BATCH) this.#drain();
    const at = this.#length;
    this.#batch.view.setUint32(at, length, true);
    this.#batch.view.setUint32(at + 4, piece << 8, true);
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

/** The reader knows how long a Blob should be, and so fails only the value whose Blob could not be read. */
async function readIfBlob(attachment: Attachment): Promise<Attachment> {
  try {
    return isBlob(attachment) ? await attachment.arrayBuffer() : attachment;
  } catch {
    return new ArrayBuffer(0);
  }
}
