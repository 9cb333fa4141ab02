import type { ChildInfo } from '../supervisor/child.js';
import type { Clock } from '../supervisor/base/clock.js';
import type { Duration } from '../supervisor/base/duration.js';
import type { CallArguments, Caller } from '../workers/context/caller.js';
import type { PolicyOptions } from '../workers/task/policy.js';
import type { Inspection } from '../workers/pool/inspection.js';
import type { PoolOptions } from '../workers/pool/options.js';
import type { Task } from '../workers/task/definition.js';
import type { ErrorClass } from '../workers/values/error-classes.js';
import type { ChildSpec, TreeOptions } from './define-child.js';
import type { ClassifyFunction, ClassifyOptions, Verdict } from '../workers/task/classify.js';
import type { Journal, Runs } from './runs.js';
import type { CpuProfile } from './runtime/inspect.js';
import type { Health } from './runtime/observe/health.js';
import type { Logger } from './runtime/observe/logs.js';
import type { PoolControl } from './runtime/pool-control.js';
import type { PoolFactory } from './runtime/pools.js';
import type { SupervisorEvent } from './runtime/observe/events.js';

export interface SupervisorOptions extends TreeOptions {
  /** For logs, health and metrics. Default `'overtree'`. */
  name?: string;
  /** `thread` and `process` always exist. Any other key names a pool, and needs `isolation`. */
  pools?: Record<string, PoolOptions | PoolFactory>;
  /** The policy of tasks and calls that set none. Its `retry` covers top-level calls only. */
  defaults?: PolicyOptions;
  /** Classes whose errors keep their prototype on this thread, whichever task or actor threw them. */
  errors?: readonly ErrorClass[];
  classify?: ClassifyOptions | ClassifyFunction;
  limits?: {
    /** How deep children may nest. Default 8. */
    maxDepth?: number;
    /** Live descendants per top-level task. Default 100,000. */
    maxDescendants?: number;
  };
  /** Any pino-shaped logger, or `false` for none. The default writes warnings and errors to standard error. */
  logger?: Logger | false;
  /** Runs every task on this thread, for debuggers and mocks. Default: whether `OVERTREE_DEBUG` is `serial`. */
  serial?: boolean;
  /** Where runs and actors' states are stored, from `overtree/journal`. With one, the process lives until `stop()`. */
  journal?: Journal;
  /** The time by which the tree counts restarts, backs off and waits out `shutdown`. For tests. */
  clock?: Clock;
}

/** Its members may be destructured. */
export interface Supervisor extends Caller, AsyncDisposable {
  readonly name: string;
  /** Resolves when it has stopped. Rejects with `ERR_RESTART_LIMIT` if the root gave up: unhandled, that ends the process. */
  readonly done: Promise<void>;
  /** Calls that outlive this process. They need a `journal`. */
  readonly runs: Runs;
  /** Where a call would run, and why. Nothing is run. */
  readonly explain: <Input>(task: Task<Input>, ...call: CallArguments<NoInfer<Input>>) => Verdict;
  /** Returns a function that unsubscribes. A listener that throws harms nothing. */
  readonly on: <Type extends SupervisorEvent['type'] | '*'>(
    type: Type,
    listener: (event: Type extends '*' ? SupervisorEvent : SupervisorEvent & { type: Type }) => unknown,
  ) => () => void;
  /** The pool of that name, to resize, reload or broadcast to. */
  readonly pool: (name: string) => PoolControl;
  /** A snapshot. It never waits for a worker. */
  readonly health: () => Health;
  /** Where a live worker is, by its id in `health()`. It answers even while it spins, and goes on unharmed. */
  readonly inspect: (workerId: string) => Promise<Inspection>;
  /** Samples a live worker for `duration`: by default `'5s'`, and at most `'60s'`. */
  readonly profile: (workerId: string, options?: { duration?: Duration }) => Promise<CpuProfile>;
  /**
   * Stops the `intake` children, refuses new calls, drains, then stops the other children and the pools.
   * At `timeout` (default `'25s'`) what is left is cancelled and killed.
   */
  readonly stop: (options?: { timeout?: Duration }) => Promise<void>;

  readonly startChild: (spec: ChildSpec, options?: { under?: string }) => Promise<ChildInfo>;
  readonly terminateChild: (path: string) => Promise<void>;
  readonly restartChild: (path: string) => Promise<ChildInfo>;
  readonly deleteChild: (path: string) => Promise<void>;
  /** The children of the supervisor at `path`, the root by default, in start order. */
  readonly whichChildren: (path?: string) => ChildInfo[];
}
