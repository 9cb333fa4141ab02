/**
 * Every copy of undici, Node's own included, installs a plain `Agent` as the global dispatcher when it is loaded. No
 * API tells that from one that the application has set, so this looks at how it was made.
 */
import type { HttpDispatcher } from './option.js';

/** Every major sets the first. undici 8 puts only an adapter there, for what it sets under the second. */
const KEYS = [Symbol.for('undici.globalDispatcher.1'), Symbol.for('undici.globalDispatcher.2')] as const;

/** This thread's global dispatcher, if the application has set one. */
export function applicationDispatcher(): HttpDispatcher | undefined {
  return KEYS.map((key) => Reflect.get(globalThis, key) as HttpDispatcher | undefined).find(
    (dispatcher) => dispatcher && !isA(dispatcher, 'Dispatcher1Wrapper') && !isPlainAgent(dispatcher),
  );
}

/**
 * Node 26 loads its own undici when anything first touches `Headers` or the like, and that replaces a global dispatcher
 * which undici 6 has set. Call this before loading a package that may: it gets that over with, and undoes the harm.
 */
export function keepGlobalDispatcher(): void {
  const [earlier, later] = KEYS;
  const dispatcher: unknown = Reflect.get(globalThis, earlier);
  if (dispatcher === undefined || later in globalThis) return;
  Reflect.get(globalThis, 'Headers');
  Reflect.set(globalThis, earlier, dispatcher);
}

function isPlainAgent(dispatcher: HttpDispatcher): boolean {
  // `compose` gives the same object with another `dispatch`.
  const isComposed =
    Reflect.get(dispatcher, 'dispatch') !== Reflect.get(Object.getPrototypeOf(dispatcher) ?? {}, 'dispatch');
  if (!isA(dispatcher, 'Agent') || isComposed) return false;
  const options = field(dispatcher, 'options');
  const factory = field(dispatcher, 'factory');
  return (
    typeof factory === 'function' &&
    /^defaultFactory\d*$/.test(factory.name) &&
    // The default of `maxOrigins` is Infinity.
    Object.values(options ?? {}).every((value) => value === undefined || value === Infinity)
  );
}

/** A bundler numbers the names that clash. */
function isA(dispatcher: object, name: string): boolean {
  return dispatcher.constructor?.name.replace(/^_|\d+$/g, '') === name;
}

/** Each copy of undici has symbols of its own, with the same descriptions. */
function field(dispatcher: object, description: string): unknown {
  const key = Object.getOwnPropertySymbols(dispatcher).find((symbol) => symbol.description === description);
  return key && Reflect.get(dispatcher, key);
}
