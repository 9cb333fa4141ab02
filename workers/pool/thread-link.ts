import { createRequire } from 'node:module';
import { MessageChannel, receiveMessageOnPort, type MessagePort, type Worker } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import { now } from '../../supervisor/clock.js';
import { ignore } from '../../supervisor/deferred.js';
import { toError } from '../../supervisor/errors.js';
import type { Death } from '../failures.js';
import { TimeSlice } from '../slice.js';
import { FrameReader, FrameWriter } from '../wire/frames.js';
import { Gate } from '../wire/gate.js';
import type { Handover } from '../wire/protocol.js';
import { Ring } from '../wire/ring.js';
import type { Parcel } from '../wire/values.js';
import { threadFlags } from './flags.js';
import { entryPath, type Link, type LinkListener } from './link.js';
import type { PoolSettings } from './options.js';

/**
 * A thread, which piscina starts, keeps and terminates. Its one piscina task hands over our own ports and
 * shared memory: frames go down in batches by message, and come up through a ring that a kill cannot empty.
 */
export class ThreadLink implements Link {
  readonly writer: FrameWriter;
  readonly pid = process.pid;
  readonly threadId: number;
  readonly #piscina: Piscina;
  readonly #ring = new Ring();
  readonly #gate = new Gate();
  readonly #reader: FrameReader;
  readonly #slice = new TimeSlice(() => this.poll());

  constructor(
    { env, execArgv = threadFlags(), workerData }: PoolSettings,
    private readonly listener: LinkListener,
  ) {
    const filename = entryPath('thread-entry');
    const library = createRequire(import.meta.url)('piscina') as { Piscina: typeof Piscina };
    // One piscina per thread, because a kill has to name its thread. Its atomics would freeze an idle one.
    this.#piscina = new library.Piscina({
      filename,
      minThreads: 0,
      maxThreads: 1,
      idleTimeout: Infinity,
      atomics: 'disabled',
      recordTiming: false,
      env: env as Record<string, string> | undefined,
      execArgv,
      workerData,
    });
    // The thread's own events say the same, and more.
    this.#piscina.on('error', ignore);

    const frames = new MessageChannel();
    const parcels = new MessageChannel();
    this.writer = new FrameWriter({
      write: (bytes, length) => sendBytes(frames.port1, bytes, length),
      parcel: (parcel) => parcels.port1.postMessage(parcel, parcel.transferList),
    });
    this.#reader = new FrameReader(
      (frame) => listener.frame(frame),
      () => receiveMessageOnPort(parcels.port1)!.message as Parcel,
    );

    let failure: Error | undefined;
    const handover: Handover = {
      frames: frames.port2,
      parcels: parcels.port2,
      ring: this.#ring.memory,
      gate: this.#gate.memory,
    };
    const handedOver = this.#piscina.run(handover, { transferList: [frames.port2, parcels.port2] as never });
    handedOver.catch((error: unknown) => {
      failure ??= toError(error);
      this.kill();
    });

    const [thread] = this.#piscina.threads as [Worker?];
    if (!thread)
      throw new Error(
        'Node refused to make a thread. It does so if "execArgv" has a flag of V8 or of the process.',
      );
    this.threadId = thread.threadId;
    frames.port1.on('message', () => this.#slice.allows(now()) && this.poll()).unref();
    thread.prependListener('error', (error) => (failure = toError(error)));
    thread.prependOnceListener('exit', (exitCode) => {
      this.poll();
      frames.port1.close();
      parcels.port1.close();
      listener.exited(causeOfDeath(exitCode, failure));
    });
  }

  recall(last: number): void {
    this.listener.recalled(this.#gate.recall(last));
  }

  flagAborted(ticket: number): void {
    this.#gate.abort(ticket);
  }

  poll(): void {
    const chunk = this.#ring.read();
    if (!chunk) return;
    this.#reader.push(chunk);
    this.listener.drained();
  }

  measure(): undefined {
    return undefined;
  }

  kill(): void {
    this.#piscina.destroy().catch(ignore);
  }
}

/** A short string crosses more cheaply than a buffer. A view would take its whole backing store along. */
function sendBytes(port: MessagePort, bytes: Uint8Array, length: number): void {
  if (length <= 16_384 && Buffer.isBuffer(bytes))
    return port.postMessage(bytes.toString('latin1', 0, length));
  const { buffer } = Uint8Array.prototype.slice.call(bytes, 0, length);
  port.postMessage(buffer, [buffer]);
}

function causeOfDeath(exitCode: number, cause: (Error & { code?: string }) | undefined): Death {
  if (!cause) return { reason: 'exit', exitCode };
  return { reason: cause.code === 'ERR_WORKER_OUT_OF_MEMORY' ? 'memory' : 'uncaught', cause };
}
