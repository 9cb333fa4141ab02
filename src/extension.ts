/** What the subpaths may use beyond the public API. It is not exported from the package. */
import { sleep } from '../supervisor/base/clock.js';
import { textOf } from '../supervisor/base/errors.js';
import { misuse } from '../supervisor/base/options.js';
import type { Brief, Job } from '../workers/attempt/job.js';
import { methodProxy } from '../workers/context/caller.js';
import type { Context, TaskContext } from '../workers/context/context.js';
import type { Observer } from '../workers/context/dispatch.js';
import {
  definedServices,
  type ServiceCaller,
  type ServiceHandlers,
} from '../workers/context/host-service.js';
import { execFor, type Exec } from '../workers/context/exec.js';
import type { LogRecord } from '../workers/context/log.js';
import { checkPlacement } from '../workers/task/policy.js';
import { definitionOf, type Task, type Traits } from '../workers/task/definition.js';
import { makeTask, type defineTask } from './define-task.js';
import { JOURNAL, MORE_LIMITS, POOL_FACTORY, RUNTIME } from './runtime/keys.js';
import type { FailureDetails, FailureGroup } from './runtime/observe/failure-groups.js';
import { BOUNDS, type Histogram } from './runtime/observe/times.js';
import type { Health, LimitHealth } from './runtime/observe/health.js';
import type { PoolFactory } from './runtime/pools.js';
import type { Runtime } from './runtime/runtime.js';
import type { Supervisor } from './supervisor.js';

// What a pool of another kind needs: the attempt lifecycle, its errors, and values as bytes.
export type { Attempt, Placement } from '../workers/attempt/attempt.js';
export type { Control, Observer } from '../workers/context/dispatch.js';
export type { LogRecord } from '../workers/context/log.js';
export type { ManagedPool, PoolHost } from '../workers/attempt/executor.js';
export type { Brief, Histogram, Job, ServiceCaller, Traits };
export { afterCrossing, beforeCrossing } from '../workers/context/log-crossing.js';
export { TASK_POLICY_RULES } from '../workers/task/policy.js';
export { importModule } from '../workers/task/loader.js';
export { Program, type Dialogue } from '../workers/programs/program.js';
export { manifestsAbove } from '../workers/util/manifests.js';
export { ownFile } from '../workers/util/own-files.js';
export { usableCpus } from '../workers/pool/cpus.js';
export { isTooLate } from '../workers/pool/shedding.js';
export { RunTimes } from '../workers/pool/worker/measures/run-times.js';
export { Ending } from '../workers/attempt/runner.js';
export { isTracing, otel, ownTracer, spanContexts, type SpanRef } from '../workers/util/spans.js';
export { aboutText } from '../workers/task/about.js';
export { ENDED_FIRST, whereaboutsIn } from '../workers/task/whereabouts.js';
export { ancestorIds, type FailureStatus, type Seat } from '../workers/task/execution.js';
export { queueTooLarge } from '../workers/task/errors.js';
export { defaultQueueMb, QueuedBytes } from '../workers/attempt/queued-bytes.js';
export { layoutOf, makeBlank, setErrorField, type Base } from '../workers/values/error-layout.js';
export { isDense } from '../workers/values/kinds.js';
export { BY_STORE, pack, packAs, packToStore, unpack, unpackCopy, unseal } from '../workers/values/values.js';

// What a journal is made of.
export type { Notes } from '../workers/context/host-service.js';
export type {
  JournalRequest,
  Kept,
  Past,
  RunBrief,
  Standing,
  Arrival,
  Wake,
} from '../workers/context/replay/protocol.js';
export type { CallRecord, RecordedCall, Saved, SavedStates } from './runtime/call/record.js';
export type { JournalFactory, JournalHealth, JournalHost, JournalSession } from './runtime/journal.js';
export type { Definition } from '../workers/task/definition.js';
export { EventLog } from '../workers/context/event-log.js';
export { aboutPath, digestOf, type ChildKind } from '../workers/context/replay/identity.js';
export { cancelled, leftToWait, noSignal, timedOut, wakeOf } from '../workers/task/errors.js';
export { megabytes } from '../workers/values/errors.js';
export { restoreClasses } from '../workers/values/error-classes.js';
export { CALL_RULES, parseCallOptions } from '../workers/task/policy.js';
export { definitionOf, JOURNAL };

// What a limit on something other than a task is made of.
export type { LimitHealth };
export { taskLimit, type Limit } from '../workers/task/limits.js';
export { PriorityQueue, type Ranked } from '../workers/util/priority-queue.js';
export { Expiries } from './runtime/admission/limiter/expiries.js';
export { Quota } from './runtime/admission/limiter/quota.js';

/** `defineTask`, for tasks that pace themselves, bring their own pool, name their own span or prepare their input. */
export function defineTaskWith(traits: Traits, prepare?: (input: unknown) => unknown): typeof defineTask {
  return (options) => makeTask(options, traits, prepare);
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

/** Whether the children of this attempt are recorded. */
export function isInRun(ctx: TaskContext): boolean {
  return (ctx as Context).replay !== undefined;
}

/** Like `ctx.step`, but it is known again by its `input` too, and outside a run it only calls `work`. */
export function recorded<Value>(
  ctx: TaskContext,
  name: string,
  input: unknown,
  work: () => Promise<Value>,
): Promise<Value> {
  return (ctx as Context).replay?.step('step', name, input, work) ?? work();
}

/** `ctx.sleep`, also under a supervisor of a release that has none. */
export function pause(ctx: TaskContext, ms: number, signal?: AbortSignal): Promise<void> {
  return isInRun(ctx) ? ctx.sleep(ms, { signal }) : sleep(ms, signal ?? ctx.signal);
}

/** `ctx.exec`, for a task that does nothing else. In a run its own outcome is recorded, so the program's need not be too. */
export function unrecordedExec(ctx: TaskContext): Exec {
  return isInRun(ctx) ? execFor(ctx as Context) : ctx.exec;
}

/** Tells the calls of all runs to stop, and leaves the runs to be resumed. A `stop()` that follows need not drain them. */
export function leaveRuns(sup: Supervisor): void {
  runtimeOf(sup).journal?.letGo();
}

/** Writes a line to the supervisor's logger. */
export function log(sup: Supervisor, record: LogRecord): void {
  runtimeOf(sup).logs.write(record);
}

/** `sup.health().state`, without the cost of a snapshot. */
export function stateOf(sup: Supervisor): Health['state'] {
  // A supervisor of an earlier release has no cheaper way to tell.
  return (runtimeOf(sup) as Partial<Runtime>).lifecycle?.state ?? sup.health().state;
}

/** `sup.health().failureGroups`, with the stack and the `describe` data of each group's latest failure. */
export function failureDetails(sup: Supervisor): (FailureGroup & FailureDetails)[] {
  return isRecent(sup) ? runtimeOf(sup).calls.stats.failures.groups.listWithDetails() : [];
}

/** Each task's wait and run times since the start. `bounds` are in milliseconds. */
export function histogramsOf(
  sup: Supervisor,
): { bounds: readonly number[]; byName: Map<string, { wait: Histogram; run: Histogram }> } | undefined {
  if (!isRecent(sup)) return undefined;
  const tallies = [...runtimeOf(sup).calls.stats.tallies];
  const entries = tallies.map(
    ([name, { waitMs, runMs }]) => [name, { wait: waitMs.histogram(), run: runMs.histogram() }] as const,
  );
  return { bounds: BOUNDS, byName: new Map(entries) };
}

/** A supervisor of an earlier release keeps neither of those, and asks no worker where it is. */
function isRecent(sup: Supervisor): boolean {
  return 'inspect' in sup;
}

/** Whether serial debug mode is on. */
export function isSerial(ctx: TaskContext): boolean {
  return (ctx as Context).serial;
}

/** A service's handlers, as its callers see them. */
type ServiceClient<Handlers extends ServiceHandlers> = {
  readonly [Method in keyof Handlers & string]: (
    input: Parameters<Handlers[Method]>[0],
  ) => Promise<Awaited<ReturnType<Handlers[Method]>>>;
};

/**
 * Defines code that runs on the supervisor's thread, and that a task can call from anywhere. It is no task: it has no
 * events or statistics of its own. A handler's `caller.signal` aborts when the calling attempt ends, a kill included.
 * A retry, and `stop()`, then wait for the handler, for up to `grace` (200 ms by default).
 *
 *     const counter = hostService({ name: 'counter', module: import.meta.url }, () => ({ add(n: number, caller) {} }));
 *     await counter(ctx).add(1);
 */
export function hostService<Handlers extends ServiceHandlers>(
  { name, module, grace = 200 }: { name: string; module: string; grace?: number },
  create: () => Handlers,
): (ctx: TaskContext) => ServiceClient<Handlers> {
  const service = { name, module };
  definedServices.set(name, { create, grace });
  return (ctx) => {
    // A context comes from the supervisor's copy of the package.
    if (!('ask' in ctx))
      throw misuse(`Task "${ctx.execution.name}" needs a newer release of overtree than its supervisor's.`);
    return methodProxy((method, [value]) => (ctx as Context).ask({ type: 'host', service, method, value }));
  };
}

/** A value that lives as long as the supervisor, made on first use. `dispose` runs when that stops, after its tasks have ended. */
export function storage<T>(
  owner: Supervisor | ServiceCaller,
  key: unknown,
  create: () => T,
  dispose?: (value: T) => unknown,
): T {
  return runtimeOf(owner).storage.get(key, create, dispose);
}

/** Has `health().limits` list what `health` gives, from now on. */
export function reportLimits(owner: ServiceCaller, health: () => LimitHealth[]): void {
  storage(owner, MORE_LIMITS, () => new Set<typeof health>()).add(health);
}

/** Makes a value for `pools` that is an executor of another kind. */
export function definePool(create: PoolFactory[typeof POOL_FACTORY]): PoolFactory {
  return { [POOL_FACTORY]: create };
}

/** An attempt that runs here for another supervisor. */
export interface Adoption {
  /** Whether any of its code, or its descendants', could not be stopped and is still running. */
  readonly abandoned: boolean;
  /** Stops it. The body gets `reason` from `ctx.signal`, as it would have from its owner. A timeout comes to say where it was. */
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
  { timeout, grace, priority }: Pick<Job['policy'], 'timeout' | 'grace' | 'priority'>,
  brief: Brief,
  observer: Observer,
): Adoption {
  const runtime = runtimeOf(sup);
  const definition = definitionOf(task);
  const origin = { kind: 'adopted', brief } as const;
  const policy = { timeout, grace, priority, metadata: brief.metadata };
  const { isolation, pool } = runtime.calls.route(definition, input, policy, origin).verdict;
  const own = definition.traits.pool;
  const onWorker = isolation === 'thread' || isolation === 'process';
  const placed = { ...policy, pool: onWorker ? pool : own ? runtime.pools.declared(own).name : 'thread' };
  const call = runtime.calls.open(definition, input, placed, observer, origin);
  return {
    get abandoned() {
      return call.abandoned > 0;
    },
    stop: (reason) =>
      isRecent(sup) && isTimeout(reason) ? call.timeOut(reason) : call.stop('cancelled', reason),
    whenReleased: (callback) => call.whenReleased(callback),
  };
}

function isTimeout(error: Error): boolean {
  return textOf(error, 'code') === 'ERR_TASK_TIMEOUT';
}

/** A service's caller has only `storage` and `logs`. */
function runtimeOf(owner: object): Runtime {
  const runtime = (Object(owner) as { [RUNTIME]?: Runtime })[RUNTIME];
  if (!runtime) throw misuse('Expected a supervisor made by createSupervisor().');
  return runtime;
}
