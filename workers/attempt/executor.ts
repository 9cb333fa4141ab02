import type { LogRecord } from '../context/log.js';
import type { ChildRules } from '../task/classify.js';
import type { Definition } from '../task/definition.js';
import type { Place, StrayEvent, WorkerEvent } from '../task/execution.js';
import type { Crossing } from '../values/values.js';
import type { Attempt } from './attempt.js';
import type { Job } from './job.js';
import type { PoolHealth } from './pool-health.js';
import type { QueuedBytes } from './queued-bytes.js';

/** Somewhere that attempts can run. */
export interface Executor {
  /** Of a pool. */
  readonly name?: string;
  readonly isolation: Place;
  /** How values get there; undefined if they are shared. */
  readonly crossing: Crossing | undefined;
  /** False if a body there is outside any run that its call is in, and never speaks to the journal. */
  readonly recordsChildren?: boolean;
  /** The heap that a result from there may take. */
  readonly maxResultMb?: number;
  /** Where inputs count while they wait for it. */
  readonly queuedBytes?: QueuedBytes;
  /** How long such a call usually runs, if its deadline is sure to leave it less. Asked before its input is copied. */
  foresee?(job: Job): number | undefined;
  /** Why there is no room for `attempt` to wait, if there is none. One that is `heldBack` has no use for a free worker. */
  refusal?(attempt: Attempt, heldBack?: boolean): Error | undefined;
  /** A limit holds back one more, or one fewer, of the attempts that are meant for it. They count as waiting here. */
  holdBack?(change: 1 | -1): void;
  /** Places the attempt, and reports to it from then on. May fail it at once. */
  submit(attempt: Attempt): void;
  /** The level of the attempt's job has changed since it was submitted. */
  relocate?(attempt: Attempt): void;
  /** How many calls of `task` would keep it busy, and not overfill it with inputs of this many `bytes`. */
  width(task: Definition, bytes: number): number;
  /** Throws if `handle.send()` cannot reach it. */
  checkSend?(task: string): void;
}

/** An executor that a supervisor starts, watches and closes. */
export interface ManagedPool extends Executor {
  readonly name: string;
  /** Awaited by `createSupervisor`. */
  start(): Promise<void>;
  health(): PoolHealth;
  /** Called once its attempts have ended, and perhaps again with `force`, which must not wait for anything slow. */
  close(force: boolean): Promise<void>;
}

/** What a pool gets from its supervisor. */
export interface PoolHost {
  /** A top-level execution's id is this followed by the call's number. */
  readonly idPrefix: string;
  readonly serial: boolean;
  readonly hasJournal: boolean;
  readonly maxDescendants: number;
  /** Undefined if classifying a child takes something that only the host has. */
  readonly childRules: ChildRules | undefined;
  /** The fields of a log line for which the logger has a serializer. */
  readonly serialized: readonly string[];
  emit(event: WorkerEvent | StrayEvent): void;
  log(record: LogRecord): void;
}
