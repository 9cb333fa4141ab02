/**
 * Frames both ways between the host and a thread: a ring for each direction, a port to wake the other side, and a
 * port for what goes beside the rings. What was sent that way stays there to be read after its sender's death.
 */
import { MessageChannel, receiveMessageOnPort, type MessagePort } from 'node:worker_threads';
import { copyOf } from '../values/memory.js';
import { isParcel, type Attachment, type Packed } from '../values/packed.js';
import { FrameReader } from './frame-reader.js';
import type { Sink } from './frame-writer.js';
import type { Frame } from './frames.js';
import { CAPACITY, Ring } from './ring.js';

/** How much a thread may have sent beside its ring before it waits for the host to catch up. */
const MOST_ASIDE = 16 * 2 ** 20;
/** It also waits if it is twice this many writes ahead, as the host deals with all that it finds in one go. */
const WRITES_PER_LAP = 256;

/** One side's share of a channel. */
export interface ChannelEnd {
  readonly bell: MessagePort;
  readonly asides: MessagePort;
  readonly incoming: SharedArrayBuffer;
  readonly outgoing: SharedArrayBuffer;
}

export class Channel implements Sink {
  readonly aside = {
    longestTape: CAPACITY / 2,
    send: (parts: readonly Attachment[], bytes: number): void => this.#sendAside(parts, bytes),
  };
  readonly #incoming: Ring;
  readonly #outgoing: Ring;
  readonly #reader: FrameReader;
  /** What a side that may not block could not fit in the ring yet. */
  readonly #backlog: { bytes: Uint8Array; owner?: Packed }[] = [];
  #sentAside = 0;
  #writes = 0;
  #bytesThisLap = 0;
  #reading = false;

  /** @param blocks Whether to wait for room. A worker does; the host keeps a backlog. */
  constructor(
    private readonly end: ChannelEnd,
    private readonly blocks: boolean,
    deliver: (frame: Frame) => void,
  ) {
    this.#incoming = new Ring(end.incoming);
    this.#outgoing = new Ring(end.outgoing);
    this.#reader = new FrameReader(deliver, () => receiveMessageOnPort(end.asides)!.message as Attachment);
  }

  write(bytes: Uint8Array, start: number, end: number, owner?: Packed): void {
    const ring = this.#outgoing;
    if (this.blocks) this.#pace(end - start);
    if (this.#backlog.length === 0) start = ring.write(bytes, start, end);
    while (start < end && this.blocks) {
      this.flush();
      ring.waitUntil(CAPACITY / 2);
      start = ring.write(bytes, start, end);
    }
    if (start === end) return;
    const rest = bytes.subarray(start, end);
    this.#backlog.push(
      owner?.lent === false ? { bytes: rest, owner: owner.keep() } : { bytes: Buffer.from(rest) },
    );
  }

  flush(): void {
    const ring = this.#outgoing;
    const backlog = this.#backlog;
    while (backlog.length > 0 && ring.isDownTo(CAPACITY / 2)) {
      const first = backlog[0]!;
      first.bytes = first.bytes.subarray(ring.write(first.bytes, 0, first.bytes.length));
      if (first.bytes.length === 0) backlog.shift()!.owner?.release();
    }
    if (ring.publish()) this.#ring();
  }

  /** Delivers the frames that have come, and says whether anything had. If not `awake`, the bell rings for the next. */
  poll(awake: boolean): boolean {
    if (this.#reading) return false;
    if (this.#backlog.length > 0) this.flush();
    const ring = this.#incoming;
    ring.setAwake(awake);
    if (!ring.readable) return false;
    this.#reading = true;
    try {
      // Only the host waits for room without blocking, so only it has to be told.
      if (ring.read(this.#reader) && this.blocks) this.#ring();
    } finally {
      this.#reading = false;
    }
    return true;
  }

  close(): void {
    this.end.bell.close();
    this.end.asides.close();
    this.#backlog.length = 0;
  }

  #pace(bytes: number): void {
    if (++this.#writes === WRITES_PER_LAP) {
      this.flush();
      this.#outgoing.waitUntil(this.#bytesThisLap);
      this.#writes = this.#bytesThisLap = 0;
    }
    this.#bytesThisLap += bytes;
  }

  #ring(): void {
    this.end.bell.postMessage(null);
  }

  /** Bytes are copied once and then moved. The original stays whole, as the host may have to send it again. */
  #sendAside(parts: readonly Attachment[], bytes: number): void {
    if (this.blocks && (this.#sentAside += bytes) > MOST_ASIDE) {
      this.#outgoing.waitUntil(0);
      this.#sentAside = bytes;
    }
    for (const part of parts) {
      if (isParcel(part)) this.end.asides.postMessage(part, part.transferList);
      else {
        const copy = copyOf(ArrayBuffer.isView(part) ? part : new Uint8Array(part as ArrayBuffer));
        this.end.asides.postMessage(copy, [copy]);
      }
    }
  }
}

/** The host's end and the thread's. */
export function createChannel(): [ChannelEnd, ChannelEnd] {
  const [bell, asides] = [new MessageChannel(), new MessageChannel()];
  const [up, down] = [new Ring().memory, new Ring().memory];
  return [
    { bell: bell.port1, asides: asides.port1, incoming: up, outgoing: down },
    { bell: bell.port2, asides: asides.port2, incoming: down, outgoing: up },
  ];
}
