/** The way in to this folder: values as snapshots, and back. The invariants are in `format.ts`. */
import { Decoder } from './codec/decoder.js';
import { Encoder } from './codec/encoder.js';
import { cannotCross, cannotStore } from './errors.js';
import type { Crossing } from './format.js';
import { NOTHING, type Packed } from './packed.js';
import type { Receiver } from './streams.js';
import { marking } from './transfer.js';

export { cannotCross, NOTHING, type Crossing, type Packed };

export const BY_THREAD: Crossing = { threads: true, move: true };
export const BY_THREAD_COPY: Crossing = { threads: true, move: false };
export const BY_BYTES: Crossing = { threads: false, move: false };
/** For what is written to Redis or to a journal. */
export const BY_STORE: Crossing = { ...BY_BYTES, remote: true };
export const LENIENTLY: Crossing = { threads: false, move: false, lenient: true };

/** Undefined while it is at work: whoever receives a stream may unpack another value. */
let idleDecoder: Decoder | undefined;
/** Undefined while it is at work: a getter may pack another value. */
let idleEncoder: Encoder | undefined;

/** Throws if the value cannot cross: see `cannotCross`. */
export function pack(value: unknown, crossing: Crossing = BY_BYTES): Packed {
  return encode(value, crossing, false);
}

/** Like `pack`, for a value that is written out before any other code runs. That saves copying its binary data. */
export function lend(value: unknown, crossing: Crossing): Packed {
  return encode(value, crossing, true);
}

/** Clears the marks of `transfer()` within `value`, so that it is copied wherever it goes. Packing is what finds them. */
export function unmark(value: unknown): void {
  if (marking.used) lend(value, LENIENTLY).release();
}

function encode(value: unknown, crossing: Crossing, lent: boolean, isInput = false): Packed {
  if (value === undefined) return NOTHING;
  const encoder = idleEncoder ?? new Encoder();
  idleEncoder = undefined;
  try {
    return encoder.encode(value, crossing, lent, isInput);
  } catch (error) {
    // Lenient values are packed where nobody could be told of a failure.
    if (crossing.lenient) return NOTHING;
    throw error;
  } finally {
    idleEncoder = encoder;
  }
}

function decode(packed: Packed, copy: boolean, receiver: Receiver | undefined): unknown {
  const decoder = idleDecoder ?? new Decoder();
  idleDecoder = undefined;
  try {
    return decoder.decode(packed, copy, receiver);
  } finally {
    idleDecoder = decoder;
  }
}

/** The value, which may take over some of the snapshot's memory. So it is unpacked only once. */
export function unpack(packed: Packed, receiver?: Receiver): unknown {
  return packed.size === 0 ? undefined : decode(packed, false, receiver);
}

/** Like `unpack`, but a snapshot that was not moved stays fit for another use. */
export function unpackCopy(packed: Packed, receiver?: Receiver): unknown {
  return packed.size === 0 ? undefined : decode(packed, true, receiver);
}

/** A value that was packed by the worker that sent it. The host passes it on without opening it if it can. */
export class Sealed {
  constructor(readonly packed: Packed) {}
}

/** Like `pack`, for a value that may be sealed. */
function repack(value: unknown, crossing: Crossing, lent: boolean, isInput: boolean): Packed {
  if (!(value instanceof Sealed)) return encode(value, crossing, lent, isInput);
  const { packed } = value;
  const fits = packed.parcel ? crossing.threads && (crossing.move || !packed.moved) : !crossing.remote;
  return fits ? packed : encode(unpack(packed), crossing, lent, isInput);
}

export function unseal(value: unknown): unknown {
  return value instanceof Sealed ? unpackCopy(value.packed) : value;
}

/** `pack`, throwing `ERR_NOT_CLONEABLE` or `ERR_LIMIT`. */
export function packAs(task: string, root: string, value: unknown, crossing: Crossing): Packed {
  return repackAs(task, root, value, crossing, false, false);
}

/** The same for a value that a journal is to keep. */
export function packToStore(task: string, root: string, value: unknown): Packed {
  try {
    return repack(value, BY_STORE, false, false);
  } catch (thrown) {
    throw cannotStore(task, root, thrown);
  }
}

/** The same for `lend`. */
export function lendAs(task: string, root: string, value: unknown, crossing: Crossing): Packed {
  return repackAs(task, root, value, crossing, true, false);
}

/** The same for an input, which may hold streams. */
export function packInput(task: string, root: string, value: unknown, crossing: Crossing): Packed {
  return repackAs(task, root, value, crossing, false, true);
}

function repackAs(
  task: string,
  root: string,
  value: unknown,
  crossing: Crossing,
  lent: boolean,
  isInput: boolean,
): Packed {
  try {
    return repack(value, crossing, lent, isInput);
  } catch (thrown) {
    throw cannotCross(task, root, thrown);
  }
}
