import type { ErrorRecord } from '../../../supervisor/base/error-record.js';
import type { Activity } from '../../../supervisor/base/errors.js';
import { withoutGeneratedIds } from '../../../supervisor/base/generated-ids.js';
import { aboutText } from '../../../workers/task/about.js';
import type { FailureStatus } from '../../../workers/task/execution.js';
import { FailureStacks } from './failure-stacks.js';

const MOST_GROUPS = 500;
/** One line of code may throw any number of different messages. Past this many, they share a group. */
const MOST_PER_SOURCE = 10;

/** One failure of a task's attempt, or one crash of a child. */
export interface Occurrence extends ErrorRecord {
  /** The task's name, or the child's path. */
  readonly name: string;
  readonly status: FailureStatus;
  /** The call's. */
  readonly id: string | undefined;
  readonly worker: string | undefined;
  readonly pool: string | undefined;
  readonly activity: Activity | undefined;
}

/** The failures that one task, or one child, has had for one cause. What is not a count or a time is of the latest. */
export interface FailureGroup extends Occurrence {
  /** It stays the same for as long as the group is kept. */
  readonly key: string;
  readonly kind: 'task' | 'child';
  readonly count: number;
  /** How many of those were attempts that were to be tried again. */
  readonly retried: number;
  readonly firstAt: number;
  readonly lastAt: number;
  /** Whether it gathers the many different messages of one line of code. */
  readonly varied: boolean;
}

/** What only those may see who may see code and inputs. */
export interface FailureDetails {
  readonly stack?: string;
  readonly about?: string;
}

interface Entry {
  group: FailureGroup;
  details: FailureDetails;
  readonly owner: string;
  readonly source: string;
}

/**
 * Failures by task and cause. A cause is a status, a code, the line that threw, and
 * the messages without their numbers. When there are too many groups, the task that has the most loses its stalest.
 */
export class FailureGroups {
  /** By cause, the one that failed longest ago first. */
  readonly #entries = new Map<string, Entry>();
  readonly #perOwner = { task: new Counter(), child: new Counter() };
  readonly #perSource = new Counter();
  readonly #stacks = new FailureStacks();
  #made = 0;

  add(kind: FailureGroup['kind'], latest: Occurrence, error: Error, about: unknown, retried: boolean): void {
    const at = Date.now();
    const owner = `${kind} ${kind === 'child' ? withoutGeneratedIds(latest.name) : latest.name}`;
    const sort = `${owner}\n${latest.status} ${latest.code}`;
    const wording = withoutNumbers(latest.messages.join('\n'));
    const stack = this.#stacks.of(error, sort + wording);
    // A task that spins is found at any line of its loop, so only a throw has a place.
    const source = `${sort}\n${latest.activity ?? stack?.split('\n', 1)[0]}`;
    let cause = `${source}\n${wording}`;
    const varied = !this.#entries.has(cause) && this.#perSource.of(source) >= MOST_PER_SOURCE;
    if (varied) cause = source;

    const before = this.#entries.get(cause)?.group;
    const group: FailureGroup = {
      key: before?.key ?? String(++this.#made),
      kind,
      ...latest,
      count: (before?.count ?? 0) + 1,
      retried: (before?.retried ?? 0) + Number(retried),
      firstAt: before?.firstAt ?? at,
      lastAt: at,
      varied,
    };
    const details = { ...(stack && { stack }), ...(about !== undefined && { about: aboutText(about) }) };
    this.#entries.delete(cause);
    this.#entries.set(cause, { group, details, owner, source });
    if (before) return;
    this.#perOwner[kind].add(owner, 1);
    this.#perSource.add(source, 1);
    if (this.#entries.size > MOST_GROUPS) this.#dropOne();
  }

  /** The one that failed last comes first. */
  list(): FailureGroup[] {
    return [...this.#entries.values()].reverse().map(({ group }) => group);
  }

  listWithDetails(): (FailureGroup & FailureDetails)[] {
    return [...this.#entries.values()].reverse().map(({ group, details }) => ({ ...group, ...details }));
  }

  /** From whichever kind has more, so that a thousand children that crash together leave the tasks half of the room. */
  #dropOne(): void {
    const { task, child } = this.#perOwner;
    const owners = task.total > child.total ? task : child;
    const { most } = owners;
    for (const [cause, { owner, source }] of this.#entries) {
      if (owners.of(owner) < most) continue;
      this.#entries.delete(cause);
      owners.add(owner, -1);
      this.#perSource.add(source, -1);
      return;
    }
  }
}

class Counter {
  total = 0;
  readonly #counts = new Map<string, number>();

  get most(): number {
    return Math.max(...this.#counts.values());
  }

  of(key: string): number {
    return this.#counts.get(key) ?? 0;
  }

  add(key: string, change: number): void {
    const count = this.of(key) + change;
    this.total += change;
    if (count === 0) this.#counts.delete(key);
    else this.#counts.set(key, count);
  }
}

/** Ids, sizes and times differ from call to call. A status or an exit code tells causes apart. */
function withoutNumbers(text: string): string {
  return text.replace(/(?<![\w-]|(?:HTTP|status|code)\W{1,2}(?=\d{1,3}\b))[a-z_-]*\d[\w-]*/gi, '#');
}
