/** The vocabulary of a call: who it is, how it ended, and what it reported on the way. */

import type { Evidence } from '../../supervisor/base/errors.js';

export type Isolation = 'inline' | 'thread' | 'process';

/** Where a task ran. `'remote'` is a pool on other machines. */
export type Place = Isolation | 'remote';

/** A worker and its pool, by the ids that `health()` uses. The worker of a remote pool is a node. */
export interface Seat {
  readonly worker: string;
  readonly pool: string;
}

/** Plain data, such as a request id, that descendants inherit and logs carry. */
export type Metadata = Readonly<Record<string, unknown>>;

export const NO_METADATA: Metadata = Object.freeze({});

/** One call's position in its task tree. */
export interface Execution {
  readonly id: string;
  readonly name: string;
  /** Undefined for a top-level task. */
  readonly parentId: string | undefined;
  /** Task names from the root down to this one. */
  readonly chain: readonly string[];
  /** 0 for a top-level task. */
  readonly depth: number;
}

/** What an attempt knows of itself. */
export interface Identity {
  readonly execution: Execution;
  /** Starts at 1. */
  readonly attempt: number;
  readonly metadata: Metadata;
  /** Set in a run. */
  readonly idempotencyKey?: string | undefined;
  /** Set if its children are recorded. */
  readonly runBrief?: RunBrief | undefined;
}

/** What an attempt in a run is told as it starts. */
export interface RunBrief {
  /** Whether it has to hear from the journal before its body begins. */
  readonly mustOpen: boolean;
  /** It stays through a wait that ends within this time, and leaves for a longer one. */
  readonly patienceMs: number;
}

/** When a wait in a run may be over: at the date `at`, or when the run has one of these signals unread. */
export interface Wake {
  readonly at: number;
  readonly signals: readonly string[];
}

export function topLevelExecution(id: string, name: string): Execution {
  return { id, name, parentId: undefined, chain: [name], depth: 0 };
}

/** The parent names its children, wherever it runs, so that a handle has its id at once. */
export function childId(parentId: string, attempt: number, index: number): string {
  return attempt > 1 ? `${parentId}.${attempt}-${index}` : `${parentId}.${index}`;
}

/** The ids of the calls above `execution`, nearest first. A child's id is its parent's and one more piece. */
export function ancestorIds({ id, depth }: Execution): string[] {
  return Array.from({ length: depth }, () => (id = id.slice(0, id.lastIndexOf('.'))));
}

export type FailureStatus = 'error' | 'timeout' | 'cancelled' | 'crashed' | 'rejected';
export type Status = 'ok' | FailureStatus;

/** How a call ended. */
export type Outcome<Value = unknown> = {
  readonly id: string;
  /** How many attempts started. */
  readonly attempts: number;
  /** From submission, so queueing and retries count. */
  readonly durationMs: number;
  readonly isolation: Place;
  /** Where its last attempt ran, by the ids that `health()` uses. In-process it has neither, and if it never ran no worker. */
  readonly worker?: string;
  readonly pool?: string;
  /** Set if it comes from a run's journal, and the task was not called. It then has no duration, and no place of its own. */
  readonly replayed?: true;
} & (
  | { readonly status: 'ok'; readonly value: Value; readonly error?: undefined }
  | {
      readonly status: Exclude<FailureStatus, 'crashed'>;
      readonly value?: undefined;
      readonly error: Error & Evidence & { readonly code?: string };
    }
  | {
      readonly status: 'crashed';
      readonly value?: undefined;
      /** `ERR_WORKER_CRASH`; or `ERR_WORKER_START`, which has a `cause` and none of these details. */
      readonly error: Error &
        Evidence & {
          readonly code?: string;
          readonly reason?: CrashReason;
          readonly exitCode?: number;
          readonly signal?: string;
        };
    }
);

/** The outcome of a call that has returned. Its fields are spelt out, which is quicker than a spread. */
export function success(
  id: string,
  value: unknown,
  attempts: number,
  durationMs: number,
  isolation: Place,
  seat: Partial<Seat> | undefined,
): Outcome {
  if (!seat) return { id, status: 'ok', value, attempts, durationMs, isolation };
  return { id, status: 'ok', value, attempts, durationMs, isolation, worker: seat.worker, pool: seat.pool };
}

/** `execution` is the task that the event is about, which on a handle may be a descendant. */
export type TaskEvent = {
  readonly at: number;
  readonly execution: Execution;
  readonly metadata: Metadata;
} & (
  | { readonly type: 'task.start'; readonly attempt: number; readonly isolation: Place }
  /** `worker` and `pool` are those of the attempt that failed. */
  | {
      readonly type: 'task.retry';
      readonly attempt: number;
      readonly error: Error;
      readonly delayMs: number;
      readonly worker?: string;
      readonly pool?: string;
    }
  | ({ readonly type: 'task.slow'; readonly attempt: number; readonly runningMs: number } & Evidence)
  | { readonly type: 'task.end'; readonly outcome: Outcome }
  | { readonly type: 'task.event'; readonly name: string; readonly data: unknown }
  | { readonly type: 'task.blocking'; readonly blockedMs: number; readonly moved: boolean }
);

/** Code that no running task owns threw. `execution` is the finished task that left it, if that is known. */
export interface StrayEvent {
  readonly type: 'task.stray';
  readonly at: number;
  readonly error: Error;
  readonly execution: Execution | undefined;
  readonly metadata: Metadata;
}

export type CrashReason = 'exit' | 'signal' | 'memory' | 'uncaught' | 'bystander';

export type WorkerEvent = {
  readonly at: number;
  readonly pool: string;
  readonly worker: {
    readonly id: string;
    readonly pid: number | undefined;
    readonly threadId: number | undefined;
  };
} & (
  | { readonly type: 'worker.start' }
  | {
      readonly type: 'worker.exit';
      /** `'retired'` and `'killed'` are the supervisor's own doing. */
      readonly reason: 'retired' | 'killed' | 'start_failed' | Exclude<CrashReason, 'bystander'>;
      readonly exitCode?: number;
      readonly signal?: string;
      readonly error?: Error;
      /** The task that it died in, or was killed for. */
      readonly execution?: Execution;
      /** Why it was killed, if that was for a task that would not stop. */
      readonly detail?: string;
    }
);
