import type { Executor } from '../../../workers/attempt/executor.js';
import type { Notes } from '../../../workers/context/host-service.js';
import type { JournalRequest, RunBrief } from '../../../workers/context/replay/protocol.js';
import type { FailureStatus, Outcome } from '../../../workers/task/execution.js';

/** A call in a run, as the journal sees it. */
export interface RecordedCall {
  readonly name: string;
  readonly task: { readonly policy: { readonly rerun?: boolean } };
  readonly policy: { readonly timeout: number; readonly deadline: number };
  readonly executor: Pick<Executor, 'isolation' | 'recordsChildren'>;
  /** Lets it go on after `holdsBack`. */
  proceed(): void;
  settle(status: FailureStatus, error: Error): void;
}

/** One call's place in a run's journal. It is all that a call knows of journals. */
export interface CallRecord {
  readonly idempotencyKey: string;
  /** The attempt that it had reached, if it has been called before. */
  readonly attempt: number;
  /** How much of its deadline had passed by then. */
  readonly spentMs: number;
  /** For the attempt that is about to start. */
  readonly brief: RunBrief;
  readonly notes: Notes;
  /** Whether its outcome is being stored. */
  readonly busy: boolean;
  /** That of the child at `path` below it. */
  child(path: string): CallRecord;
  /** Comes before its admission. Says how it ends if it is not to run: it must not run twice, or its deadline has passed. */
  begin(call: RecordedCall): [FailureStatus, Error] | undefined;
  /** Whether no attempt is to be made just now. If so, the call is told to proceed later, or is settled. */
  holdsBack(): boolean;
  request(request: JournalRequest): Promise<unknown>;
  attemptEnded(): void;
  /** Whether this failure may be the host's own doing. It then uses up no retry, as the run is to be resumed instead. */
  excuses(status: FailureStatus, error: Error): boolean;
  /** Another `attempt` is to come, for which the failures below it no longer count. Gives how much of the delay to sit out here. */
  willRetry(attempt: number, delayMs: number): number;
  /**
   * Stores its outcome, and then has `tell` give out a copy of that, or else why it could not be stored. A call that was
   * `cutShort`, by the end of its parent, has no outcome to store.
   */
  keep(outcome: Outcome, cutShort: boolean, tell: (outcome: Outcome) => void): void;
}

/** `version` counts the saves. It is 0 if there has been none. */
export interface Saved {
  readonly version: number;
  readonly state: unknown;
}

/** Where actors' states are kept, by path and key. */
export interface SavedStates {
  load(path: string, key: string): Promise<Saved>;
  /** Rejects with `ERR_SAVE_CONFLICT` unless the stored version is `version`. */
  save(path: string, key: string, version: number, state: unknown): Promise<void>;
}
