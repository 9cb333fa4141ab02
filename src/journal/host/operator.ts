import { label, limit, list, oneOf, parseOptions, record, rule } from '../../../supervisor/base/options.js';
import { cancelled } from '../../extension.js';
import type { Outcome, RunInfo, RunStatus } from '../../index.js';
import { noSuchRun, tooMany, wrongStatus } from '../errors.js';
import { endingOf, failure } from '../store/outcome.js';
import type { RunRow, RunTable } from '../store/runs.js';
import { hasEnded, RUN_STATUSES } from '../store/schema.js';
import type { Values } from '../store/values.js';

const status = oneOf(...RUN_STATUSES);
const time = rule<number>('the time that list() gave', Number.isFinite);

const FILTER_RULES = {
  status: (value: unknown, name: string): RunStatus[] =>
    Array.isArray(value) ? list(value, name).map((each) => status(each, name)) : [status(value, name)],
  task: label,
  limit: limit(1),
  after(value: unknown, name: string) {
    const { runId, startedAt } = record(value, name);
    return { runId: label(runId, `${name}.runId`), startedAt: time(startedAt, `${name}.startedAt`) };
  },
};

/** What can be done to runs without holding them, by a supervisor or by the command line. It checks all that it is given. */
export class Operator {
  constructor(
    private readonly table: RunTable,
    private readonly values: Values,
    private readonly mostSignals: number,
  ) {}

  async find(runId: unknown): Promise<RunRow | undefined> {
    return this.table.find(label(runId, 'runId'));
  }

  async list(filter: unknown): Promise<RunInfo[]> {
    return this.table.list({ limit: 1000, ...parseOptions(FILTER_RULES, filter) });
  }

  async signal(runId: unknown, name: unknown, value: unknown): Promise<RunRow> {
    const [id, signal] = [label(runId, 'runId'), label(name, 'name')];
    const { bytes } = this.values.of(signal, 'value', value);
    const row = await this.table.signal(id, signal, bytes, this.mostSignals);
    if (row) return row;
    const { status } = await this.#existing(id);
    throw hasEnded(status)
      ? wrongStatus(id, status, 'A run that has ended takes no signals.')
      : tooMany(id, 'signals', this.mostSignals);
  }

  /** Undefined if it had ended. */
  async cancel(runId: unknown, reason: unknown): Promise<{ row: RunRow; outcome: Outcome } | undefined> {
    const { uid, id, task } = await this.#existing(runId);
    const { ending, outcome } = endingOf(
      this.values,
      task,
      failure(id, 'cancelled', cancelled(task, reason)),
    );
    const row = await this.table.cancel(uid, ending);
    return row && { row, outcome };
  }

  async retry(runId: unknown): Promise<RunRow> {
    for (;;) {
      const found = await this.#existing(runId);
      if (found.status !== 'failed' && found.status !== 'cancelled')
        throw wrongStatus(
          found.id,
          found.status,
          'Only one that has failed or was cancelled can be retried.',
        );
      const row = await this.table.retry(found);
      if (row) return row;
    }
  }

  /** Undefined if there was none. */
  async delete(runId: unknown): Promise<RunRow | undefined> {
    const id = label(runId, 'runId');
    const row = await this.table.delete(id);
    const kept = row ? undefined : await this.table.find(id);
    if (kept) throw wrongStatus(id, kept.status, 'Only one that has ended can be deleted. Cancel it first.');
    return row;
  }

  async #existing(runId: unknown): Promise<RunRow> {
    const row = await this.find(runId);
    if (!row) throw noSuchRun(runId as string);
    return row;
  }
}
