import { types } from 'node:util';
import { isError } from '../../../supervisor/base/errors.js';
import { BinaryEncoder } from './binary.js';
import { layoutOf } from '../error-layout.js';
import {
  describeElement,
  describeEntry,
  describeIndex,
  describeKey,
  locate,
  tooHeavy,
  Uncloneable,
} from '../errors.js';
import { Flag, Tag, type Crossing } from '../format.js';
import { clonesNatively, isDense, platformClass } from '../kinds.js';
import { NO_ATTACHMENTS, type Packed } from '../packed.js';
import { Seen } from './seen.js';
import { Shape } from './shapes.js';
import { misplacedStream, STREAMED, type Source, type Streamable } from '../streams.js';
import { TapeWriter } from './tape.js';
import { takeTransferList } from '../transfer.js';

/** The reader recurses too, and may be the host. */
const DEEPEST = 1000;
/** An error may hang on to a socket and, through it, to half the process. */
const DEEPEST_LENIENT = 32;
const FEWEST_NUMBERS = 8;
/** V8 keeps room for the holes in an array, up to about this many in a row. */
const LONGEST_GAP = 1024;

/** About what each takes of the heap once it is unpacked, beyond its bytes on the tape. */
const enum Heap {
  Member = 8,
  Hole = 12,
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
  /** Most values need none. */
  #binaryEncoder: BinaryEncoder | undefined;
  #number = 0;
  #shapes = 0;
  #flags = 0;
  #heap = 0;
  #depth = 0;
  /** How deep the part that is copied leniently begins; Infinity outside it. */
  #lenientFrom = Infinity;
  /** Whether this is within what an error's getter gave. */
  #computed = false;
  #isInput = false;
  #streams: Source[] | undefined;

  /** If `lend`, large binary data is pointed to and not copied. Only an input may hold streams. */
  encode(value: unknown, crossing: Crossing, lend: boolean, isInput: boolean): Packed {
    const tape = this.#tape;
    this.#crossing = crossing;
    this.#number = ++tapes;
    this.#shapes = this.#flags = this.#heap = this.#depth = 0;
    this.#lenientFrom = crossing.lenient ? 0 : Infinity;
    this.#computed = false;
    this.#isInput = isInput;
    tape.begin();
    try {
      this.#value(value);
      const binary = this.#binaryEncoder;
      const heap = this.#heap + tape.length - (binary?.bytesOnTape ?? 0);
      if (heap > (crossing.mostHeap ?? Infinity)) throw tooHeavy(heap, crossing.mostHeap!);
      const packed =
        binary?.finish(this.#flags, lend) ?? tape.finish(this.#flags, NO_ATTACHMENTS, undefined, false);
      packed.streams = this.#streams;
      return packed;
    } finally {
      tape.clear();
      this.#seen.clear();
      this.#binaryEncoder = this.#streams = undefined;
    }
  }

  get #binary(): BinaryEncoder {
    return (this.#binaryEncoder ??= new BinaryEncoder(this.#tape, this.#crossing));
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
    if (moved) this.#binary.move(moved);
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
      this.#tape.tag(Tag.NewShape);
      this.#tape.string(shape.spellOut(keys, this.#number, this.#shapes++));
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
      this.#heap += Heap.Hole * Math.min(length, LONGEST_GAP * (keys.length + 1));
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
    const depth = this.#depth;
    const { length } = this.#tape;
    const met = this.#seen.size;
    let value: unknown;
    try {
      if (depth - this.#lenientFrom < DEEPEST_LENIENT) {
        value = (container as Record<PropertyKey, unknown>)[key];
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
    if (this.#binaryEncoder?.moves(value)) return this.#binary.leaveToV8(value);
    if (STREAMED in prototype) return this.#stream(value as Streamable);
    const platform = platformClass(value, prototype);
    // In an error or a log line, what can be told of a request or a socket is better than nothing.
    const partly = platform === 'Stream' && this.#lenientFrom < Infinity;
    if (platform === undefined || partly) return this.#record(value);

    this.#heap += Heap.Special;
    if (types.isArrayBuffer(value)) return this.#binary.arrayBuffer(value);
    if (types.isMap(value)) return this.#collection(Tag.Map, entriesOf(value), describeEntry);
    if (types.isSet(value)) return this.#collection(Tag.Set, [...value.values()], describeElement);
    if (isError(value)) return this.#error(value);
    if (types.isRegExp(value) || (types.isBoxedPrimitive(value) && !types.isSymbolObject(value)))
      return this.#binary.leaveToV8(value);
    if (value instanceof Blob) return this.#binary.blob(value);
    if (!clonesNatively(value)) throw new Uncloneable(`an instance of ${platform}`);
    this.#binary.leaveToV8(value, `an instance of ${platform}`);
  }

  #stream(streamed: Streamable): void {
    const { remote = false } = this.#crossing;
    if (!this.#isInput || remote || this.#lenientFrom < Infinity) throw misplacedStream(remote);
    this.#tape.counted(Tag.Stream, (this.#streams ??= []).push(streamed[STREAMED]()) - 1);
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

  #view(view: ArrayBufferView): void {
    this.#heap += Heap.Special;
    const buffer = this.#binary.view(view);
    if (buffer) this.#object(buffer);
  }

  /** Its fields that cannot cross are left out. */
  #error(error: Error): void {
    const { base, lineage, enumerable, hidden, computed } = layoutOf(error);
    const [lenientFrom, wasComputed] = [this.#lenientFrom, this.#computed];
    this.#lenientFrom = Math.min(lenientFrom, this.#depth);
    this.#tape.tag(Tag.Error);
    this.#value(base);
    this.#value(lineage);
    this.#fields(error, enumerable);
    this.#fields(error, hidden);
    // A getter may make a new error, with the same getter, without end.
    this.#computed = true;
    this.#fields(error, wasComputed ? [] : computed);
    [this.#lenientFrom, this.#computed] = [lenientFrom, wasComputed];
  }
}

/** Keys and values, by turns. */
function entriesOf(map: Map<unknown, unknown>): unknown[] {
  const entries: unknown[] = [];
  for (const [key, value] of map.entries()) entries.push(key, value);
  return entries;
}
