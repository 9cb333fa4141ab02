import { totalmem } from 'node:os';

/** A quarter of the memory that this container may use. */
export function defaultQueueMb(): number {
  // With no limit, Node gives 0 or a vast number.
  return Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 4 / 2 ** 20);
}

/** The bytes of the inputs that wait in one queue. */
export class QueuedBytes {
  #bytes = 0;

  constructor(readonly limitMb: number) {}

  /** For health. */
  get mb(): number {
    return Math.round((1000 * this.#bytes) / 2 ** 20) / 1000;
  }

  hasRoom(bytes: number): boolean {
    return this.#bytes + bytes <= this.limitMb * 2 ** 20;
  }

  /** For a descendant of a call that has been admitted. It gets as much room again, which new work cannot take. */
  hasReserve(bytes: number): boolean {
    return this.#bytes + bytes <= 2 * this.limitMb * 2 ** 20;
  }

  /** How many inputs of this size one `map` may have waiting: half of the room, or none once that is taken. */
  share(bytes: number): number {
    const half = this.limitMb * 2 ** 19;
    return this.#bytes > half ? 0 : Math.floor(half / Math.max(1, bytes));
  }

  add(bytes: number): void {
    this.#bytes += bytes;
  }

  remove(bytes: number): void {
    this.#bytes -= bytes;
  }
}
