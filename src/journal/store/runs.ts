import type { RunFilter, RunInfo, RunStatus } from '../../index.js';
import type { Database, Hold } from './database.js';

/** Enough of a run to give a handle on it. */
export interface RunRow extends Hold {
  readonly id: string;
  readonly task: string;
  readonly digest: string;
  readonly status: RunStatus;
}

export interface NewRun extends Omit<RunRow, 'status' | 'epoch'> {
  /** Set if this host runs it at once. */
  readonly holder: number | null;
  readonly at: number;
  readonly options: Buffer;
  readonly input: Buffer;
}

/** How a run has ended. */
export interface Ending {
  readonly status: 'ok' | 'failed' | 'cancelled';
  readonly error: string | undefined;
  readonly outcome: Buffer;
}

interface InfoRow extends Pick<RunRow, 'id' | 'task' | 'status'> {
  readonly started_at: number;
  readonly ended_at: number | null;
  readonly wake_at: number | null;
  readonly waiting_for: string | null;
  readonly error: string | null;
}

const ROW = 'uid, id, task, digest, status, epoch';
const INFO = 'id, task, status, started_at, ended_at, wake_at, waiting_for, error';

/** The changes that end a run. They take its status, the time, its error and its outcome as the first four parameters. */
export const ENDS = `status = $1, ended_at = $2, error = $3, outcome = $4,
  holder = NULL, epoch = epoch + 1, wake_at = NULL, waiting_for = NULL`;

export function parametersOf({ status, error, outcome }: Ending): unknown[] {
  return [status, Date.now(), error === undefined ? null : JSON.stringify(error), outcome];
}

/** What anyone may ask of runs, or do to them, whoever holds them. A change gives the run if it was made. */
export class RunTable {
  readonly #runs: string;

  constructor(private readonly db: Database) {
    this.#runs = `${db.dialect.prefix}runs`;
  }

  /** Undefined if its id is taken. */
  async insert({ uid, id, task, digest, holder, at, options, input }: NewRun): Promise<RunRow | undefined> {
    const [status, wakeAt] = holder === null ? ['queued', at] : ['running', null];
    const [row] = await this.db.query<RunRow>(
      `INSERT INTO ${this.#runs} (uid, id, task, digest, status, holder, started_at, tried_at, wake_at, options, input)
       VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8, $9, $10) ON CONFLICT DO NOTHING RETURNING ${ROW}`,
      ...[uid, id, task, digest, status, holder, at, wakeAt, options, input],
    );
    return row;
  }

  async find(id: string): Promise<RunRow | undefined> {
    return (await this.db.query<RunRow>(`SELECT ${ROW} FROM ${this.#runs} WHERE id = $1`, id))[0];
  }

  /** Those of `uids` that still exist. */
  findAll(uids: readonly string[]): Promise<Pick<RunRow, 'uid' | 'status' | 'epoch'>[]> {
    return this.db.query(
      `SELECT uid, status, epoch FROM ${this.#runs} WHERE uid ${this.db.dialect.among('$1')}`,
      uids,
    );
  }

  /** Undefined unless it has ended. */
  async outcomeOf(
    uid: string,
  ): Promise<(Pick<RunRow, 'status' | 'epoch'> & { outcome: Uint8Array }) | undefined> {
    const sql = `SELECT status, epoch, outcome FROM ${this.#runs} WHERE uid = $1 AND outcome IS NOT NULL`;
    return (await this.db.query<never>(sql, uid))[0];
  }

  async info(id: string): Promise<RunInfo | undefined> {
    return (await this.db.query<InfoRow>(`SELECT ${INFO} FROM ${this.#runs} WHERE id = $1`, id)).map(
      infoOf,
    )[0];
  }

  async list({
    status,
    task,
    limit,
    after,
  }: RunFilter & { status?: readonly RunStatus[]; limit: number }): Promise<RunInfo[]> {
    const parameters: unknown[] = [];
    const given = (value: unknown): string => `$${parameters.push(value)}`;
    const conditions = [
      status && `status ${this.db.dialect.among(given(status))}`,
      task !== undefined && `task = ${given(task)}`,
      after && `(started_at, id) < (${given(after.startedAt)}, ${given(after.runId)})`,
    ];
    const where = conditions.filter(Boolean).join(' AND ') || 'TRUE';
    const most = given(Math.min(limit, Number.MAX_SAFE_INTEGER));
    const sql = `SELECT ${INFO} FROM ${this.#runs} WHERE ${where} ORDER BY started_at DESC, id DESC LIMIT ${most}`;
    return (await this.db.query<InfoRow>(sql, ...parameters)).map(infoOf);
  }

  async count(): Promise<{ status: RunStatus; task: string; runs: number }[]> {
    const sql = `SELECT status, task, CAST(count(*) AS INTEGER) AS runs FROM ${this.#runs} GROUP BY status, task`;
    return this.db.query(sql);
  }

  /** A run that is waiting is woken, to see whether it is the signal that it waits for. */
  async signal(id: string, name: string, value: Buffer, mostSignals: number): Promise<RunRow | undefined> {
    const at = Date.now();
    const [row] = await this.db.transaction<RunRow>(
      [
        `UPDATE ${this.#runs} SET signals = signals + 1, waiting_for = NULL,
           status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END,
           wake_at = CASE status WHEN 'waiting' THEN $2 ELSE wake_at END
         WHERE id = $1 AND ended_at IS NULL AND signals < $3 RETURNING ${ROW}`,
        ...[id, at, mostSignals],
      ],
      // If the count has not gone up, its number is taken.
      [
        `INSERT INTO ${this.db.dialect.prefix}signals (run, number, name, at, value)
         SELECT uid, signals, $2, $3, $4 FROM ${this.#runs} WHERE id = $1 AND signals > 0 ON CONFLICT DO NOTHING`,
        ...[id, name, at, value],
      ],
    );
    return row;
  }

  async cancel(uid: string, ending: Ending): Promise<RunRow | undefined> {
    const sql = `UPDATE ${this.#runs} SET ${ENDS} WHERE uid = $5 AND ended_at IS NULL RETURNING ${ROW}`;
    return (await this.db.query<RunRow>(sql, ...parametersOf(ending), uid))[0];
  }

  /** Only if the run is as `hold` found it. */
  async retry({ uid, epoch }: Hold): Promise<RunRow | undefined> {
    const entries = `${this.db.dialect.prefix}entries`;
    const at = Date.now();
    // The first locks the run, which the last then changes, so that the entry between them is added only if that will be done.
    const [row] = await this.db.transaction<RunRow>(
      [`UPDATE ${this.#runs} SET resumes = 0 WHERE uid = $1 AND epoch = $2 RETURNING ${ROW}`, uid, epoch],
      [
        `INSERT INTO ${entries} (run, seq, path, kind, at)
         SELECT uid, (SELECT coalesce(max(seq), 0) + 1 FROM ${entries} WHERE run = $1), '', 'reset', $3
         FROM ${this.#runs} WHERE uid = $1 AND epoch = $2`,
        ...[uid, epoch, at],
      ],
      [
        `UPDATE ${this.#runs} SET status = 'queued', epoch = epoch + 1, tried_at = $3, wake_at = $3,
           ended_at = NULL, error = NULL, outcome = NULL WHERE uid = $1 AND epoch = $2`,
        ...[uid, epoch, at],
      ],
    );
    return row && { ...row, status: 'queued', epoch: epoch + 1 };
  }

  async delete(id: string): Promise<RunRow | undefined> {
    const sql = `DELETE FROM ${this.#runs} WHERE id = $1 AND ended_at IS NOT NULL RETURNING ${ROW}`;
    return (await this.db.query<RunRow>(sql, id))[0];
  }

  /** Deletes at most `limit` of the runs of `tasks` that ended before `date`, and says how many. */
  async expire(tasks: readonly string[], date: number, limit: number): Promise<number> {
    const sql = `WITH old AS MATERIALIZED (SELECT uid FROM ${this.#runs} WHERE ended_at < $1 AND task ${this.db.dialect.among('$3')} LIMIT $2 ${this.db.dialect.skipLocked})
      DELETE FROM ${this.#runs} WHERE uid IN (SELECT uid FROM old) RETURNING uid`;
    return (await this.db.query(sql, date, limit, tasks)).length;
  }
}

function infoOf(row: InfoRow): RunInfo {
  const { id: runId, task, status, started_at: startedAt, ended_at: endedAt, wake_at: wakeAt } = row;
  return {
    runId,
    task,
    status,
    startedAt,
    ...(endedAt !== null && { endedAt }),
    ...(status === 'waiting' && wakeAt !== null && { wakeAt }),
    ...(row.waiting_for !== null && { waitingFor: JSON.parse(row.waiting_for) as string[] }),
    ...(row.error !== null && { error: JSON.parse(row.error) as string }),
  };
}
