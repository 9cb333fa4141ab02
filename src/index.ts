// The types name WeakRef and AggregateError, which a project with an older target would otherwise lack.
/// <reference lib="es2022" preserve="true" />
import { needDescriptors } from '../supervisor/base/descriptors.js';
import { misuse } from '../supervisor/base/options.js';
import { BUNDLING_ADVICE } from '../workers/util/own-files.js';
import { thisThread } from '../workers/util/this-thread.js';
import type { Supervisor, SupervisorOptions } from './supervisor.js';

export { SupervisorError, type Activity, type ErrorCode, type Evidence } from '../supervisor/base/errors.js';
export { currentContext, type TaskContext } from '../workers/context/context.js';
export { streamed } from '../workers/context/streamed.js';
export { transfer } from '../workers/values/transfer.js';
export { defineActor, type ActorOptions } from './define-actor.js';
export { defineChild } from './define-child.js';
export { defineTask, importTask, type ImportOptions, type TaskOptions } from './define-task.js';

export type { BackoffOptions } from '../supervisor/base/backoff.js';
export type { ChildInfo } from '../supervisor/child.js';
export type { Clock } from '../supervisor/base/clock.js';
export type { Crash } from '../supervisor/crashes.js';
export type { ChildHealth } from '../supervisor/directory.js';
export type { Duration, LongDuration } from '../supervisor/base/duration.js';
export type { Restart, Strategy } from '../supervisor/strategy.js';
export type { Actor, ActorProxy } from '../workers/context/caller.js';
export type {
  CrashReason,
  Execution,
  Isolation,
  Metadata,
  Outcome,
  Status,
  TaskEvent,
} from '../workers/task/execution.js';
export type { ExecOptions, ExecResult } from '../workers/context/exec.js';
export type { Handle } from '../workers/context/handle.js';
export type { TaskLogger } from '../workers/context/log.js';
export type { Mapping, MapOptions, MapOutcome } from '../workers/context/map.js';
export type { TaskStream } from '../workers/context/stream.js';
export type { SleepOptions, StepContext, WaitOptions } from '../workers/context/waiting.js';
export type { Key } from '../workers/task/keys.js';
export type { BreakerOptions, LimitOptions, PerKeyOptions, Rate } from '../workers/task/limits.js';
export type {
  CallOptions,
  Hints,
  PolicyOptions,
  RetryOptions,
  TaskPolicyOptions,
} from '../workers/task/policy.js';
export type { PoolHealth, WorkerHealth } from '../workers/attempt/pool-health.js';
export type { Inspection } from '../workers/pool/inspection.js';
export type { PoolOptions } from '../workers/pool/options.js';
export type { Task } from '../workers/task/definition.js';
export type { ChildSpec, KeyedOptions } from './define-child.js';
export type {
  Journal,
  RunCounts,
  RunFilter,
  RunHandle,
  RunInfo,
  RunOptions,
  Runs,
  RunStatus,
} from './runs.js';
export type { ActorContext } from './runtime/actors/context.js';
export type { ServiceContext } from './runtime/children/service.js';
export type { ClassifyFunction, ClassifyOptions, Verdict } from '../workers/task/classify.js';
export type { CpuProfile } from './runtime/inspect.js';
export type { FailureGroup } from './runtime/observe/failure-groups.js';
export type { Health, KeyedActorHealth, LimitHealth, RunningTask } from './runtime/observe/health.js';
export type { BroadcastOptions, PoolControl } from './runtime/pool-control.js';
export type { PoolFactory } from './runtime/pools.js';
export type { Logger } from './runtime/observe/logs.js';
export type { SupervisorEvent } from './runtime/observe/events.js';
export type { Supervisor, SupervisorOptions } from './supervisor.js';

/** Starts a supervisor. It resolves once the `min` workers and all the `children` have started. */
export async function createSupervisor(options?: SupervisorOptions): Promise<Supervisor> {
  if (thisThread.isWorker) {
    throw misuse(
      'createSupervisor() was called in a worker. Workers import the modules of their tasks, so define tasks in a ' +
        'module that starts nothing, and create the supervisor in another. Inside a task, use ctx.run(). ' +
        `If the service is bundled, workers need files of their own. ${BUNDLING_ADVICE}`,
    );
  }
  needDescriptors();
  // Workers import this module too, for `defineTask`, and have no use for the runtime.
  const { startSupervisor } = await import('./runtime/start.js');
  return startSupervisor(options);
}
