import { ownCopy } from '../../../supervisor/base/own-copy.js';

/** A short string takes many times its length in memory, so this many are joined into one. */
const PIECES_PER_BLOCK = 256;

/** Text that only grows, and takes about as much memory as its length, however small its pieces. */
export class Transcript {
  readonly #blocks: string[] = [];
  /** How many of the last blocks are single pieces. */
  #loose = 0;
  #length = 0;

  get length(): number {
    return this.#length;
  }

  add(piece: string): this {
    this.#blocks.push(ownCopy(piece));
    this.#length += piece.length;
    if (++this.#loose === PIECES_PER_BLOCK) this.compact();
    return this;
  }

  compact(): void {
    if (this.#loose > 1) this.#blocks.push(this.#blocks.splice(-this.#loose).join(''));
    this.#loose = 0;
  }

  /** It costs as much as the text from `start` on. */
  slice(start = 0, end = this.#length): string {
    let first = this.#blocks.length;
    let offset = this.#length;
    while (offset > start) offset -= this.#blocks[--first]!.length;
    return this.#blocks
      .slice(first)
      .join('')
      .slice(start - offset, end - offset);
  }
}
