/**
 * Frames on a byte stream: the same format goes through a pipe and through shared memory.
 *
 *     u32 length | u8 kind | u8 piece | u16 0 | i32 ticket | u32 asides | f64 a | f64 b | tape
 *
 * - A value's attachments come before its frame: as pieces of their own in a pipe, and beside the stream between
 *   threads. There a long tape goes beside it too, and `asides` counts what the frame has to collect.
 * - A stream may be cut anywhere, by a kill. A frame that is cut short is never delivered.
 */
import type { Packed } from '../values/packed.js';

export const HEADER = 32;

export const enum Piece {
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
