import type { Executor } from './attempt.js';
import type { StrayEvent, WorkerEvent } from '../task/execution.js';
import type { LogRecord } from '../context/log.js';
import type { PoolHealth } from '../pool/health.js';

/** What a pool gets from its supervisor. */
export interface PoolHost {
  /** A top-level execution's id is this followed by the call's number. */
  readonly idPrefix: string;
  readonly serial: boolean;
  emit(event: WorkerEvent | StrayEvent): void;
  log(record: LogRecord): void;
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
