/** What both ends of a worker's link agree on. The frames are in `to-worker.ts` and `to-host.ts`. */
import type { ChildRules } from '../task/classify.js';
import type { Execution, Metadata } from '../task/execution.js';
import type { ChannelEnd } from './channel.js';
import type { Likeness } from './likeness.js';

export const enum LoadResult {
  Ok,
  Failed,
  /** The import itself failed. Node remembers that, so only a new worker can try again. */
  Spoiled,
}

export interface GuestSettings {
  /** A top-level execution's id is this followed by the call's number. */
  readonly idPrefix: string;
  readonly concurrency: number;
  readonly serial: boolean;
  readonly hasJournal: boolean;
  readonly startTimeout: number;
  readonly maxResultMb: number;
  /** For other values that the host may have to open: children's inputs, and messages to tasks and actors. */
  readonly maxValueMb: number;
  readonly maxDescendants: number;
  /** For the programs that its tasks start. */
  readonly mark: string;
  readonly childRules: ChildRules | undefined;
  readonly serialized: readonly string[];
  readonly likeness: Likeness;
  readonly workerData?: unknown;
}

export interface Stray {
  readonly error: Error;
  readonly execution?: Execution;
  readonly metadata?: Metadata;
}

/** What a thread gets from its one piscina task. */
export interface Handover {
  readonly channel: ChannelEnd;
  readonly gate: SharedArrayBuffer;
}

/** A process worker's file descriptors. */
export const enum Pipe {
  Down = 3,
  /** Written with blocking calls, so that a frame is with the kernel before the next line of code runs. */
  Up,
  /**
   * Lines: `recall N`, `abort N`, `hold N`, `inspect REQUEST` and `disconnect`. The inspector's replies come back on it,
   * as they may be long, and the watchdog must not wait for the host to read them.
   */
  ToWatchdog,
  /**
   * Lines: the first ticket recalled, `seen SIGHTING` as memory runs short, or `memory` before a kill. It is a pipe of its
   * own, because a write to a dead worker would close the other with that line unread.
   */
  FromWatchdog,
}
