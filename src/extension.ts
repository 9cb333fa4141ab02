/** What the subpaths may use beyond the public API. It is not exported from the package. */
import { misuse } from '../supervisor/base/options.js';
import type { Job } from '../workers/attempt/attempt.js';
import type { Context, TaskContext } from '../workers/context/context.js';
import type { Observer } from '../workers/context/dispatch.js';
import type { TaskEvent } from '../workers/task/execution.js';
import type { LogRecord } from '../workers/context/log.js';
import { checkPlacement } from '../workers/task/policy.js';
import { definitionOf, type Task, type Traits } from '../workers/task/definition.js';
import type { Brief } from '../workers/wire/protocol.js';
import { makeTask, type defineTask } from './define-task.js';
import type { Call } from './runtime/call/call.js';
import { POOL_FACTORY, RUNTIME } from './runtime/keys.js';
import type { PoolFactory } from './runtime/pools.js';
import type { Runtime } from './runtime/runtime.js';
import type { Supervisor } from './supervisor.js';

// What a pool of another kind needs: the attempt lifecycle, its errors, and values as bytes.
export type { Attempt, Executor, Job, Placement } from '../workers/attempt/attempt.js';
export type { Control, Observer } from '../workers/context/dispatch.js';
export type { LogRecord } from '../workers/context/log.js';
export type { TaskPolicyOptions } from '../workers/task/policy.js';
export type { ManagedPool, PoolHost } from '../workers/attempt/executor.js';
export type { Brief } from '../workers/wire/protocol.js';
export type { PoolFactory, Traits };
export { TASK_POLICY_RULES } from '../workers/task/policy.js';
export { importModule } from '../workers/task/loader.js';
export { usableCpus } from '../workers/pool/cpus.js';
export { Ending } from '../workers/attempt/runner.js';
export { isTracing, otel, type SpanRef } from '../workers/util/spans.js';
export { queueTooLarge } from '../workers/task/errors.js';
export { defaultQueueMb, QueuedBytes } from '../workers/attempt/queued-bytes.js';
export { layoutOf, makeBlank, setErrorField, type Base } from '../workers/values/error-layout.js';
export { isDense } from '../workers/values/kinds.js';
export { BY_BYTES, pack, packAs, unpack, unpackCopy } from '../workers/values/values.js';

/** `defineTask`, for tasks that are plumbing, bring their own pool or name their own span. */
export function defineTaskWith(traits: Traits): typeof defineTask {
  return (options) => makeTask(options, traits);
}

export function isTask(value: unknown): value is Task {
  try {
    return Boolean(definitionOf(value));
  } catch {
    return false;
  }
}

/** Has the host copy `fields` onto whichever error ends the call, even if its worker is killed. The last value wins. */
export function annotate(ctx: TaskContext, fields: object): void {
  const context = ctx as Context;
  if (context.live) context.uplink.annotate(fields);
}

/** Writes a line to the supervisor's logger. */
export function log(sup: Supervisor, record: LogRecord): void {
  runtimeOf(sup).logs.write(record);
}

/** Whether serial debug mode is on. */
export function isSerial(ctx: TaskContext): boolean {
  return (ctx as Context).serial;
}

/**
 * A value that lives as long as the supervisor, made on first use. `dispose` runs when the supervisor stops,
 * after its tasks have ended. A context must be on the supervisor's thread: a worker gets there through a
 * hidden task that has a module and `isolation: 'inline'`.
 */
export function storage<T>(
  owner: Supervisor | TaskContext,
  key: unknown,
  create: () => T,
  dispose?: (value: T) => unknown,
): T {
  return runtimeOf(owner).storage.get(key, create, dispose);
}

/** Makes a value for `pools` that is an executor of another kind. */
export function definePool(create: PoolFactory[typeof POOL_FACTORY]): PoolFactory {
  return { [POOL_FACTORY]: create };
}

/** An attempt that runs here for another supervisor. */
export interface Adoption {
  /** Whether any of its code, or its descendants', could not be stopped and is still running. */
  readonly abandoned: boolean;
  /** Stops it. The body gets `reason` from `ctx.signal`, as it would have from its owner. */
  stop(reason: Error): void;
  /** Calls back, perhaps at once, when it has settled and all its code has stopped or been abandoned. */
  whenReleased(callback: () => void): void;
}

/** Throws unless `task` can run on a worker, as `adopt` needs. */
export function checkAdoptable(task: Task): void {
  checkPlacement(definitionOf(task), { isolation: 'thread' });
}

/**
 * Runs one attempt of a call that another supervisor owns, under that call's identity and span. The owner
 * keeps the retries, the deadline and the breaker. It is placed as usual, but always on a worker of this machine.
 */
export function adopt(
  sup: Supervisor,
  task: Task,
  input: unknown,
  { timeout, grace, priority }: Job['policy'],
  brief: Brief,
  observer: Observer,
): Adoption {
  const runtime = runtimeOf(sup);
  const definition = definitionOf(task);
  const origin = { adopted: brief, span: brief.span };
  const policy = { timeout, grace, priority, metadata: brief.metadata };
  const { isolation, pool } = runtime.router.route(definition, input, policy, origin).verdict;
  const own = definition.traits.pool;
  const onWorker = isolation === 'thread' || isolation === 'process';
  const placed = { ...policy, pool: onWorker ? pool : own ? runtime.pools.declared(own).name : 'thread' };
  const call = runtime.open(definition, input, placed, observer, origin);
  return {
    get abandoned() {
      return call.abandoned > 0;
    },
    stop: (reason) => call.stop('cancelled', reason),
    whenReleased(callback) {
      if (call.state === 'settled' && call.quiet) callback();
      else call.onReleased = callback;
    },
  };
}

/** Announces an event that `job`, or a descendant of it, gave rise to on another machine. It gets this one's time. */
export function relay(job: Job, { at: _at, ...event }: TaskEvent): void {
  (job as Call).announce(event);
}

/** Whether anyone would hear that a descendant of `job` has started, or succeeded. */
export function wantsRoutineEvents(job: Job): boolean {
  return (job as Call).wants('task.start') || (job as Call).wants('task.end');
}

function runtimeOf(owner: object): Runtime {
  const holder = ((owner as Partial<Context> | undefined)?.uplink ?? Object(owner)) as {
    [RUNTIME]?: Runtime;
  };
  const runtime = holder[RUNTIME];
  if (!runtime)
    throw misuse("Expected a supervisor made by createSupervisor(), or a task's context on its thread.");
  return runtime;
}
