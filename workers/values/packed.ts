import type { TransferListItem } from 'node:worker_threads';
import { Block, copyWords, returnBlock, Slab, SMALL, takeBlock } from './memory.js';
import type { Source } from './streams.js';

/** Objects that only a MessagePort can carry. */
export class Parcel {
  constructor(
    readonly objects: object[],
    readonly transferList: TransferListItem[],
    /** The bytes that it moves. */
    readonly byteLength: number,
  ) {}
}

/**
 * A part of a value that goes beside its tape. Whoever unpacks it may keep an ArrayBuffer, but has to copy a
 * Uint8Array. A Blob cannot change, so it is its own snapshot, and is read when it is sent.
 */
export type Attachment = ArrayBuffer | Uint8Array | Blob | Parcel;

export const NO_ATTACHMENTS: readonly Attachment[] = [];

export function isParcel(attachment: Attachment | undefined): attachment is Parcel {
  return attachment !== undefined && 'transferList' in attachment;
}

export function isBlob(attachment: Attachment): attachment is Blob {
  return !('byteLength' in attachment);
}

const slab = new Slab();

/**
 * A value that is ready to cross: the tape from `start` to `end`, which are a multiple of 8 apart, and its attachments.
 *
 * It starts with one holder. When the last has called `release`, its memory is used again. To forget that is harmless.
 */
export class Packed {
  /** In bytes, attachments included. */
  readonly size: number;
  /** The streams in an input. Whoever makes the snapshot, or receives it from a worker, sets them. */
  streams: readonly Source[] | undefined = undefined;
  #holders = 1;

  /**
   * @param blocks Those that are its alone.
   * @param lent Whether it points into memory that is not its own, and is good only until other code runs.
   */
  constructor(
    readonly block: Block,
    readonly start: number,
    readonly end: number,
    readonly attachments: readonly Attachment[],
    private readonly blocks: readonly Block[] | undefined,
    readonly lent: boolean,
  ) {
    let size = end - start;
    for (let i = 0; i < attachments.length; i++) {
      const attachment = attachments[i]!;
      size += isBlob(attachment) ? attachment.size : attachment.byteLength;
    }
    this.size = size;
  }

  /** The objects in it that only threads can pass, if there are any. */
  get parcel(): Parcel | undefined {
    const { attachments } = this;
    const last = attachments.length === 0 ? undefined : attachments[attachments.length - 1];
    return isParcel(last) ? last : undefined;
  }

  /** Whether sending it gives it away, so that it cannot be sent again. */
  get moved(): boolean {
    return (this.parcel?.transferList.length ?? 0) > 0;
  }

  /** The same value, good until the caller releases it: this with one more holder, or a copy if this is lent. */
  keep(): Packed {
    if (!this.lent) return (this.#holders++, this);
    const size = this.end - this.start;
    const blocks = size > SMALL || this.attachments.length > 0 ? [] : undefined;
    const attachments = blocks ? snapshot(this.attachments, blocks) : NO_ATTACHMENTS;
    let block: Block;
    let at = 0;
    if (size > SMALL) (blocks as Block[]).push((block = takeBlock(size)));
    else {
      slab.reserve(size);
      ({ block, used: at } = slab);
      slab.fillTo(at + size);
    }
    copyWords(this.block, this.start, this.end, block, at);
    return new Packed(block, at, at + size, attachments, blocks, false);
  }

  release(): void {
    if (this.blocks && --this.#holders === 0) for (const block of this.blocks) returnBlock(block);
  }
}

/** `undefined`. */
export const NOTHING = new Packed(new Block(Buffer.alloc(0)), 0, 0, NO_ATTACHMENTS, undefined, false);

/** Copies the attachments that are views of someone else's memory, and adds the blocks that it takes to `blocks`. */
export function snapshot(attachments: readonly Attachment[], blocks: Block[]): Attachment[] {
  return attachments.map((attachment) => {
    if (!ArrayBuffer.isView(attachment)) return attachment;
    const block = takeBlock(attachment.length);
    blocks.push(block);
    block.bytes.set(attachment);
    return block.bytes.subarray(0, attachment.length);
  });
}
