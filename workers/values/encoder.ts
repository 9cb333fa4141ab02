import { types } from 'node:util';
import type { TransferListItem } from 'node:worker_threads';
import { isError } from '../../supervisor/errors.js';
import { layoutOf } from './errors.js';
import {
  describeElement,
  describeEntry,
  describeIndex,
  describeKey,
  locate,
  tooHeavy,
  tooLong,
  Uncloneable,
} from './failures.js';
import { ForeignObjects } from './foreign.js';
import { Flag, Tag, type Crossing } from './format.js';
import { clonesNatively, isDense, platformClass } from './kinds.js';
import type { Block } from './memory.js';
import { NO_ATTACHMENTS, snapshot, type Attachment, type Packed } from './packed.js';
import { Seen } from './seen.js';
import { Shape } from './shapes.js';
import { MOST_BYTES, TapeWriter } from './tape.js';
import { takeTransferList } from './transfer.js';

/** The reader recurses too, and may be the host. */
const DEEPEST = 1000;
/** An error may hang on to a socket and, through it, to half the process. */
const DEEPEST_LENIENT = 32;
/** Bytes are attached from this size, or from the second once the tape is as long as the first. */
const [LARGE_BYTES, MEDIUM_BYTES] = [128 * 1024, 8 * 1024];
const FEWEST_NUMBERS = 8;

/** About what each takes of the heap once it is unpacked, beyond its bytes on the tape. */
const enum Heap {
  Member = 8,
  String = 16,
  Object = 40,
  Special = 160,
}

let tapes = 0;

/** Walks a value once and writes it down. See `format.ts`. One encoder packs one value at a time. */
export class Encoder {
  readonly #tape = new TapeWriter();
  readonly #seen = new Seen();
  #crossing!: Crossing;
  #attachments: Attachment[] | undefined;
  #foreign: ForeignObjects | undefined;
  #number = 0;
  #shapes = 0;
  #flags = 0;
  #heap = 0;
  #depth = 0;
  /** How deep the part that is copied leniently begins; Infinity outside it. */
  #lenientFrom = Infinity;

  /** If `lend`, large binary data is pointed to and not copied. */
  encode(value: unknown, crossing: Crossing, lend: boolean): Packed {
    const tape = this.#tape;
    this.#crossing = crossing;
    this.#number = ++tapes;
    this.#shapes = this.#flags = this.#heap = this.#depth = 0;
    this.#lenientFrom = crossing.lenient ? 0 : Infinity;
    tape.begin();
    try {
      this.#value(value);
      const heap = this.#heap + tape.length;
      if (heap > (crossing.mostHeap ?? Infinity)) throw tooHeavy(heap, crossing.mostHeap!);
      if (this.#foreign) this.#attach(this.#foreign.seal());
      if (!this.#attachments) return tape.finish(this.#flags, NO_ATTACHMENTS, undefined, false);
      return this.#finishWith(this.#attachments, lend);
    } finally {
      tape.clear();
      this.#seen.clear();
      this.#attachments = this.#foreign = undefined;
    }
  }

  #finishWith(attachments: Attachment[], lend: boolean): Packed {
    const copied = attachments.reduce((sum, it) => sum + (ArrayBuffer.isView(it) ? it.length : 0), 0);
    if (this.#tape.length + copied > MOST_BYTES) throw tooLong();
    const blocks: Block[] = [];
    return this.#tape.finish(this.#flags, lend ? attachments : snapshot(attachments, blocks), blocks, lend);
  }

  /** Whatever refuses a value does so before any of it is written, which is what lets it be left out. */
  #value(value: unknown): void {
    const tape = this.#tape;
    if (typeof value === 'string') return ((this.#heap += Heap.String), tape.string(value));
    if (typeof value === 'number') return tape.number(value);
    if (typeof value === 'object') return value === null ? tape.tag(Tag.Null) : this.#object(value);
    if (typeof value === 'boolean') return tape.tag(value ? Tag.True : Tag.False);
    if (value === undefined) return tape.tag(Tag.Undefined);
    if (typeof value !== 'bigint') throw new Uncloneable(`a ${typeof value}`);
    tape.tag(Tag.BigInt);
    this.#value(value.toString(16));
  }

  #object(value: object): void {
    const moved = takeTransferList(value);
    if (moved) this.#move(moved);
    const number = this.#seen.add(value);
    if (number >= 0) return ((this.#flags |= Flag.Repeats), this.#tape.counted(Tag.Repeat, number));
    if (this.#depth++ > DEEPEST) throw new Uncloneable(`nested more than ${DEEPEST} deep`);
    this.#heap += Heap.Object;
    if (Array.isArray(value)) this.#array(value);
    else {
      const prototype = Object.getPrototypeOf(value) as object | null;
      if (prototype === Object.prototype || prototype === null) this.#record(value);
      else this.#instance(value, prototype);
    }
    this.#depth--;
  }

  #record(value: object): void {
    const keys = Object.keys(value);
    const shape = Shape.of(keys);
    if (!shape) return this.#fields(value, keys);
    if (shape.tape === this.#number) this.#tape.counted(Tag.Shape, shape.number);
    else {
      shape.tape = this.#number;
      shape.number = this.#shapes++;
      this.#tape.tag(Tag.NewShape);
      this.#tape.string((shape.spelling ??= JSON.stringify(keys)));
    }
    this.#members(value, keys, false);
  }

  #fields(container: object, keys: string[]): void {
    this.#tape.counted(Tag.Dictionary, keys.length);
    this.#heap += Heap.Object * keys.length;
    this.#members(container, keys, true);
  }

  #members(container: object, keys: string[], named: boolean): void {
    const strict = this.#lenientFrom === Infinity;
    this.#heap += Heap.Member * keys.length;
    let i = 0;
    try {
      for (; i < keys.length; i++) {
        const key = keys[i]!;
        if (named) this.#tape.string(key);
        if (strict) this.#value((container as Record<string, unknown>)[key]);
        else this.#leniently(container, key);
      }
    } catch (error) {
      throw locate(error, describeKey(keys[i]!));
    }
  }

  #array(array: unknown[]): void {
    const { length } = array;
    const tape = this.#tape;
    if (!isDense(array, length)) {
      const keys = Object.keys(array);
      tape.counted(Tag.SparseArray, length);
      return this.#fields(array, keys);
    }
    const numeric = length >= FEWEST_NUMBERS && typeof array[0] === 'number';
    tape.counted(numeric ? Tag.Numbers : Tag.Array, length);
    this.#items(array, numeric ? tape.numbers(array, length) : 0, length, describeIndex);
  }

  #items(
    items: unknown[],
    from: number,
    to: number,
    step: (index: number, items: unknown[]) => string,
  ): void {
    const strict = this.#lenientFrom === Infinity;
    this.#heap += Heap.Member * (to - from);
    let i = from;
    try {
      for (; i < to; i++) {
        if (strict) this.#value(items[i]);
        else this.#leniently(items, i);
      }
    } catch (error) {
      throw locate(error, step(i, items));
    }
  }

  /** Writes `container[key]`, or a gap. */
  #leniently(container: object, key: PropertyKey): void {
    const [depth, length, met] = [this.#depth, this.#tape.length, this.#seen.size];
    let value: unknown;
    try {
      if (depth - this.#lenientFrom < DEEPEST_LENIENT) {
        value = Reflect.get(container, key);
        if (typeof value !== 'function') return this.#value(value);
      }
    } catch (error) {
      if (this.#tape.length > length) throw error;
      if (this.#seen.size > met) this.#seen.forgetLatest(value as object);
      this.#depth = depth;
    }
    this.#flags |= Flag.Gaps;
    this.#tape.tag(Tag.Gap);
  }

  #instance(value: object, prototype: object): void {
    if (types.isDate(value)) return this.#date(value);
    if (ArrayBuffer.isView(value)) return this.#view(value);
    if (this.#foreign?.moves(value)) return this.#leaveToV8(value);
    const platform = platformClass(value, prototype);
    // In an error or a log line, what can be told of a request or a socket is better than nothing.
    const partly = platform === 'Stream' && this.#lenientFrom < Infinity;
    if (platform === undefined || partly) return this.#record(value);

    this.#heap += Heap.Special;
    if (types.isArrayBuffer(value)) return this.#arrayBuffer(value);
    if (types.isMap(value)) return this.#collection(Tag.Map, entriesOf(value), describeEntry);
    if (types.isSet(value)) return this.#collection(Tag.Set, [...value], describeElement);
    if (isError(value)) return this.#error(value);
    if (types.isRegExp(value) || (types.isBoxedPrimitive(value) && !types.isSymbolObject(value)))
      return this.#leaveToV8(value);
    if (value instanceof Blob) return this.#blob(value);
    if (!clonesNatively(value)) throw new Uncloneable(`an instance of ${platform}`);
    this.#leaveToV8(value, `an instance of ${platform}`);
  }

  #date(date: Date): void {
    this.#heap += 2 * Heap.Object;
    this.#tape.double(Tag.Date, Date.prototype.getTime.call(date));
  }

  #collection(tag: Tag, items: unknown[], step: (index: number, items: unknown[]) => string): void {
    this.#tape.counted(tag, items.length);
    this.#heap += Heap.String * items.length;
    this.#items(items, 0, items.length, step);
  }

  /** An error always crosses: its fields that cannot are left out. */
  #error(error: Error): void {
    const { base, lineage, enumerable, hidden } = layoutOf(error);
    const lenientFrom = this.#lenientFrom;
    this.#lenientFrom = Math.min(lenientFrom, this.#depth);
    this.#tape.tag(Tag.Error);
    this.#value(base);
    this.#value(lineage);
    this.#fields(error, enumerable);
    this.#fields(error, hidden);
    this.#lenientFrom = lenientFrom;
  }

  #arrayBuffer(buffer: ArrayBuffer): void {
    const bytes = bytesOf(buffer);
    if (this.#needsV8(buffer)) this.#leaveToV8(buffer);
    else this.#bytes(bytes);
  }

  #view(view: ArrayBufferView): void {
    const { buffer, byteOffset, byteLength } = view;
    const tape = this.#tape;
    const isBuffer = Buffer.isBuffer(view);
    const name = isBuffer ? 'Buffer' : classOfView(view);
    const shared = types.isSharedArrayBuffer(buffer);
    if (name === 'Float16Array' && this.#crossing.remote)
      throw new Uncloneable('a Float16Array, which a node on an older version of Node could not read');
    if (!shared && byteLength === 0) bytesOf(buffer);
    // A clone takes a view's whole backing store, which for a Buffer is often a pool of other people's bytes.
    const part = isBuffer && !shared && byteLength < buffer.byteLength && !this.#foreign?.moves(buffer);
    if (!part && (shared || this.#needsV8(buffer)))
      return this.#leaveToV8(view, shared ? 'shared memory' : undefined);

    this.#heap += Heap.Special;
    tape.counted(Tag.View, part ? 0 : byteOffset);
    tape.string(name);
    tape.number(byteLength);
    if (!part) return this.#object(buffer);
    this.#seen.add({});
    this.#bytes(view);
  }

  #bytes(bytes: Uint8Array): void {
    const { length } = bytes;
    if (length >= LARGE_BYTES || (length >= MEDIUM_BYTES && this.#tape.length >= LARGE_BYTES))
      return this.#tape.counted(Tag.AttachedBytes, this.#attach(bytes));
    this.#tape.bytes(bytes);
    this.#heap -= length;
  }

  #blob(blob: Blob): void {
    const { threads, remote } = this.#crossing;
    const { type, size } = blob;
    if (remote) throw new Uncloneable('a Blob, which cannot be stored in Redis. Send its bytes');
    if (size > MOST_BYTES) throw tooLong();
    const file = blob instanceof File ? blob : undefined;
    this.#tape.tag(Tag.Blob);
    for (const field of [type, size, file?.name, file?.lastModified]) this.#value(field);
    // Threads share a Blob's memory. One that is backed by a file has to be read here.
    this.#seen.add({});
    if (threads && clonesNatively(blob)) this.#leaveToV8(blob, 'a Blob');
    else this.#tape.counted(Tag.AttachedBytes, this.#attach(blob));
  }

  #needsV8(buffer: ArrayBufferLike): boolean {
    return (buffer as { resizable?: boolean }).resizable === true || this.#foreign?.moves(buffer) === true;
  }

  /** `native` says what it is, if only a MessagePort can carry it. */
  #leaveToV8(value: object, native?: string): void {
    if (native && !this.#crossing.threads) throw new Uncloneable(`${native}, which only threads can share`);
    const index = (this.#foreign ??= new ForeignObjects()).add(value, native !== undefined);
    this.#tape.counted(Buffer.isBuffer(value) ? Tag.ForeignBuffer : Tag.Foreign, index);
  }

  #move(items: TransferListItem[]): void {
    const { threads, move, remote, lenient } = this.#crossing;
    if (remote && !lenient)
      throw new Uncloneable('marked with transfer(), and memory cannot move to another machine');
    if (threads && move && items.length > 0) (this.#foreign ??= new ForeignObjects()).move(items);
  }

  #attach(attachment: Attachment): number {
    return (this.#attachments ??= []).push(attachment) - 1;
  }
}

/** Keys and values, by turns. */
function entriesOf(map: Map<unknown, unknown>): unknown[] {
  const entries: unknown[] = [];
  for (const [key, value] of map) entries.push(key, value);
  return entries;
}

function bytesOf(buffer: ArrayBufferLike): Uint8Array {
  try {
    return new Uint8Array(buffer);
  } catch {
    throw new Uncloneable('memory that has been transferred already');
  }
}

/** The built-in class, whatever extends it. */
function classOfView(view: ArrayBufferView): string {
  return Reflect.get(Uint8Array.prototype, Symbol.toStringTag, view) ?? 'DataView';
}
