import { positiveDuration, type Duration } from '../supervisor/base/duration.js';
import {
  anything,
  callback,
  integer,
  invalidOption,
  limit,
  misuse,
  oneOf,
  parseOptions,
  text,
} from '../supervisor/base/options.js';
import { actorBody } from './runtime/actors/body.js';
import type { Actor } from '../workers/context/caller.js';
import type { TaskContext } from '../workers/context/context.js';
import { ACTOR, DEFINITION, definitionOf } from '../workers/task/definition.js';
import { errorClasses, NO_CLASSES, type ErrorClass } from '../workers/values/error-classes.js';
import type { ActorDefinition } from './runtime/actors/definition.js';
import { makeTask } from './define-task.js';

/** Good for the whole life of one incarnation. `signal` aborts when it is asked to stop. */
export type ActorContext = Pick<
  TaskContext,
  'signal' | 'log' | 'run' | 'spawn' | 'map' | 'collect' | 'actor' | 'exec'
>;

export interface ActorOptions<Args = unknown, Instance = object> {
  name: string;
  /** `import.meta.url` or `__filename`, with the actor exported from that file. */
  module: string | URL;
  /** Default `'thread'`. */
  isolation?: 'thread' | 'process';
  /** For each call. Past it the call rejects, and the actor is killed and restarted. Default: none. */
  timeout?: Duration;
  /** A call that runs this long gives one `task.slow` event, and goes on. Default: none. */
  slowAfter?: Duration;
  /** Needs `isolation: 'process'`. */
  memoryMb?: number;
  /** Calls that may wait. Default 10,000. */
  maxQueue?: number;
  /** Classes whose errors, thrown by a method or by `create`, keep their prototype for the caller. */
  errors?: readonly ErrorClass[];
  /** Makes the object. Its `Symbol.asyncDispose` or `Symbol.dispose` is called when it is stopped. */
  create: (args: Args, ctx: ActorContext) => Instance | PromiseLike<Instance>;
}

const RULES = {
  name: text,
  module: anything,
  isolation: oneOf('thread', 'process'),
  timeout: positiveDuration,
  slowAfter: positiveDuration,
  memoryMb: integer(1),
  maxQueue: limit(1),
  errors: errorClasses,
  create: callback<(args: unknown, ctx: ActorContext) => unknown>(),
};

/** A stateful object on a worker of its own. Start it as a child: `{ id, actor, args }`. */
export function defineActor<Args = void, Instance extends object = object>(
  options: ActorOptions<Args, Instance>,
): Actor<Args, Instance> {
  const {
    name,
    module,
    create,
    errors = NO_CLASSES,
    isolation = 'thread',
    timeout = Infinity,
    slowAfter,
    memoryMb,
    maxQueue = 10_000,
  } = parseOptions(RULES, options);
  const { run } = actorBody(text(name, 'name'), RULES.create(create, 'create'), errors);
  if (module === undefined) throw invalidOption('module', 'import.meta.url or __filename', module);
  if (memoryMb !== undefined && isolation !== 'process') {
    throw misuse(
      `Actor "${name}" cannot keep to "memoryMb" on a thread, which shares the host's memory. Set isolation: 'process'.`,
    );
  }
  const task = definitionOf(makeTask({ name, module, errors, run }, { hidden: true }));
  const actor: ActorDefinition = { task, isolation, timeout, slowAfter, memoryMb, maxQueue };
  return Object.freeze({ name, [ACTOR]: actor, [DEFINITION]: task }) as never;
}
