/**
 * A pipe in shared memory, from a worker thread to the host.
 *
 * - One writer, one reader. Each owns one counter of bytes, which wraps at 32 bits.
 * - Bytes are copied in before `WRITTEN` moves, so whatever the reader sees survives the writer's death.
 * - A full ring blocks the writer. That is the limit on what a worker can pile up.
 * - The writer rings only if it has not rung since the reader last looked: one wake-up for a whole batch.
 */
const CAPACITY = 1 << 17;
const WRITTEN = 0;
const READ = 1;
const RUNG = 2;
const HEADER = 16;

export class Ring {
  readonly #cells: Int32Array;
  readonly #bytes: Uint8Array;

  constructor(readonly memory = new SharedArrayBuffer(HEADER + CAPACITY)) {
    this.#cells = new Int32Array(memory, 0, HEADER / 4);
    this.#bytes = new Uint8Array(memory, HEADER);
  }

  /** Writes the first `length` of `bytes`, calling `wakeReader` when the reader has to be told. */
  write(bytes: Uint8Array, length: number, wakeReader: () => void): void {
    const cells = this.#cells;
    for (let done = 0; done < length;) {
      const written = Atomics.load(cells, WRITTEN);
      const read = Atomics.load(cells, READ);
      const at = written & (CAPACITY - 1);
      const size = Math.min(length - done, CAPACITY - ((written - read) | 0), CAPACITY - at);
      if (size === 0) {
        Atomics.wait(cells, READ, read);
        continue;
      }
      this.#bytes.set(new Uint8Array(bytes.buffer, bytes.byteOffset + done, size), at);
      done += size;
      Atomics.store(cells, WRITTEN, (written + size) | 0);
      if (Atomics.exchange(cells, RUNG, 1) === 0) wakeReader();
    }
  }

  /** A copy of everything that has been written and not yet read. */
  read(): Buffer | undefined {
    const cells = this.#cells;
    Atomics.store(cells, RUNG, 0);
    const read = Atomics.load(cells, READ);
    const size = (Atomics.load(cells, WRITTEN) - read) | 0;
    if (size === 0) return undefined;

    const at = read & (CAPACITY - 1);
    const first = Math.min(size, CAPACITY - at);
    const chunk = Buffer.allocUnsafe(size);
    chunk.set(this.#bytes.subarray(at, at + first));
    if (first < size) chunk.set(this.#bytes.subarray(0, size - first), first);
    Atomics.store(cells, READ, (read + size) | 0);
    Atomics.notify(cells, READ);
    return chunk;
  }
}
