import { longDuration } from '../../supervisor/base/duration.js';
import { label, limit, rule, type Parsed } from '../../supervisor/base/options.js';
import { definitionOf, type Definition } from '../extension.js';
import type { LongDuration, Task } from '../index.js';
import { taskListRule } from '../shared/tasks-by-name.js';

/** What both kinds of journal take. */
export interface JournalOptions {
  /** The tasks that runs may be started with, and that this host resumes, by name. Their children need no listing. Default: none. */
  tasks?: readonly Task[];
  /** How long a run is kept after it has ended. Default `'168h'`. */
  retention?: LongDuration;
  /** A run fails if its host has died again after this many resumes with no progress. Default 3. */
  maxResumes?: number;
  /** How many runs this host has in progress at once. Those that only wait do not count. Default 1,000. */
  concurrency?: number;
  /** For each input, result, signal and saved state, as it is stored. Default 16; at most 128. */
  maxValueMb?: number;
  /** How many outcomes one run may record, at any depth, and how many signals it may be sent. Default 1,000,000. */
  maxChildren?: number;
}

/** Postgres gives a value as text of twice its size. */
const MOST_VALUE_MB = 128;

const taskList = taskListRule(
  'a task, an agent or a workflow',
  'A run finds its task by name, so rename one.',
);

/** @internal */
export const JOURNAL_RULES = {
  tasks: (value: unknown, name: string) =>
    new Map(
      Array.from(taskList(value, name), ([task, each]) => [
        label(task, `a name in ${name}`),
        definitionOf(each),
      ]),
    ),
  retention: longDuration,
  maxResumes: limit(0),
  concurrency: limit(1),
  maxValueMb: rule<number>(
    `a number of megabytes above 0, and at most ${MOST_VALUE_MB}`,
    (value) => typeof value === 'number' && value > 0 && value <= MOST_VALUE_MB,
  ),
  maxChildren: limit(1),
};

/** @internal */
export type Settings = Required<Parsed<typeof JOURNAL_RULES>> & {
  /** Whether it takes only the runs that its own `start` has been asked for. */
  readonly startedOnly?: boolean;
};

/** @internal */
export const DEFAULTS: Settings = {
  tasks: new Map<string, Definition>(),
  retention: 168 * 3_600_000,
  maxResumes: 3,
  concurrency: 1000,
  maxValueMb: 16,
  maxChildren: 1_000_000,
};
