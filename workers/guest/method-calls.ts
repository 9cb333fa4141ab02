import { now } from '../../supervisor/base/clock.js';
import { Ending } from '../attempt/runner.js';
import { Waits } from '../streams/waits.js';
import { NumberMap } from '../util/number-map.js';
import type { Receiver } from '../values/streams.js';
import { cannotCross, NOTHING, unpack } from '../values/values.js';
import type { Order } from '../wire/to-worker.js';
import type { Connection } from './connection.js';

/** What an actor's `invoke` gives. It never throws, because comlink would keep only an error's name, message and stack. */
export interface MethodReply {
  readonly value?: unknown;
  readonly error?: Error;
}

/** Calls `work` under the span of a method call. */
export type Within = (work: () => void) => void;

/** A call of a keyed actor, as its object sees it. */
export interface KeyedCall {
  readonly key: string;
  /** Calls back if it runs out of time, which may be noticed only once its method has returned. */
  whenStopped(callback: (reason: Error) => void): void;
}

/** What comlink exposes of an actor. */
export interface Surface {
  invoke(
    method: string,
    args: unknown[],
    within?: Within,
    keyed?: KeyedCall,
  ): MethodReply | Promise<MethodReply>;
}

/** What it needs of its worker. */
export interface MethodRunner {
  /** The next ticket may be able to start. */
  work(): void;
  /** A ticket's result has been written, after it ran for `runMs` until `at`. */
  finished(ticket: number, runMs: number, at: number): void;
}

const PATH = ['invoke' satisfies keyof Surface];
const raw = (value: unknown): object => ({ type: 'RAW', value });

/** The actor that a call is of. */
interface Actor {
  readonly name: string;
  /** That of the execution that is its life. */
  readonly id: string;
  readonly connection: Connection;
}

class RunningCall implements Receiver, KeyedCall {
  /** Set if its arguments hold a stream. */
  waits: Waits | undefined = undefined;
  #stopped: ((reason: Error) => void) | undefined;

  constructor(
    private readonly actor: Actor,
    readonly ticket: number,
    readonly began: number,
    readonly timeout: number,
    readonly key: string,
  ) {}

  receive(index: number): object {
    const { name, id, connection } = this.actor;
    this.waits ??= new Waits((notice) => connection.toHost.notify(this.ticket, notice, NOTHING));
    return connection.receive(name, this.ticket, index, id, this.waits);
  }

  whenStopped(callback: (reason: Error) => void): void {
    this.#stopped = callback;
  }

  stop(reason: Error): void {
    this.#stopped?.(reason);
    this.waits?.end(reason);
  }
}

/**
 * The calls of the actor in this worker. Each is a ticket, which becomes a message for comlink to dispatch. The
 * actor's body receives those messages and replies to them: one at a time, or for a keyed actor as many as the host sends.
 */
export class MethodCalls implements Actor {
  readonly #running = new NumberMap<RunningCall>();
  readonly #keyed: boolean;
  #deliver: ((message: object) => void) | undefined;
  #closed = false;

  constructor(
    readonly name: string,
    readonly id: string,
    readonly connection: Connection,
    private readonly runner: MethodRunner,
  ) {
    this.#keyed = connection.settings.concurrency > 1;
  }

  /** Of the calls that are running. */
  get tickets(): number[] {
    return this.#running.values().map(({ ticket }) => ticket);
  }

  /** Whether a call may start. */
  get free(): boolean {
    return this.#hasRoom && this.#deliver !== undefined && !this.#closed;
  }

  /** The actor is stopping, or has crashed. The calls that have not started are for its successor. */
  close(): void {
    this.#closed = true;
  }

  receive(): Promise<object> {
    return new Promise((resolve) => {
      this.#deliver = resolve;
      if (this.#hasRoom) this.runner.work();
    });
  }

  start({ ticket, method, input }: Order, at: number, within: Within | undefined): void {
    const { name, timeout, key = '' } = method!;
    const deliver = this.#deliver!;
    const call = new RunningCall(this, ticket, at, timeout, key);
    this.#running.add(ticket, call);
    let args: unknown;
    try {
      args = unpack(input, call);
    } catch (thrown) {
      return this.#finish(call, Ending.BadOutput, cannotCross(this.name, 'arguments', thrown));
    } finally {
      input.release();
    }
    this.#deliver = undefined;
    const argumentList = [raw(name), raw(args), raw(within), raw(call)];
    deliver({ id: ticket, type: 'APPLY', path: PATH, argumentList });
  }

  reply(message: unknown): void {
    const { id, value: reply } = message as { id: number; value: MethodReply };
    const call = this.#running.get(id)!;
    if (reply.error) this.#finish(call, Ending.Threw, reply.error);
    else this.#finish(call, Ending.Returned, reply.value);
  }

  abort(ticket: number, reason: Error): void {
    this.#running.get(ticket)?.stop(reason);
  }

  get #hasRoom(): boolean {
    return this.#keyed || this.#running.size === 0;
  }

  #finish(call: RunningCall, ending: Ending, value: unknown): void {
    const { ticket, began, timeout, waits } = call;
    waits?.end();
    const at = now();
    const runMs = at - began;
    const late = runMs - (waits?.waitedMs ?? 0) > timeout;
    // The host kills the actor when it hears of this, and would kill the next call with it.
    if (late && !this.#keyed) this.close();
    this.connection.finished(ticket, this.name, ending, value, runMs);
    // A method that never let the event loop turn has not heard of its timeout.
    if (late && this.#keyed)
      call.stop(new Error(`A call of actor "${this.name}" ran longer than its timeout.`));
    this.#running.delete(ticket);
    this.runner.finished(ticket, runMs, at);
  }
}
