import { now } from '../../supervisor/base/clock.js';
import { Ending } from '../attempt/runner.js';
import { cannotCross, unpack } from '../values/values.js';
import type { Order } from '../wire/to-worker.js';
import type { Connection } from './connection.js';

/** What an actor's `invoke` gives. It never throws, because comlink would keep only an error's name, message and stack. */
export interface MethodReply {
  readonly value?: unknown;
  readonly error?: Error;
}

/** Calls `work` under the span of a method call. */
export type Within = (work: () => void) => void;

/** What comlink exposes of an actor. */
export interface Surface {
  invoke(method: string, args: unknown[], within?: Within): MethodReply | Promise<MethodReply>;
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

/**
 * The calls of the actor in this worker. Each is a ticket, which becomes a message for comlink to dispatch. The
 * actor's body receives those messages and replies to them, one at a time.
 */
export class MethodCalls {
  #deliver: ((message: object) => void) | undefined;
  /** 0 while no call is running. */
  #ticket = 0;
  #began = 0;
  #timeout = Infinity;
  #closed = false;

  constructor(
    private readonly name: string,
    private readonly connection: Connection,
    private readonly runner: MethodRunner,
  ) {}

  /** Of the call that is running, or 0. */
  get ticket(): number {
    return this.#ticket;
  }

  /** Whether a call may start. */
  get free(): boolean {
    return this.#ticket === 0 && this.#deliver !== undefined && !this.#closed;
  }

  /** The actor is stopping, or has crashed. The calls that have not started are for its successor. */
  close(): void {
    this.#closed = true;
  }

  receive(): Promise<object> {
    return new Promise((resolve) => {
      this.#deliver = resolve;
      if (this.#ticket === 0) this.runner.work();
    });
  }

  start({ ticket, method, input }: Order, at: number, within: Within | undefined): void {
    const deliver = this.#deliver!;
    this.#ticket = ticket;
    this.#began = at;
    this.#timeout = method!.timeout;
    let args: unknown;
    try {
      args = unpack(input);
    } catch (thrown) {
      return this.#finish(Ending.BadOutput, cannotCross(this.name, 'arguments', thrown));
    } finally {
      input.release();
    }
    this.#deliver = undefined;
    deliver({ type: 'APPLY', path: PATH, argumentList: [raw(method!.name), raw(args), raw(within)] });
  }

  reply(message: unknown): void {
    const { value, error } = (message as { value: MethodReply }).value;
    if (error) this.#finish(Ending.Threw, error);
    else this.#finish(Ending.Returned, value);
  }

  #finish(ending: Ending, value: unknown): void {
    const ticket = this.#ticket;
    const at = now();
    const runMs = at - this.#began;
    // The host kills the actor when it hears of this, and would kill the next call with it.
    if (runMs > this.#timeout) this.close();
    this.connection.finished(ticket, this.name, ending, value, runMs);
    this.#ticket = 0;
    this.runner.finished(ticket, runMs, at);
  }
}
