/** All that a supervisor and its journal know of each other, besides the `CallRecord` of each call in a run. */
import { misuse, rule } from '../../supervisor/base/options.js';
import type { Control, Observer } from '../../workers/context/dispatch.js';
import type { LogRecord } from '../../workers/context/log.js';
import type { Definition } from '../../workers/task/definition.js';
import type { CallPolicy } from '../../workers/task/policy.js';
import type { ErrorClass } from '../../workers/values/error-classes.js';
import type { RunCounts, Runs } from '../runs.js';
import type { CallRecord, SavedStates } from './call/record.js';
import { JOURNAL } from './keys.js';

/** What a journal gets from its supervisor. */
export interface JournalHost {
  readonly name: string;
  /** The classes that the supervisor lists. */
  readonly errors: readonly ErrorClass[];
  /** Throws for a mistake in the options. */
  check(task: Definition, input: unknown, options: CallPolicy): void;
  /** Makes the call at the top of a run. */
  call(
    task: Definition,
    input: unknown,
    options: CallPolicy,
    observer: Observer,
    record: CallRecord,
  ): Control;
  /** Whether its tree is going down, which may be why a call has failed. */
  isGivingUp(): boolean;
  log(record: LogRecord): void;
}

export interface JournalHealth {
  readonly runs: RunCounts;
  readonly reasons: readonly string[];
  readonly warnings: readonly string[];
}

/** One supervisor's use of a journal. Its methods are called in this order, and the last three perhaps twice. */
export interface JournalSession {
  readonly runs: Runs;
  readonly actors: SavedStates;
  health(): JournalHealth;
  /** Before anything else starts. */
  open(): Promise<void>;
  /** The tree has started, and runs may be resumed. */
  resume(): void;
  /** It takes no more runs. */
  drain(): void;
  /** The calls that are left are about to be cancelled. Their runs are for the next start. */
  letGo(): void;
  close(): Promise<void>;
}

export type JournalFactory = (host: JournalHost) => JournalSession;

const isJournal = rule<{ [JOURNAL]: JournalFactory }>(
  'what sqliteJournal() or postgresJournal() of "overtree/journal" gives',
  (value) => JOURNAL in Object(value),
);

export const journalRule = (value: unknown, name: string): JournalFactory => isJournal(value, name)[JOURNAL];

const refuse = (): Promise<never> =>
  Promise.reject(
    misuse('sup.runs needs a journal. Pass "journal" to createSupervisor(), from "overtree/journal".'),
  );

/** Those of a supervisor with no journal. */
export const NO_RUNS: Runs = {
  start: refuse,
  get: refuse,
  list: refuse,
  signal: refuse,
  cancel: refuse,
  retry: refuse,
  delete: refuse,
};
