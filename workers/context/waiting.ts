/** `ctx.sleep` and `ctx.waitFor`: what they are given, and how they work outside a run. */
import { startTimer } from '../../supervisor/base/clock.js';
import { deferred, ignore } from '../../supervisor/base/deferred.js';
import { LONGEST_TIMER, longDuration, type LongDuration } from '../../supervisor/base/duration.js';
import { label, parseOptions } from '../../supervisor/base/options.js';
import { soon, type Timer } from '../../supervisor/base/timers.js';
import { noSignal } from '../task/errors.js';
import { CALL_RULES } from '../task/policy.js';
import { follow, unfollow } from '../util/signals.js';

export interface SleepOptions {
  /** Ends the wait, which rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface WaitOptions extends SleepOptions {
  /** When it has passed, the wait rejects with `ERR_WAIT_TIMEOUT`. Default: none. */
  timeout?: LongDuration;
}

/** What the function of a step is given. */
export interface StepContext {
  /** In a run, it is this step's own, and the same each time that the step is begun. */
  readonly idempotencyKey: string;
}

/** A wait of `ms`, which the `signal` of that name ends early. @internal */
export interface WaitOrder {
  readonly signal: string | undefined;
  readonly ms: number;
  readonly abort: AbortSignal | undefined;
}

/** Gives the next signal of that `name` in a list. With no name, has the request with this `id` give an empty list. */
export interface SignalRequest {
  readonly type: 'signal';
  readonly id: number;
  readonly name: string | undefined;
  readonly value?: undefined;
}

/** The attempt that waits. @internal */
export interface Waiter {
  readonly execution: { readonly name: string };
  /** Whether it has been told to stop. */
  readonly aborted: boolean;
  ask(request: SignalRequest): Promise<unknown>;
}

/** @internal */
export function sleepOrder(duration: unknown, options: unknown): WaitOrder {
  const { signal: abort } = parseOptions({ signal: CALL_RULES.signal }, options);
  return { signal: undefined, ms: longDuration(duration, 'duration'), abort };
}

/** @internal */
export function signalOrder(name: unknown, options: unknown): WaitOrder {
  const { signal: abort, timeout = Infinity } = parseOptions(
    { signal: CALL_RULES.signal, timeout: longDuration },
    options,
  );
  return { signal: label(name, 'name'), ms: timeout, abort };
}

let lastId = 0;

/** `life` aborts when the attempt ends. A body that has returned hears no more. @internal */
export function waitPlainly(
  { signal: name, ms, abort }: WaitOrder,
  waiter: Waiter,
  life: AbortSignal,
): Promise<unknown> {
  const { promise, resolve, reject } = deferred<unknown>();
  const id = ++lastId;
  const wasLive = !life.aborted;
  const signals = abort ? [life, abort] : [life];
  let timer: Timer | undefined;

  const end = ([...found]: unknown[]): void => {
    timer?.close();
    for (const signal of signals) unfollow(signal, follower);
    if (life.aborted) promise.catch(ignore);
    if (found.length > 0) resolve(found[0]);
    else if (life.aborted) return void ((waiter.aborted || !wasLive) && reject(life.reason));
    else if (abort?.aborted) reject(abort.reason);
    else if (name === undefined) resolve(undefined);
    else reject(noSignal(waiter.execution.name, name, ms));
  };
  // The host may have given it a signal already, which would be lost if the wait ended here.
  const giveUp = (): void =>
    name === undefined || life.aborted
      ? end([])
      : void waiter.ask({ type: 'signal', id, name: undefined }).catch(ignore);
  const follower = { cancel: giveUp, condemn: ignore };
  const wait = (left: number): void => {
    timer = startTimer(Math.min(left, LONGEST_TIMER), () =>
      left > LONGEST_TIMER ? wait(left - LONGEST_TIMER) : giveUp(),
    );
  };

  // Not at once, or a loop that catches every failure would never let the event loop turn.
  if (signals.some(({ aborted }) => aborted)) return (soon(() => end([])), promise);
  for (const signal of signals) follow(signal, follower);
  if (ms !== Infinity) wait(ms);
  if (name !== undefined)
    waiter.ask({ type: 'signal', id, name }).then(
      (found) => end(found as unknown[]),
      (error: unknown) => (life.aborted || reject(error), end([])),
    );
  return promise;
}
