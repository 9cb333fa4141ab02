import { now } from '../../../supervisor/base/clock.js';
import type { RunCounts } from '../../index.js';
import type { RunTable } from '../store/runs.js';
import { hasEnded, RUN_STATUSES } from '../store/schema.js';

/** Other hosts' changes are seen this often. */
const STALE_MS = 2000;
/** To count a large table takes time, so it is given no more than one part in so many. */
const PAUSE_PER_MS = 50;

/** How many runs there are of each status, as last counted. */
export class Census {
  counts = countsOf([]);
  warnings: readonly string[] = [];
  /** Set when this host has changed a run. */
  stale = true;
  #countedAt = -Infinity;
  #notBefore = 0;

  constructor(
    private readonly table: Pick<RunTable, 'count'>,
    private readonly isKnown: (task: string) => boolean,
  ) {}

  /** Counts again, if it is time to. */
  async refresh(): Promise<void> {
    const began = now();
    if (began < this.#notBefore || (!this.stale && began - this.#countedAt < STALE_MS)) return;
    this.stale = false;
    this.#notBefore = Infinity;
    const groups = await this.table.count().finally(() => (this.#notBefore = 0));
    this.#countedAt = now();
    this.#notBefore = began + Math.min(PAUSE_PER_MS * (this.#countedAt - began), 15 * STALE_MS);
    this.counts = countsOf(groups);

    const unknown = new Map<string, number>();
    for (const { task, status, runs } of groups)
      if (!hasEnded(status) && status !== 'running' && !this.isKnown(task))
        unknown.set(task, (unknown.get(task) ?? 0) + runs);
    this.warnings = Array.from(
      unknown,
      ([task, runs]) =>
        `Task "${task}" is not among the journal's "tasks", so this host cannot go on with its ${runs === 1 ? 'run' : `${runs} runs`}.`,
    );
  }
}

function countsOf(groups: Awaited<ReturnType<RunTable['count']>>): RunCounts {
  const counts = Object.fromEntries(RUN_STATUSES.map((status) => [status, 0])) as Record<
    keyof RunCounts,
    number
  >;
  for (const { status, runs } of groups) counts[status] += runs;
  return counts;
}
