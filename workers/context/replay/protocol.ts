/** What an attempt in a run and the host's journal say to each other. */
import type { RunBrief, Status, Wake } from '../../task/execution.js';

export type { RunBrief, Wake };

/** An outcome that is in the journal. `value` is a copy of what was stored: the error, unless the status is `'ok'`. */
export interface Kept {
  readonly status: Status;
  readonly value: unknown;
  readonly attempts: number;
  /** Of a cancel from before a retry. It stands only if the body has cancelled that child again by its turn. */
  readonly provisional?: boolean;
}

/** What a wait that has not ended waits for, and the date at which that came, if it has. */
export interface Standing {
  readonly wake: Wake;
  readonly cameAt?: number | undefined;
}

/** A wake that has come. */
export interface Arrival {
  readonly cameAt: number;
  /** Whether an ancestor has yet to end a wait that came before it. */
  readonly isAhead: boolean;
}

/** What the journal has of an attempt's children, by their paths. */
export interface Past {
  /** Those that have an outcome, in the order in which those were stored. */
  readonly ended: readonly string[];
  /** The tasks that have left to wait. */
  readonly away: readonly (readonly [path: string, Standing])[];
}

export const NO_PAST: Past = { ended: [], away: [] };

/** A wait for this can only time out, as no signal has an empty name. */
export const NO_SIGNAL = '';

/** A `path` leads from the attempt's call, through any steps, to one child. `identity.ts` makes its parts. */
export type JournalRequest = { readonly type: 'journal'; readonly value?: unknown } & (
  | /** Gives the `Past`. */
    { readonly op: 'open' }
    /** Gives what is `Kept` there. */
  | { readonly op: 'read'; readonly path: string }
  /** Stores `value`, and gives what is `Kept`. */
  | { readonly op: 'keep'; readonly path: string; readonly status: Status }
  /** Gives the `Standing` of a sleep, or of a wait for `signal`. If that came by the date `endAs`, it ends it, and gives what is `Kept`. */
  | {
      readonly op: 'wait';
      readonly path: string;
      readonly signal: string | undefined;
      readonly ms: number;
      readonly endAs: number | undefined;
    }
  /** Gives the `Arrival` of `wake`. One that is `patient` gets nothing when the host wants it to leave. */
  | { readonly op: 'until'; readonly wake: Wake; readonly patient: boolean }
);

export type Ask = (request: JournalRequest) => Promise<unknown>;
