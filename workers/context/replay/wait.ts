import { ignore } from '../../../supervisor/base/deferred.js';
import { toError } from '../../../supervisor/base/errors.js';
import { follow, unfollow } from '../../util/signals.js';
import type { WaitOrder } from '../waiting.js';
import type { Rest } from './idleness.js';
import type { Kept, Standing, Wake } from './protocol.js';
import type { Scope, Slot } from './scope.js';

/** A sleep, or a wait for a signal, in a run. The host keeps its time, and this asks again whenever it may be over. */
export class RecordedWait {
  #heeded = false;
  #resting: { readonly rest: Rest; readonly callOff: () => void } | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly slot: Slot,
    private readonly order: WaitOrder,
    private readonly deliver: (kept: Kept) => void,
  ) {}

  begin(): void {
    const { scope, slot, order } = this;
    if (slot.position !== undefined) return scope.replay(slot, this.deliver);
    if (order.abort?.aborted) return this.#keepAbort();
    this.#ask(undefined, scope.wakings.asking());
  }

  heed(): void {
    this.#heeded = true;
    if (!this.#resting) return;
    Object.assign(this.#resting.rest, { heeded: true });
    this.scope.idleness.review();
  }

  /** Its `abort` signal has aborted while it rests. */
  cancel(): void {
    if (!this.#resting) return;
    this.getUp();
    this.#keepAbort();
  }

  readonly condemn = ignore;

  getUp(): void {
    this.#resting?.callOff();
    this.#resting = undefined;
    if (this.order.abort) unfollow(this.order.abort, this);
  }

  /** Asks how it stands, or to end it as of that date. `heard` is called once any outcome has its turn to come. */
  #ask(endAs: number | undefined, heard: () => void): void {
    const { scope, slot, order, deliver } = this;
    const done = scope.idleness.work();
    const answered = (answer: Kept | Standing): void => {
      if ('status' in answer) scope.inTurn(() => deliver(answer));
      else if (order.abort?.aborted) this.#keepAbort();
      else if (answer.cameAt === undefined) this.#rest(answer.wake);
      else this.#wake(answer.cameAt);
      heard();
      done();
    };
    const request = {
      type: 'journal',
      op: 'wait',
      path: slot.path,
      signal: order.signal,
      ms: order.ms,
      endAs,
    } as const;
    scope.ask(request, answered, (error) => answered({ status: 'error', value: error, attempts: 0 }));
  }

  #rest(wake: Wake): void {
    const rest = { wake, within: this.slot.within, heeded: this.#heeded };
    this.#resting = { rest, callOff: this.scope.rest(rest, (cameAt) => (this.getUp(), this.#wake(cameAt))) };
    if (this.order.abort) follow(this.order.abort, this);
  }

  #wake(cameAt: number): void {
    const { scope, order } = this;
    const done = scope.idleness.work();
    scope.wakings.add(cameAt, order.signal ? 'signal' : 'sleep', (heard) => {
      if (!order.abort?.aborted) this.#ask(cameAt, heard);
      else {
        this.#keepAbort();
        heard();
      }
      done();
    });
  }

  #keepAbort(): void {
    this.scope.keep(this.slot.path, 'cancelled', toError(this.order.abort!.reason), this.deliver);
  }
}

/** A promise that tells when it is awaited. `await` calls the `then` of any promise that is not a plain one. */
export class Heeded<Value> extends Promise<Value> {
  onHeed: () => void = ignore;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  override then<A = Value, B = never>(
    fulfilled?: ((value: Value) => A | PromiseLike<A>) | null,
    rejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.onHeed();
    return super.then(fulfilled, rejected);
  }
}
