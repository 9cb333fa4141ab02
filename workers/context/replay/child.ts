import { AsyncResource } from 'node:async_hooks';
import { ignore } from '../../../supervisor/base/deferred.js';
import { misuse } from '../../../supervisor/base/options.js';
import { cancelled, tooManyMessages, wakeOf } from '../../task/errors.js';
import type { Outcome, Status, TaskEvent } from '../../task/execution.js';
import type { CallPolicy } from '../../task/policy.js';
import { follow, unfollow } from '../../util/signals.js';
import type { Source } from '../../values/streams.js';
import { packToStore, unpack, unpackCopy, type Packed } from '../../values/values.js';
import { MOST_UNREAD_MESSAGES, type Control, type Observer } from '../dispatch.js';
import type { Rest } from './idleness.js';
import type { Kept, Standing } from './protocol.js';
import type { End, Scope, Slot } from './scope.js';

/** For the ids of children that have had no call in this attempt. */
let lastAway = 0;

/** One child, as its parent has asked for it. */
export interface Order {
  readonly name: string;
  /** It is kept, as the child starts again after each time that it has left to wait. */
  readonly input: Packed;
  readonly options: CallPolicy;
  readonly observer: Observer;
  /** Makes a call of it. */
  submit(input: unknown, options: CallPolicy, observer: Observer): Control;
  /** Makes an outcome of what the journal has. */
  outcomeOf(id: string, kept: Kept): Outcome;
}

/**
 * A child task in a run, as its parent sees it. It stands for no call if its outcome is recorded, and for one after
 * another if it leaves to wait. Its observer hears only of the last one's end.
 */
export class RecordedChild implements Control {
  id = '';
  /** A `map` in a run does not ask. */
  readonly width = 0;
  /** Undefined unless it has a call that has not settled. */
  #call: Control | undefined;
  /** Set while it has left to wait. */
  #away: { readonly rest: Rest; readonly callOff: () => void } | undefined;
  #cancel: { readonly reason: unknown } | undefined;
  #heeded: boolean;
  #settled = false;
  /** What it has been sent. A body that starts again needs them again. */
  readonly #messages: unknown[] = [];
  readonly #caller = new AsyncResource('overtree.call');
  #forget: (() => void) | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly slot: Slot,
    private readonly order: Order,
  ) {
    this.#heeded = order.observer.unheeded !== true;
  }

  get output(): Source {
    return this.#call!.output;
  }

  /** `input` is a copy that is the child's to keep. Throws for a mistake in the options. */
  begin(input: unknown, parentId: string): this {
    const { scope, slot } = this;
    if (slot.away) {
      this.id = `${parentId}.w${++lastAway}`;
      this.#wait(slot.away);
    } else if (slot.position === undefined) this.#submit(input);
    else {
      this.id = `${parentId}.r${slot.position + 1}`;
      scope.replay(slot, (kept) => this.#replayed(kept));
    }
    this.#forget = scope.whenOver((end) => this.#orphan(end));
    return this;
  }

  heed(): void {
    if (this.#heeded) return;
    this.#heeded = true;
    if (!this.#away) return;
    Object.assign(this.#away.rest, { heeded: true });
    this.scope.idleness.review();
  }

  /** A recorded outcome stands: if this cancel had come in time, that would say so. */
  cancel(reason?: unknown): void {
    this.#cancel ??= { reason };
    this.#call?.cancel(reason);
    if (!this.#away) return;
    this.#comeBack();
    this.#keep('cancelled', cancelled(this.order.name, reason));
  }

  condemn(reason: unknown): void {
    this.#call?.condemn(reason);
  }

  send(message: unknown, signal?: string): void {
    if (signal !== undefined)
      throw misuse('In a run, a signal is for the run as a whole. Send it with sup.runs.signal().');
    if (this.#settled) return;
    if (this.#messages.length === MOST_UNREAD_MESSAGES)
      throw tooManyMessages(this.order.name, MOST_UNREAD_MESSAGES);
    const copy = this.#copyOf(message);
    this.#call?.send(this.#copyOf(copy));
    this.#messages.push(copy);
  }

  #copyOf(message: unknown): unknown {
    return unpack(packToStore(this.order.name, 'message', message));
  }

  #replayed(kept: Kept): void {
    const { order } = this;
    if (kept.provisional && !this.#cancel && !order.options.signal?.aborted) this.#callAgain(ignore);
    else this.#settle({ ...order.outcomeOf(this.id, kept), replayed: true });
  }

  /** `over` is called once the end of this call has been dealt with. */
  #submit(input: unknown, over: () => void = ignore): void {
    const { scope, slot, order } = this;
    const { observer } = order;
    const done = scope.idleness.work();
    let ended = false;
    const settled = (outcome: Outcome): void => {
      ended = true;
      this.#call = undefined;
      void Promise.resolve().then(() => (this.#ended(outcome), over(), done()));
    };
    const event = (heard: TaskEvent): unknown =>
      (heard.type === 'task.end' && wakeOf(heard.outcome)) || observer.event!(heard);
    try {
      const call = order.submit(
        input,
        { ...order.options, path: slot.path },
        {
          settled,
          started: observer.started?.bind(observer),
          event: observer.event && event,
          dropped: observer.dropped?.bind(observer),
        },
      );
      this.id ||= call.id;
      if (!ended) this.#call = call;
    } catch (error) {
      done();
      throw error;
    }
    for (const message of this.#messages) this.#call?.send(this.#copyOf(message));
  }

  #ended(outcome: Outcome): void {
    const { scope } = this;
    const wake = wakeOf(outcome);
    if (scope.end) return wake ? this.#orphan(scope.end) : this.#settle(outcome);
    if (!wake) return scope.inTurn(() => this.#settle({ ...outcome, id: this.id }));
    this.#wait({ wake });
  }

  #wait({ wake, cameAt }: Standing): void {
    if (this.#keepsCancel()) return;
    if (cameAt !== undefined) return this.#wake(cameAt);
    const { signal } = this.order.options;
    const rest = { wake, within: this.slot.within, heeded: this.#heeded };
    this.#away = { rest, callOff: this.scope.rest(rest, (at) => (this.#comeBack(), this.#wake(at))) };
    if (signal) follow(signal, this);
  }

  #wake(cameAt: number): void {
    const { scope } = this;
    const done = scope.idleness.work();
    scope.wakings.add(cameAt, 'child', (heard) => {
      if (!scope.end && !this.#keepsCancel()) this.#callAgain(scope.wakings.running(cameAt));
      heard();
      done();
    });
  }

  #callAgain(over: () => void): void {
    try {
      this.#caller.runInAsyncScope(() => this.#submit(unpackCopy(this.order.input), over));
    } catch (error) {
      // Its messages no longer fit, or new code has given it options that are wrong.
      if (this.#call) return this.cancel(error);
      this.#keep('rejected', error);
      over();
    }
  }

  /** While it has no call, nothing else would record a cancel. Says whether there was one. */
  #keepsCancel(): boolean {
    const { name, options } = this.order;
    if (options.signal?.aborted) this.#cancel ??= { reason: options.signal.reason };
    if (this.#cancel) this.#keep('cancelled', cancelled(name, this.#cancel.reason));
    return this.#cancel !== undefined;
  }

  #comeBack(): void {
    const { options } = this.order;
    if (!this.#away) return;
    this.#away.callOff();
    this.#away = undefined;
    if (options.signal) unfollow(options.signal, this);
  }

  #keep(status: Status, error: unknown): void {
    const { scope, slot, order } = this;
    scope.keep(slot.path, status, error, (kept) => this.#settle(order.outcomeOf(this.id, kept)));
  }

  /** Its parent's attempt is over. A call that it has is cancelled by the host. */
  #orphan({ how, reason }: End): void {
    const { order } = this;
    this.#comeBack();
    if (how === 'left') order.input.release();
    else if (!this.#call)
      this.#settle(
        order.outcomeOf(this.id, { status: 'cancelled', value: cancelled(order.name, reason), attempts: 0 }),
      );
  }

  #settle(outcome: Outcome): void {
    if (this.#settled) return;
    this.#settled = true;
    this.#forget?.();
    this.order.input.release();
    this.order.observer.settled(outcome);
  }
}
