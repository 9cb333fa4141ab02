/** The public face of a journal's runs. */
import type { Task } from '../workers/task/definition.js';
import type { Outcome, TaskEvent } from '../workers/task/execution.js';
import type { CallOptions, Hints, RetryOn, RetryOptions } from '../workers/task/policy.js';

/** What `sqliteJournal()` and `postgresJournal()` give. Nothing is opened until a supervisor starts with it. */
export interface Journal {
  readonly kind: 'sqlite' | 'postgres';
}

/** A run is `'queued'` until a host has room for it, and `'waiting'` while it only sleeps or waits for a signal. */
export type RunStatus = 'queued' | 'running' | 'waiting' | 'ok' | 'failed' | 'cancelled';

export type RunCounts = Readonly<Record<RunStatus, number>>;

/** The call options that are plain data. They are stored with the run. */
export interface RunOptions extends Omit<
  CallOptions,
  'signal' | 'hints' | 'retry' | 'highWaterMark' | 'stallTimeout'
> {
  /** The same id gives the same run. At most 256 characters. Default: a random one. */
  runId?: string;
  hints?: Hints;
  retry?: Omit<RetryOptions, 'on'> & { on?: readonly RetryOn[] };
}

/** A run, on whichever host it is. Ignoring it causes no unhandled rejection. Its members may be destructured. */
export interface RunHandle<Value = unknown> {
  /** Its `runId`. */
  readonly id: string;
  /** As this host last saw it. */
  readonly status: RunStatus;
  /** The value, or a rejection. If the supervisor stops first it rejects with `ERR_STOPPED`, and the run is left as it is. */
  readonly result: Promise<Value>;
  /** Never rejects. */
  readonly outcome: Promise<Outcome<Value>>;
  readonly cancel: (reason?: unknown) => Promise<void>;
  readonly signal: (name: string, value?: unknown) => Promise<void>;
  /** The events of the run's calls on this host, from when this is first called. Ends when the run has. */
  readonly events: () => AsyncIterableIterator<TaskEvent>;
}

/** A run, without its input or its result. Times are as `Date.now()` gives them. */
export interface RunInfo {
  readonly runId: string;
  /** The name of its task. */
  readonly task: string;
  readonly status: RunStatus;
  readonly startedAt: number;
  readonly endedAt?: number;
  /** While it is waiting: when its next sleep or timeout ends, if it has one. */
  readonly wakeAt?: number;
  /** While it is waiting: the signals that would wake it. */
  readonly waitingFor?: readonly string[];
  /** The message of the error that it ended with. */
  readonly error?: string;
}

export interface RunFilter {
  status?: RunStatus | readonly RunStatus[];
  /** The name of a task. */
  task?: string;
  /** Default 1,000. */
  limit?: number;
  /** The last run of the page before. */
  after?: Pick<RunInfo, 'runId' | 'startedAt'>;
}

/** Whatever changes a run resolves once that is stored. Its members may be destructured. */
export interface Runs {
  /** Starts a run of one of the journal's `tasks`, or gives the run that has this `runId`. */
  readonly start: <Input, Output>(
    task: Task<Input, Output>,
    ...call: undefined extends NoInfer<Input>
      ? [input?: NoInfer<Input>, options?: RunOptions]
      : [input: NoInfer<Input>, options?: RunOptions]
  ) => Promise<RunHandle<Output>>;
  /** Undefined if there is no such run. */
  readonly get: <Value = unknown>(runId: string) => Promise<RunHandle<Value> | undefined>;
  /** Newest first. */
  readonly list: (filter?: RunFilter) => Promise<RunInfo[]>;
  /** Gives `value` to one `ctx.waitFor(name)` in the run. It is kept until it is awaited. */
  readonly signal: (runId: string, name: string, value?: unknown) => Promise<void>;
  /** Does nothing to a run that has ended. */
  readonly cancel: (runId: string, reason?: unknown) => Promise<void>;
  /** Has a run that has failed, or was cancelled, go on from its recorded successes. */
  readonly retry: <Value = unknown>(runId: string) => Promise<RunHandle<Value>>;
  /** Removes a run that has ended, which frees its id. Says whether there was one. */
  readonly delete: (runId: string) => Promise<boolean>;
}
