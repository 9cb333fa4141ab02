import type { BackoffOptions } from '../supervisor/base/backoff.js';
import type { Duration } from '../supervisor/base/duration.js';
import type { AutoShutdown, Restart, Strategy } from '../supervisor/strategy.js';
import type { Actor } from '../workers/context/caller.js';
import type { PolicyOptions } from '../workers/task/policy.js';
import type { Task } from '../workers/task/definition.js';
import type { CommandOptions } from '../workers/programs/command.js';
import type { Ready } from './runtime/children/program.js';
import type { ServiceContext } from './runtime/children/service.js';

interface Common {
  /** Needed everywhere but under `'simple_one_for_one'`. */
  id?: string;
  /** Default `'permanent'`. */
  restart?: Restart;
  /** How long it has to stop before it is killed. Default `'5s'`, and `Infinity` for a supervisor. */
  shutdown?: Duration;
  /** Whether its end counts towards its supervisor's `autoShutdown`. */
  significant?: boolean;
  /** Wait before each restart. `true` uses the defaults of `retry`. Default: off. */
  backoff?: boolean | BackoffOptions;
  /** A server or consumer, which `stop()` ends before it drains. Only for the root's children. */
  intake?: boolean;
}

export interface TreeOptions {
  children?: readonly ChildSpec[];
  /** Default `'one_for_one'`. */
  strategy?: Strategy;
  /** Restarts allowed within `period`. Default 10. */
  intensity?: number;
  /** Default `'60s'`. */
  period?: Duration;
  /** Default `'never'`. */
  autoShutdown?: AutoShutdown;
  /** Default: no limit. */
  maxChildren?: number;
}

/** An object for each key, made on the key's first call. */
export interface KeyedOptions {
  /** How many workers the objects share. Default 1. */
  workers?: number;
  /** An object that has had no call for this long is disposed of. Default `'5m'`. */
  idleTimeout?: Duration;
  /** The most objects. Each worker has an equal share, and makes room by disposing of the least recently used. Default 100,000. */
  maxActive?: number;
}

interface ServiceSpec<Value> extends Common {
  start(ctx: ServiceContext): Value | PromiseLike<Value>;
  /** Runs once after each successful start, however the child ends. */
  stop?(value: Value): unknown;
}

interface ProgramSpec extends Common, CommandOptions {
  /** A name on the `PATH`, or a path. No shell reads it. */
  command: string;
  args?: readonly string[];
  /** Text to wait for in its output, or a probe to ask until it stops giving `false`. Default: it is ready at once. */
  ready?: Ready;
  /** Default `'30s'`. */
  readyTimeout?: Duration;
}

/** `{ [Key]: Value }`, optional if the value may be undefined. */
type Given<Key extends string, Value> = undefined extends Value
  ? Partial<Record<Key, Value>>
  : Record<Key, Value>;

type TaskSpec<Input> = Common &
  PolicyOptions<NoInfer<Input>> & { task: Task<Input> } & Given<'input', NoInfer<Input>>;
type ActorSpec<Args> = Common & { actor: Actor<Args>; keyed?: KeyedOptions } & Given<'args', NoInfer<Args>>;
type SupervisorSpec = Common & TreeOptions & ({ children: readonly ChildSpec[] } | { strategy: Strategy });

/* eslint-disable @typescript-eslint/no-explicit-any -- a list cannot relate each spec's fields to each other */
/** Any child. In a plain list, `input`, `args` and the value given to `stop` are unchecked: see `defineChild`. */
export type ChildSpec =
  | ServiceSpec<any>
  | (Common & PolicyOptions<never> & { task: Task; input?: unknown })
  | (Common & { actor: Actor; args?: unknown; keyed?: KeyedOptions })
  | ProgramSpec
  | SupervisorSpec;
/* eslint-enable @typescript-eslint/no-explicit-any */

/** Returns `spec`, having had its `input`, `args` or value type-checked. */
export function defineChild<Value>(spec: ServiceSpec<Value>): ChildSpec;
// In one union with an actor, TypeScript 5.4 takes the actor's `args` for a program's.
export function defineChild(spec: ProgramSpec): ChildSpec;
export function defineChild<Input>(spec: TaskSpec<Input> | ActorSpec<Input> | SupervisorSpec): ChildSpec;
export function defineChild(spec: unknown): ChildSpec {
  return spec as ChildSpec;
}
