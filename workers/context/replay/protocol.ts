/** What an attempt in a run and the host's journal say to each other. */
import type { RunBrief, Status, Wake } from '../../task/execution.js';

export type { RunBrief, Wake };

/** An outcome that is in the journal. `value` is a copy of what was stored: the error, unless the status is `'ok'`. */
export interface Kept {
  readonly status: Status;
  readonly value: unknown;
  readonly attempts: number;
}

/** A `path` leads from the attempt's call, through any steps, to one child. `identity.ts` makes its parts. */
export type JournalRequest = { readonly type: 'journal'; readonly value?: unknown } & (
  | /** Gives the paths that have an outcome, in the order in which those were stored. */
    { readonly op: 'open' }
    /** Gives what is `Kept` there. */
  | { readonly op: 'read'; readonly path: string }
  /** Stores `value`, and gives what is `Kept`. */
  | { readonly op: 'keep'; readonly path: string; readonly status: Status }
  /** Ends a sleep, or a wait for `signal`, if it can, and gives what is `Kept`. Otherwise gives its `Wake`. */
  | { readonly op: 'wait'; readonly path: string; readonly signal: string | undefined; readonly ms: number }
  /** Gives true when `wake` has come, and takes nothing. One that is `patient` gets false when the host wants it to leave. */
  | { readonly op: 'until'; readonly wake: Wake; readonly patient: boolean }
);

export type Ask = (request: JournalRequest) => Promise<unknown>;
