/**
 * Frames on a byte stream: the same format goes through a pipe and through shared memory.
 *
 *     u32 body length | u8 kind | u8 body format | i32 ticket | f64 a | f64 b | body
 *
 * A stream may be cut anywhere, by a kill. A frame that is cut short is never delivered.
 */
import { isParcel, type Packed, type Parcel } from './values.js';

const HEADER = 26;
const BATCH = 64 * 1024;

const enum Format {
  Json,
  Bytes,
  /** The body went beside the stream. */
  Parcel,
}

export interface Frame {
  readonly kind: number;
  /** Which attempt it is about. */
  readonly ticket: number;
  readonly a: number;
  readonly b: number;
  readonly body: Packed;
}

export interface Sink {
  /** Takes the first `length` bytes. If `borrowed`, they will be overwritten once this returns. */
  write(bytes: Uint8Array, length: number, borrowed: boolean): void;
  parcel?(parcel: Parcel): void;
}

/** Gathers frames until `flush`, so that many cost one write. */
export class FrameWriter {
  readonly #batch = Buffer.allocUnsafeSlow(BATCH);
  readonly #view = new DataView(this.#batch.buffer);
  #length = 0;

  constructor(private readonly sink: Sink) {}

  write(kind: number, ticket = 0, a = 0, b = 0, body: Packed = ''): void {
    if (typeof body === 'string') {
      // UTF-8 needs at most three bytes for each UTF-16 unit.
      if (!this.#reserve(body.length * 3))
        return this.#writeBytes(kind, ticket, a, b, Format.Json, Buffer.from(body));
      const size = writeText(this.#batch, body, this.#length + HEADER);
      this.#header(kind, ticket, a, b, Format.Json, size);
      this.#length += size;
    } else if (isParcel(body)) {
      if (!this.sink.parcel) throw new TypeError('This link carries bytes only.');
      this.sink.parcel(body);
      this.#reserve(0);
      this.#header(kind, ticket, a, b, Format.Parcel, 0);
    } else {
      this.#writeBytes(kind, ticket, a, b, Format.Bytes, body);
    }
  }

  flush(): void {
    const length = this.#length;
    this.#length = 0;
    if (length > 0) this.sink.write(this.#batch, length, true);
  }

  #writeBytes(kind: number, ticket: number, a: number, b: number, format: Format, body: Uint8Array): void {
    const fits = this.#reserve(body.length);
    this.#header(kind, ticket, a, b, format, body.length);
    if (fits) {
      this.#batch.set(body, this.#length);
      this.#length += body.length;
    } else {
      this.flush();
      this.sink.write(body, body.length, false);
    }
  }

  /** Makes room for a header, and says whether there is room for a body of `size` too. */
  #reserve(size: number): boolean {
    if (this.#length + HEADER + size > BATCH) this.flush();
    return HEADER + size <= BATCH;
  }

  #header(kind: number, ticket: number, a: number, b: number, format: Format, size: number): void {
    const view = this.#view;
    const at = this.#length;
    view.setUint32(at, size, true);
    view.setUint8(at + 4, kind);
    view.setUint8(at + 5, format);
    view.setInt32(at + 6, ticket, true);
    view.setFloat64(at + 10, a, true);
    view.setFloat64(at + 18, b, true);
    this.#length = at + HEADER;
  }
}

/** Cuts a stream into frames, however it was split into chunks. */
export class FrameReader {
  /** The start of a frame whose end has not come. */
  #partial: Buffer[] = [];
  #held = 0;
  #needed = HEADER;

  constructor(
    private readonly deliver: (frame: Frame) => void,
    private readonly nextParcel?: () => Parcel,
  ) {}

  /** The reader keeps `chunk`: do not reuse it. */
  push(chunk: Buffer): void {
    if (this.#held > 0) {
      this.#partial.push(chunk);
      this.#held += chunk.length;
      if (this.#held < this.#needed) return;
      chunk = Buffer.concat(this.#partial);
      this.#partial = [];
      this.#held = 0;
    }

    const view = new DataView(chunk.buffer, chunk.byteOffset, chunk.length);
    let at = 0;
    while (at < chunk.length) {
      const left = chunk.length - at;
      const size = left < HEADER ? HEADER : HEADER + view.getUint32(at, true);
      if (left < size) {
        this.#partial.push(chunk.subarray(at));
        this.#held = left;
        this.#needed = size;
        return;
      }
      this.deliver({
        kind: chunk[at + 4]!,
        ticket: view.getInt32(at + 6, true),
        a: view.getFloat64(at + 10, true),
        b: view.getFloat64(at + 18, true),
        body: this.#body(chunk, chunk[at + 5]!, at + HEADER, at + size),
      });
      at += size;
    }
  }

  #body(chunk: Buffer, format: Format, start: number, end: number): Packed {
    if (format === Format.Json) return readText(chunk, start, end);
    return format === Format.Bytes ? chunk.subarray(start, end) : this.nextParcel!();
  }
}

// A call into Node's UTF-8 codec costs as much as copying some dozens of ASCII characters by hand.

function writeText(target: Buffer, text: string, at: number): number {
  if (text.length > 48) return target.write(text, at);
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code > 127) return target.write(text, at);
    target[at + i] = code;
  }
  return text.length;
}

function readText(source: Buffer, start: number, end: number): string {
  let text = '';
  for (let at = start; at < end; at++) {
    const code = source[at]!;
    if (code > 127 || end - start > 8) return source.toString('utf8', start, end);
    text += String.fromCharCode(code);
  }
  return text;
}
