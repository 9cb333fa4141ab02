import { deferred, type Deferred } from '../../../supervisor/base/deferred.js';
import { SupervisorError } from '../../../supervisor/base/errors.js';
import { inStints } from '../../../supervisor/base/stint.js';
import { nextTick } from '../../../supervisor/base/timers.js';
import { notRunning } from '../../../supervisor/errors.js';
import type { Attempt, AttemptQueue } from '../../../workers/attempt/attempt.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import { QueuedBytes } from '../../../workers/attempt/queued-bytes.js';
import type { ActorWorker } from '../../../workers/pool/actor-worker.js';
import { cancelled } from '../../../workers/task/errors.js';
import { PriorityQueue } from '../../../workers/util/priority-queue.js';
import { BY_BYTES, BY_THREAD, type Crossing } from '../../../workers/values/values.js';
import type { Stage } from '../admission/stage.js';
import { methodCallOf } from './method-call.js';

/** One incarnation of an actor, as its mailbox sees it. */
export interface Recipient {
  readonly worker: ActorWorker;
  /** A call has run past the timeout, or has been kept from having `started` for as long. */
  timedOut(error: Error, started: boolean): void;
}

/**
 * Where the calls of the actor at one path wait, in order. It is on the host, so they outlast a restart. It is the
 * stage that admits them, and the executor that sends them to whichever incarnation is there.
 */
export class Mailbox implements Stage, Executor, AttemptQueue {
  readonly crossing: Crossing;
  readonly queuedBytes: QueuedBytes;
  readonly #queue = new PriorityQueue<Attempt>();
  #capacity = Infinity;
  #places = 1;
  #heldBack = 0;
  /** Set while a recipient can be had on demand, with no help from the tree. */
  #summon: (() => void) | undefined;
  /** The one that takes calls. */
  #present: Recipient | undefined;
  /** The one before. While it may still give a call back, its successor gets none. */
  #departed: Recipient | undefined;
  /** Of one that has been given notice: the call that it may still begin. Those behind it are recalled once it has. */
  #lastCall: Attempt | undefined;
  #emptied: Deferred<void> | undefined;
  #awake = false;
  #closed = false;
  /** Whether it holds only calls that may wait for a successor. */
  #sifted = false;

  constructor(
    readonly path: string,
    readonly isolation: 'thread' | 'process',
    maxQueueMb: number,
  ) {
    this.queuedBytes = new QueuedBytes(maxQueueMb);
    this.crossing = isolation === 'thread' ? BY_THREAD : BY_BYTES;
  }

  get vacant(): boolean {
    return !this.#present && !this.#summon;
  }

  /** How many calls no incarnation has been sent. */
  get queued(): number {
    return this.#queue.size + this.#heldBack;
  }

  /** Whether the call that is running, if any, may wait for a restart. */
  get mayWait(): boolean {
    const [oldest] = (this.#present ?? this.#departed)?.worker.calls ?? [];
    return oldest?.state !== 'running' || methodCallOf(oldest).sender.mayWait;
  }

  // For calls.

  enter(): true | Error {
    const sent = this.#present?.worker.load ?? 0;
    // Those that an incarnation has places for are not waiting.
    const places = this.#present ? this.#places : 0;
    if (this.#heldBack + Math.max(0, this.#queue.size + sent - places) < this.#capacity) return true;
    const message = `Actor "${this.path}" already has ${this.#capacity} calls waiting. Raise ${this.#summon ? `pools.${this.isolation}.maxQueue` : 'its "maxQueue"'}.`;
    return new SupervisorError('ERR_QUEUE_FULL', message, { path: this.path });
  }

  refusal({ bytes }: Attempt, heldBack = false): Error | undefined {
    const { path, isolation } = this;
    if (this.queuedBytes.hasRoom(bytes) || (this.#free && !heldBack)) return undefined;
    const message = `Actor "${path}" already has ${this.queuedBytes.mb} MB of arguments waiting. Raise pools.${isolation}.maxQueueMb, or make fewer calls at once.`;
    return new SupervisorError('ERR_QUEUE_FULL', message, { path, limit: 'maxQueueMb' });
  }

  holdBack(change: number): void {
    this.#heldBack += change;
  }

  submit(attempt: Attempt): void {
    if (!this.#free) attempt.countIn(this.queuedBytes);
    attempt.enqueue(this);
    // An actor that is free gets its call at once, so that stopping it in the next line lets that call finish.
    if (this.#present?.worker.load === 0) this.#send();
  }

  width(): number {
    return 1;
  }

  push(attempt: Attempt): void {
    this.#queue.push(attempt);
    if (!this.#present) this.#refuseIfInVain(attempt);
    this.changed();
  }

  abort(attempt: Attempt): void {
    this.#queue.remove(attempt);
    attempt.gone();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  /** A call has run past the timeout. */
  timedOut(error: Error, started: boolean): void {
    (this.#departed?.worker.serving ? this.#departed : this.#present)?.timedOut(error, started);
  }

  /** Takes back the calls that have not started, so that those whose senders have given up can be dropped. */
  recall(): void {
    this.#present?.worker.recall();
  }

  // For incarnations.

  /** `capacity` is how many calls may wait, and `places` how many it runs at once. */
  moveIn(recipient: Recipient, capacity: number, places = 1): void {
    this.#present = recipient;
    this.#capacity = capacity;
    this.#places = places;
    this.#sifted = false;
    this.#send();
  }

  /** From now on `summon` is called whenever calls are waiting and there is no recipient. */
  attend(summon: (() => void) | undefined): void {
    this.#summon = summon;
    this.#sifted = false;
    this.changed();
  }

  /** No recipient could be had for the calls that are waiting. */
  failAll(error: Error): void {
    void inStints(this.#queue.toSorted(), (attempt) => this.#present ?? attempt.stop('crashed', error));
  }

  /** Lets `recipient` finish its oldest call, and takes the rest back. Resolves when it holds none. */
  async giveNotice(recipient: Recipient): Promise<void> {
    if (this.#present !== recipient) return;
    const { promise } = (this.#emptied ??= deferred());
    [this.#lastCall] = recipient.worker.calls;
    this.#depart(recipient);
    this.#seeOff();
    await promise;
  }

  /** `recipient` has ended, and with it the call that it was running. */
  moveOut(recipient: Recipient, error: Error): void {
    if (this.#present === recipient) this.#depart(recipient);
    recipient.worker.evict(error);
    this.changed();
  }

  /** Refuses the calls that cannot wait for a successor: all of them and for good, if none is `coming`. */
  turnAway(coming: boolean): void {
    if (coming && this.#sifted) return;
    this.#closed ||= !coming;
    this.#sifted = true;
    void inStints(this.#queue.toSorted(), (attempt) => this.#present ?? this.#refuseIfInVain(attempt));
  }

  /** Sends what it can once the running code has finished, so that it all goes in one batch. */
  changed(): void {
    if (this.#awake || (this.#queue.size === 0 && !this.#departed)) return;
    this.#awake = true;
    nextTick(this.#wake);
  }

  /** Whether a call would not have to wait. */
  get #free(): boolean {
    return this.#queue.size === 0 && (this.#present?.worker.load ?? Infinity) < this.#places;
  }

  readonly #wake = (): void => {
    this.#awake = false;
    this.#send();
  };

  #send(): void {
    if (this.#departed) this.#seeOff();
    const worker = this.#present?.worker;
    if (!worker && this.#queue.size > 0) this.#summon?.();
    if (!worker || this.#departed) return;
    const queue = this.#queue;
    for (let attempt = queue.peek(); attempt; attempt = queue.peek()) {
      const { method, sender } = methodCallOf(attempt);
      const unwanted = sender.gaveUp?.();
      if (!unwanted && !worker.offer(attempt, method.stats, method.packedName)) break;
      // First, as a listener of its end may call this actor.
      queue.remove(attempt);
      if (unwanted) attempt.stop('cancelled', cancelled(attempt.name, 'its caller has failed.'));
    }
    worker.flush();
  }

  #depart(recipient: Recipient): void {
    // A successor that was kept waiting has had no calls.
    this.#departed ??= recipient;
    this.#present = undefined;
  }

  /** Gets the calls back from the one that has departed, and forgets it once it has none. */
  #seeOff(): void {
    const { worker } = this.#departed!;
    if (this.#lastCall?.state !== 'waiting') worker.recall();
    if (worker.calls.some(({ live }) => live)) return;
    this.#emptied?.resolve();
    this.#departed = this.#lastCall = this.#emptied = undefined;
  }

  #refuseIfInVain(attempt: Attempt): void {
    if (this.#closed || !(this.#summon ?? methodCallOf(attempt).sender.mayWait))
      attempt.stop('rejected', notRunning(this.path));
  }
}
