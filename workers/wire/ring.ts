/**
 * A pipe in shared memory, from one thread to another.
 *
 * - One writer, one reader. Each owns one counter of bytes, which wraps at 32 bits.
 * - Bytes are copied in before `WRITTEN` moves, so whatever the reader sees survives the writer's death.
 * - The reader uses the bytes where they are, and only then moves `READ`.
 * - A full ring takes no more. That is the limit on what a worker can pile up.
 * - The reader has to be woken only if it has said that it is asleep: one wake-up for a whole batch, or none.
 */
import { Block, copyBytes } from '../values/memory.js';

export const CAPACITY = 1 << 20;
const enum Cell {
  Written = 0,
  /** The reader's are in a cache line of their own. */
  Read = 16,
  Awake = 32,
  /** Set by a writer that wants to hear when there is room. */
  Starved = 17,
}
const HEADER = 256;

export class Ring {
  readonly #cells: Int32Array;
  readonly #block: Block;
  /** The writer's count, which is ahead of the shared one until it publishes. */
  #written: number;

  constructor(readonly memory = new SharedArrayBuffer(HEADER + CAPACITY)) {
    this.#cells = new Int32Array(memory, 0, HEADER / 4);
    this.#block = new Block(Buffer.from(memory, HEADER));
    this.#written = Atomics.load(this.#cells, Cell.Written);
  }

  /** Copies in as much as there is room for, and returns how far it got. */
  write(bytes: Uint8Array, start: number, end: number): number {
    const last = Math.min(end, start + CAPACITY - this.#unread);
    while (start < last) {
      const at = this.#written & (CAPACITY - 1);
      const size = Math.min(last - start, CAPACITY - at);
      copyBytes(bytes, start, (start += size), this.#block.bytes, at);
      this.#written = (this.#written + size) | 0;
    }
    return last;
  }

  /** Lets the reader see what has been written, and says whether it has to be woken. */
  publish(): boolean {
    Atomics.store(this.#cells, Cell.Written, this.#written);
    return Atomics.exchange(this.#cells, Cell.Awake, 1) === 0;
  }

  /** Blocks until at most `bytes` are unread. Publish first. */
  waitUntil(bytes: number): void {
    while (!this.isDownTo(bytes)) Atomics.wait(this.#cells, Cell.Starved, 1);
  }

  /** Whether at most `bytes` are unread. If not, the reader's next `read` says that the writer is waiting. */
  isDownTo(bytes: number): boolean {
    Atomics.store(this.#cells, Cell.Starved, 1);
    if (this.#unread > bytes) return false;
    Atomics.store(this.#cells, Cell.Starved, 0);
    return true;
  }

  /** Whether there is anything to read. */
  get readable(): boolean {
    return Atomics.load(this.#cells, Cell.Written) !== Atomics.load(this.#cells, Cell.Read);
  }

  /** Shows `reader` all that has been published, and says whether the writer was waiting for the room. */
  read(reader: { push(block: Block, start: number, end: number): void }): boolean {
    const cells = this.#cells;
    const read = Atomics.load(cells, Cell.Read);
    const size = (Atomics.load(cells, Cell.Written) - read) | 0;
    const at = read & (CAPACITY - 1);
    reader.push(this.#block, at, Math.min(at + size, CAPACITY));
    if (at + size > CAPACITY) reader.push(this.#block, 0, at + size - CAPACITY);
    Atomics.store(cells, Cell.Read, (read + size) | 0);
    if (Atomics.exchange(cells, Cell.Starved, 0) === 0) return false;
    Atomics.notify(cells, Cell.Starved);
    return true;
  }

  /** A reader that is awake looks by itself. One that goes to sleep has to look once more afterwards. */
  setAwake(awake: boolean): void {
    Atomics.store(this.#cells, Cell.Awake, awake ? 1 : 0);
  }

  get #unread(): number {
    return (this.#written - Atomics.load(this.#cells, Cell.Read)) | 0;
  }
}
