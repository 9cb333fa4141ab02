/** What the subpaths may use beyond the public API. It is not exported from the package. */
import { misuse } from '../supervisor/options.js';
import type { Context, TaskContext } from '../workers/context.js';
import type { Control, Observer } from '../workers/dispatch.js';
import type { LogRecord } from '../workers/log.js';
import { parseCallOptions, type CallOptions } from '../workers/policy.js';
import { definitionOf, type Task, type Traits } from '../workers/task.js';
import type { Brief } from '../workers/wire/protocol.js';
import { makeTask, type defineTask } from './define-task.js';
import { POOL_FACTORY, RUNTIME } from './runtime/keys.js';
import type { PoolFactory } from './runtime/pools.js';
import type { Runtime } from './runtime/runtime.js';
import type { Supervisor } from './supervisor.js';

// What a pool of another kind needs: the attempt lifecycle, its errors, and values as bytes.
export type { Attempt, Executor, Job, Placement } from '../workers/attempt.js';
export type { Control, Observer } from '../workers/dispatch.js';
export type { LogRecord } from '../workers/log.js';
export type { ManagedPool, PoolHost } from '../workers/pool/host.js';
export type { Brief } from '../workers/wire/protocol.js';
export type { PoolFactory, Traits };
export { importModule } from '../workers/loader.js';
export { Ending } from '../workers/runner.js';
export { isTracing, otel, type SpanRef } from '../workers/spans.js';
export { BY_BYTES, LENIENTLY, pack, packAs, unpack, type Packed } from '../workers/wire/values.js';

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

/**
 * Runs one attempt of a call that another supervisor owns, under that call's identity and span. The owner
 * keeps the retries, the deadline and the breaker. The task's own `pool` is ignored if there is none such here.
 */
export function adopt(
  sup: Supervisor,
  task: Task,
  input: unknown,
  options: CallOptions,
  brief: Brief,
  observer: Observer,
): Control {
  const policy = { ...parseCallOptions(options), metadata: brief.metadata };
  return runtimeOf(sup).open(definitionOf(task), input, policy, observer, {
    adopted: brief,
    span: brief.span,
  });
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
