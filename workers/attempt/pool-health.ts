/** What every kind of pool says of itself. */
import type { Place } from '../task/execution.js';

export interface WorkerHealth {
  readonly id: string;
  readonly pid: number | undefined;
  readonly threadId: number | undefined;
  /** `'stuck'`: told to die and still alive. */
  readonly state: 'starting' | 'idle' | 'busy' | 'stopping' | 'stuck';
  /** Whether it is a standby. */
  readonly spare: boolean;
  readonly tasks: readonly { readonly id: string; readonly name: string; readonly runningMs: number }[];
  readonly completed: number;
  /** A process's resident memory, or a thread's heap and buffers as it last reported them. */
  readonly memoryMb: number;
  /** The share of about the last 10 s for which it had work, from 0 to 1. */
  readonly utilization: number;
}

export interface PoolHealth {
  readonly name: string;
  readonly isolation: Place;
  /** The most workers for top-level calls, as set or resized. A pool on other machines has none. */
  readonly size?: number;
  /** Attempts that have not started, those that a limit holds back among them. */
  readonly queued: number;
  /** Their inputs, as `maxQueueMb` counts them. */
  readonly queuedMb: number;
  readonly workers: readonly WorkerHealth[];
  /** How many workers have crashed or been killed. */
  readonly restarts: number;
  /** What is wrong with it. Each makes the supervisor's status `'degraded'`. */
  readonly problems: readonly string[];
}
