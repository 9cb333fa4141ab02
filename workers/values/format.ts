/**
 * How a value crosses between threads and processes. The encoder walks it once and writes a tape: a byte of flags,
 * then the value as a `Tag` and what that tag is followed by. Large or opaque parts go beside the tape, as attachments.
 *
 * - Unpacking gives what `structuredClone` would, except that a Buffer stays a Buffer, an error keeps its fields,
 *   and what the clone would silently empty is refused.
 * - The value is read only while `pack` runs. Nothing that happens to it afterwards changes the snapshot.
 * - A tape stands alone. What either side remembers of earlier ones only saves time, so a tape can be recalled, sent
 *   to another worker or passed on unopened.
 * - An unpacked value shares no memory with its tape, or with any other value, so a tape's memory can be used again.
 * - Objects are numbered in the order that they are first met, on both sides. That number is a repeated reference.
 * - Both ends run the same release, so this format may change freely. It is never stored.
 */
export const enum Tag {
  Undefined,
  Null,
  False,
  True,
  /** i32. */
  Integer,
  /** f64. */
  Double,
  /** A count, then a byte for each character. */
  Latin1,
  /** A count, padding to an even offset, then two bytes for each. Lone surrogates survive. */
  Utf16,
  /** Its digits in hexadecimal, as a string. */
  BigInt,
  /** The number of an object that has been met before. */
  Repeat,
  /** In place of a member that could not cross, and was left out. */
  Gap,

  // The rest are objects, and each takes the next number.
  /** Its keys as a string of JSON, then a value for each. Shapes are numbered as they appear. */
  NewShape,
  /** The number of a shape, then a value for each of its keys. */
  Shape,
  /** A count, then as many keys and values. */
  Dictionary,
  /** Its length, then the items. */
  Array,
  /** Its length, an i32 count of the numbers that it begins with, those as f64, then the other items. */
  Numbers,
  /** Its length, then a Dictionary. For an array with holes or named fields. */
  SparseArray,
  /** f64. */
  Date,
  /** A count of keys and values together, then those. */
  Map,
  /** A count, then the values. */
  Set,
  /** Its built-in class, its lineage, then Dictionaries of its enumerable, hidden and computed fields. */
  Error,
  /** An ArrayBuffer: a count, then the bytes. */
  Bytes,
  /** An ArrayBuffer: the index of its attachment. */
  AttachedBytes,
  /** Its offset, the name of its class, its length in bytes, then its ArrayBuffer. */
  View,
  /** A Buffer that was a part of its ArrayBuffer, as `Bytes` or `AttachedBytes`. */
  Buffer,
  /** The index of its attachment, then as JSON its type and size, and its name and time if it is a File. */
  Blob,
  /** The index of an object that was left to V8, in the list that is the last attachment. */
  Foreign,
  /** The same, for one that is to be a Buffer. */
  ForeignBuffer,
  /** The index of a streamed input. Its items follow by themselves, when they are asked for. */
  Stream,
}

export const enum Flag {
  /** There is a `Repeat`, so the reader has to keep every object by its number. */
  Repeats = 1,
  /** There is a `Gap`. */
  Gaps = 2,
}

/** Where a value is going, which decides what it may hold. */
export interface Crossing {
  /** Between threads, which can share memory and pass native objects. */
  readonly threads: boolean;
  /** Whether `transfer()` is honoured. */
  readonly move: boolean;
  /** To another machine, perhaps on another version of Node. */
  readonly remote?: boolean;
  /** Leave out what cannot cross instead of refusing the value. */
  readonly lenient?: boolean;
  /** The most heap that the value may need once it is unpacked. Binary data needs none. */
  readonly mostHeap?: number;
}
