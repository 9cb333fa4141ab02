/**
 * The event loop's own timers. A test runner replaces the global ones, and those of `node:timers`, with fakes that move
 * only when the test says so. Workers and pipes go on in real time, so whatever looks after them must too.
 */
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { scheduler } from 'node:timers/promises';
import { IN_SANDBOX } from './sandbox.js';

export interface Timer {
  /** Lets the process end before it is due. */
  unref(): this;
  close(): void;
}

/** The function as Node made it, unless a fake that was there before overtree was loaded has hidden it. */
function original<Owner, Name extends keyof Owner & string>(
  owner: Owner,
  name: Name,
): Owner[Name] | undefined {
  const current = owner[name] as { name: string; clock?: Record<string, Owner[Name]> };
  // Jest, vitest and sinon share one implementation, whose clock keeps the originals. `node:test` installs bound methods.
  if (current.clock) return current.clock[`_${name}`];
  return current.name.startsWith('bound ') ? undefined : owner[name];
}

const setRealTimeout = original(timers, 'setTimeout');

export const hrtime = original(process, 'hrtime') ?? process.hrtime;

/** `performance.now`, which sinon covers with a property of the object's own. */
export const uptimeMs = (Object.getPrototypeOf(performance) as typeof performance).now.bind(performance);

/** Calls back before any I/O, once the running code has returned. */
export const nextTick: (callback: () => void) => void = original(process, 'nextTick') ?? queueMicrotask;

/** Calls back once every promise chain that needs no timer or I/O has run out. */
export function afterPromises(callback: () => void): void {
  void Promise.resolve().then(() => nextTick(callback));
}

/** Calls back once the event loop has turned. */
export const soon: (callback: () => void) => void =
  original(timers, 'setImmediate') ?? ((callback) => void scheduler.yield().then(callback));

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => soon(resolve));
}

export function timersAreFaked(): boolean {
  return globalThis.setTimeout !== setRealTimeout;
}

/** A timer that no test can advance. */
export function realTimer(ms: number, callback: () => void): Timer {
  return setRealTimeout ? setRealTimeout(callback, ms) : timerOfV8(ms, callback);
}

/** A wait for a notice that comes only to call it off. It never keeps the process alive. */
function timerOfV8(ms: number, callback: () => void): Timer {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  let closed = false;
  void Promise.resolve(Atomics.waitAsync(cell, 0, 0, Math.max(ms, 1)).value).then(() => closed || callback());
  return {
    unref() {
      return this;
    },
    close: () => void ((closed = true), Atomics.notify(cell, 0)),
  };
}

/** A timer of whichever kind is installed now. It is cleared by the same kind, whatever is installed then. */
export function globalTimer(ms: number, callback: () => void): Timer {
  const { setTimeout, clearTimeout } = globalThis;
  const timer = setTimeout(callback, ms);
  return {
    unref() {
      // In jsdom it is a number.
      if (typeof timer === 'object') timer.unref();
      return this;
    },
    close: () => clearTimeout(timer),
  };
}

/** sinon also fakes `process.nextTick`, on which Node's own pipes wait. This runs what it holds back until `isDone`. */
export function runFakeTicks(isDone: () => boolean): void {
  const { clock } = Reflect.get(process, 'nextTick') as { clock?: { runMicrotasks(): void } };
  if (!clock || IN_SANDBOX || isDone()) return;
  realTimer(1, () => (clock.runMicrotasks(), runFakeTicks(isDone))).unref();
}
