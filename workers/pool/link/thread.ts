import type { Worker } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import { now } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import { needDescriptors } from '../../../supervisor/base/descriptors.js';
import { toError } from '../../../supervisor/base/errors.js';
import { realTimer } from '../../../supervisor/base/timers.js';
import type { Death } from '../../task/errors.js';
import { lazily, ownFile } from '../../util/own-files.js';
import { TimeSlice } from '../../util/time-slice.js';
import { Channel, createChannel } from '../../wire/channel.js';
import { FrameWriter } from '../../wire/frame-writer.js';
import { Gate } from '../../wire/gate.js';
import { Lookout } from '../../wire/lookout.js';
import type { Handover } from '../../wire/protocol.js';
import type { InspectorReply } from '../../wire/sighting.js';
import { threadFlags, withResolver } from './flags.js';
import type { InspectorSession, Link, LinkListener, LinkSettings } from './link.js';
import { threadHasEnded, threadIsEnding } from './thread-exits.js';
import { inspectThread } from './thread-inspector.js';

/** A termination that lands in the inspector's call ends only that call, and the task goes on. So it is repeated. */
const TERMINATE_AGAIN_MS = [2, 10, 50, 250];

const library = lazily<{ Piscina: typeof Piscina }>('piscina');

/**
 * A thread, which piscina starts, keeps and terminates. Its one piscina task hands over our own ports and
 * shared memory, which a kill cannot empty.
 */
export class ThreadLink implements Link {
  readonly writer: FrameWriter;
  readonly lookout = new Lookout(() => this.poll());
  readonly pid = process.pid;
  readonly threadId: number;
  readonly #piscina: Piscina;
  readonly #thread: Worker;
  readonly #channel: Channel;
  readonly #gate = new Gate();
  readonly #slice = new TimeSlice(() => this.poll());
  #inspected = false;
  #exited = false;

  constructor(
    { env, execArgv = threadFlags(env), workerData }: LinkSettings,
    private readonly listener: LinkListener,
  ) {
    // CommonJS, as piscina requires it, and Node may abort if a thread is terminated while it requires an ES module.
    const filename = ownFile('lib/cjs/thread.cjs');
    needDescriptors();
    // One piscina per thread, because a kill has to name its thread. Its atomics would freeze an idle one.
    this.#piscina = new (library().Piscina)({
      filename,
      minThreads: 0,
      maxThreads: 1,
      idleTimeout: Infinity,
      atomics: 'disabled',
      recordTiming: false,
      env: (env && withResolver(env)) as Record<string, string> | undefined,
      execArgv,
      workerData,
    });
    // The thread's own events say the same, and more.
    this.#piscina.on('error', ignore);

    const [near, far] = createChannel();
    this.#channel = new Channel(near, false, (frame) => listener.frame(frame));
    this.writer = new FrameWriter(this.#channel);

    let failure: Error | undefined;
    const handover: Handover = { channel: far, gate: this.#gate.memory };
    const handedOver = this.#piscina.run(handover, { transferList: [far.bell, far.asides] as never });
    handedOver.catch((error: unknown) => {
      failure ??= toError(error);
      this.kill();
    });

    const [thread] = this.#piscina.threads as [Worker?];
    if (!thread)
      throw new Error(
        'Node refused to make a thread. It does so if "execArgv" has a flag of V8 or of the process.',
      );
    this.#thread = thread;
    this.threadId = thread.threadId;
    near.bell.on('message', () => this.#slice.allows(now()) && this.poll()).unref();
    thread.prependListener('error', (error) => (failure = toError(error)));
    thread.prependOnceListener('exit', (exitCode) => {
      this.#exited = true;
      threadHasEnded(this.threadId);
      this.poll();
      this.#channel.close();
      listener.exited(causeOfDeath(exitCode, failure));
    });
  }

  recall(last: number): void {
    this.listener.recalled(this.#gate.recall(last));
  }

  flagAborted(ticket: number): void {
    this.#gate.abort(ticket);
  }

  hold(holds: number): void {
    this.#gate.hold(holds);
  }

  poll(): void {
    if (this.#channel.poll(this.lookout.awake)) this.listener.drained();
  }

  measure(): undefined {
    return undefined;
  }

  inspect(receive: (reply: InspectorReply) => void): InspectorSession {
    this.#inspected = true;
    return inspectThread(this.threadId, receive);
  }

  ending(): void {
    if (!this.#exited) threadIsEnding(this.threadId);
  }

  kill(): void {
    this.ending();
    this.#piscina.destroy().catch(ignore);
    if (!this.#inspected) return;
    this.#inspected = false;
    for (const ms of TERMINATE_AGAIN_MS) realTimer(ms, () => void this.#thread.terminate()).unref();
  }
}

function causeOfDeath(exitCode: number, cause: (Error & { code?: string }) | undefined): Death {
  if (!cause) return { reason: 'exit', exitCode };
  return { reason: cause.code === 'ERR_WORKER_OUT_OF_MEMORY' ? 'memory' : 'uncaught', cause };
}
