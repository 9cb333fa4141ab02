/**
 * The tables of a journal, in both databases. They are a stored format: every later release opens every version, and a
 * release refuses a version that is newer than its own. Times are milliseconds, as `Date.now()` gives them.
 */
import type { RunStatus, Status } from '../../index.js';

export const FORMAT = 1;

export const RUN_STATUSES = [
  'queued',
  'running',
  'waiting',
  'ok',
  'failed',
  'cancelled',
] as const satisfies RunStatus[];

export function hasEnded(status: RunStatus): boolean {
  return status === 'ok' || status === 'failed' || status === 'cancelled';
}

/** What an entry says of the child at its path. A run's entries are only ever added to. `run/history.ts` reads them. */
export type EntryKind =
  /** Its outcome, in `value`. `detail` is its attempts, or for a wait the number of the signal that it has taken. */
  | Status
  /** A task with `rerun: false` is about to run. */
  | 'began'
  /** A wait has begun. `detail` is when it ends, if ever. */
  | 'waiting'
  /** A task has left to wait, for the `Wake` in `value`. If it has a deadline, `detail` is when it was first called. */
  | 'left'
  /** The attempt `detail` is to come, and the failures below it no longer count. */
  | 'retried'
  /** The run is retried by hand, and nothing but successes counts any more. */
  | 'reset'
  /** A subpath's own `value`. */
  | 'note';

export interface Entry {
  readonly seq: number;
  /** From the run's own call, whose path is empty. */
  readonly path: string;
  readonly kind: EntryKind;
  readonly detail: number | null;
  readonly at: number;
  /** When entries are read, a large one is left out. */
  readonly value: Uint8Array | null;
}

/** `prefix` goes before a table's name. */
export function tablesIn(prefix: string, blob: 'BLOB' | 'BYTEA'): string[] {
  const ofRun = `TEXT NOT NULL REFERENCES ${prefix}runs (uid) ON DELETE CASCADE`;
  return [
    `CREATE TABLE ${prefix}overtree (format INTEGER NOT NULL)`,
    `INSERT INTO ${prefix}overtree VALUES (${FORMAT})`,
    `CREATE TABLE ${prefix}runs (
      uid TEXT PRIMARY KEY,                -- Random, so that a run that takes a deleted one's id shares nothing with it.
      id TEXT NOT NULL UNIQUE,
      task TEXT NOT NULL,
      digest TEXT NOT NULL,                -- Of its input.
      status TEXT NOT NULL,
      holder BIGINT,                       -- The host that runs it.
      epoch INTEGER NOT NULL DEFAULT 0,    -- Goes up whenever it changes hands. A write that names an older one does nothing.
      resumes INTEGER NOT NULL DEFAULT 0,  -- How many holders in a row have died since its entry "progress" was written.
      progress INTEGER NOT NULL DEFAULT 0,
      signals INTEGER NOT NULL DEFAULT 0,
      started_at DOUBLE PRECISION NOT NULL,
      tried_at DOUBLE PRECISION NOT NULL,  -- When it was started or last retried. Its deadline counts from here.
      wake_at DOUBLE PRECISION,            -- From when a host may take it.
      ended_at DOUBLE PRECISION,
      waiting_for TEXT,                    -- The names of signals, as JSON.
      error TEXT,                          -- A message, as JSON.
      options ${blob} NOT NULL,
      input ${blob} NOT NULL,
      outcome ${blob}
    )`,
    `CREATE INDEX runs_due ON ${prefix}runs (wake_at) WHERE wake_at IS NOT NULL`,
    `CREATE INDEX runs_held ON ${prefix}runs (holder) WHERE holder IS NOT NULL`,
    `CREATE INDEX runs_ended ON ${prefix}runs (ended_at) WHERE ended_at IS NOT NULL`,
    `CREATE INDEX runs_counted ON ${prefix}runs (status, task)`,
    `CREATE INDEX runs_listed ON ${prefix}runs (started_at, id)`,
    `CREATE TABLE ${prefix}entries (
      run ${ofRun},
      seq INTEGER NOT NULL,
      path TEXT NOT NULL,
      kind TEXT NOT NULL,
      detail DOUBLE PRECISION,
      at DOUBLE PRECISION NOT NULL,
      value ${blob},
      PRIMARY KEY (run, seq)
    )`,
    `CREATE TABLE ${prefix}signals (
      run ${ofRun},
      number INTEGER NOT NULL,
      name TEXT NOT NULL,
      at DOUBLE PRECISION NOT NULL,
      value ${blob} NOT NULL,
      PRIMARY KEY (run, number)
    )`,
    `CREATE TABLE ${prefix}actors (
      id TEXT PRIMARY KEY,                 -- The digest of "name", which may be too long for an index.
      name TEXT NOT NULL,                  -- Its path and key, as JSON.
      version BIGINT NOT NULL,
      state ${blob} NOT NULL
    )`,
  ];
}
