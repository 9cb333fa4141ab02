import type { CollectOptions } from './collect.js';
import type { Outcome } from '../task/execution.js';
import type { Handle } from './handle.js';
import type { Mapping, MapOptions } from './map.js';
import type { CallOptions } from '../task/policy.js';
import type { Key } from '../task/keys.js';
import type { StreamSource, TaskStream } from './stream.js';
import type { Task } from '../task/definition.js';

/** A task's input and options. The input may be left out when the task takes none. */
export type CallArguments<Input> = undefined extends Input
  ? [input?: Input, options?: CallOptions<Input>]
  : [input: Input, options?: CallOptions<Input>];

/** A stateful object on a worker of its own, made by `defineActor`. */
export interface Actor<in Args = never, out Instance = unknown> {
  readonly name: string;
  /** Carries the types. It has no value. */
  readonly '~actor': (args: Args) => Instance;
}

/** An actor's methods, each of them made asynchronous. */
export type ActorProxy<A> =
  A extends Actor<never, infer Instance>
    ? {
        readonly [
          K in keyof Instance & string as Instance[K] extends (...args: never[]) => unknown ? K : never
        ]: Instance[K] extends (...args: infer Args) => infer Result
          ? (...args: Args) => Promise<Awaited<Result>>
          : never;
      }
    : never;

/** What the supervisor and a task's context have in common. On a context, the calls are its children. */
export interface Caller {
  /** Runs a task and gives its value, or rejects. */
  readonly run: <Input, Output>(
    task: Task<Input, Output>,
    ...call: CallArguments<NoInfer<Input>>
  ) => Promise<Output>;
  /** Starts a task and gives a handle on it. */
  readonly spawn: <Input, Output>(
    task: Task<Input, Output>,
    ...call: CallArguments<NoInfer<Input>>
  ) => Handle<Output>;
  /** Runs a task that gives an async iterable, such as an async generator or a stream, and gives its items as they come. */
  readonly stream: <Input, Item>(
    task: Task<Input, StreamSource<Item>>,
    ...call: CallArguments<NoInfer<Input>>
  ) => TaskStream<Item>;
  /** Runs a task on each item, pulling them as there is room. */
  readonly map: <Input, Output>(
    task: Task<Input, Output>,
    items: Iterable<NoInfer<Input>> | AsyncIterable<NoInfer<Input>>,
    options?: MapOptions<NoInfer<Input>>,
  ) => Mapping<Input, Output>;
  /** The outcomes of the handles, in their order. */
  readonly collect: <const Handles extends readonly Handle[]>(
    handles: Handles,
    options?: CollectOptions,
  ) => Promise<{
    -readonly [K in keyof Handles]: Handles[K] extends Handle<infer Value> ? Outcome<Value> : never;
  }>;
  /** A proxy for the actor at `path`, which stays valid across its restarts. A keyed actor needs a `key`. */
  readonly actor: <A extends Actor>(path: string, key?: Key) => ActorProxy<A>;
  /** The value of the in-process child at `path`. Only on the supervisor's thread. */
  readonly get: <Value = unknown>(path: string) => Value;
}

/** An object whose every method is a call to `invoke`. */
export function methodProxy(invoke: (method: string, args: unknown[]) => Promise<unknown>): never {
  const get = (_: object, method: string | symbol): unknown =>
    // Awaiting or logging the proxy must not be taken for a call.
    typeof method === 'symbol' || method === 'then' || method === 'toJSON'
      ? undefined
      : (...args: unknown[]) => invoke(method, args);
  return new Proxy({}, { get }) as never;
}
