import type { Execution, Outcome } from '../../../workers/task/execution.js';

/** A call, as the stages of its admission see it. */
export interface Applicant {
  readonly name: string;
  readonly execution: Execution;
  /** How many descendants of its top-level task have not settled, itself among them. */
  readonly descendants: number;
  /** Lets it go on from the stage that parked it. Does nothing once it has settled. */
  proceed(): void;
}

/** One of the things that a call has to pass before its first attempt. A retry passes none of them again. */
export interface Stage {
  /** Whether it is about the task's running. Calls that share their work pass it once between them. */
  readonly guardsWork?: boolean;
  /**
   * `true` lets it go on, and an error refuses it. One that is `'parked'` waits, as queued, for `call.proceed()`, which
   * must come after this has returned. Its input has a snapshot by then, and its signal and deadline apply.
   */
  enter(call: Applicant): true | Error | 'parked';
  /** A call that it let in or parked has settled. That is also how a cancelled call leaves a queue. */
  settled?(call: Applicant, outcome: Outcome): void;
  /** That call's code has all stopped too, even what was abandoned. A place is given back here, or an attempt in its grace would overlap the next. */
  released?(call: Applicant): void;
}
