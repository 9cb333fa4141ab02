import type { Wake } from '../../extension.js';
import type { RunStatus } from '../../index.js';
import type { Database, Hold } from './database.js';
import { ENDS, parametersOf, type Ending } from './runs.js';

/** A run that this host has just come to hold. */
export interface Claim extends Hold {
  readonly id: string;
  readonly task: string;
  readonly resumes: number;
  readonly signals: number;
  readonly started_at: number;
  readonly tried_at: number;
}

const LETS_GO = 'holder = NULL, epoch = epoch + 1';

/** How runs come into one host's hands, and leave them. A change that names a hold says whether that was still good. */
export class HoldTable {
  readonly #runs: string;

  /**
   * @param tasks The names of those that this host can run.
   * @param only If given, the `uid`s of the only runs that it takes or frees. It may grow.
   */
  constructor(
    private readonly db: Database,
    readonly host: number,
    private readonly tasks: readonly string[],
    private readonly only?: readonly string[],
  ) {
    this.#runs = `${db.dialect.prefix}runs`;
  }

  /** Takes at most `limit` of the runs that are due, longest due first: those with exactly so many `resumes`, or all others. */
  claim(limit: number, comparison: '=' | '<>', resumes: number): Promise<Claim[]> {
    const { dialect } = this.db;
    return this.db.query(
      `WITH due AS MATERIALIZED (
         SELECT uid FROM ${this.#runs} WHERE wake_at <= $2 AND task ${dialect.among('$3')} AND resumes ${comparison} $4 ${this.#among('$6')}
         ORDER BY wake_at LIMIT $5 ${dialect.skipLocked})
       UPDATE ${this.#runs} SET status = 'running', holder = $1, epoch = epoch + 1, wake_at = NULL, waiting_for = NULL
       WHERE uid IN (SELECT uid FROM due) RETURNING uid, id, task, epoch, resumes, signals, started_at, tried_at`,
      ...[this.host, Date.now(), this.tasks, resumes, limit, ...this.#uids],
    );
  }

  /** When the next run is due that this host could take. */
  async nextWake(): Promise<number> {
    const [row] = await this.db.query<{ wake_at: number }>(
      `SELECT wake_at FROM ${this.#runs} WHERE wake_at IS NOT NULL AND task ${this.db.dialect.among('$1')} ${this.#among('$2')} ORDER BY wake_at LIMIT 1`,
      ...[this.tasks, ...this.#uids],
    );
    return row?.wake_at ?? Infinity;
  }

  held(): Promise<(Hold & { readonly signals: number })[]> {
    return this.db.query(`SELECT uid, epoch, signals FROM ${this.#runs} WHERE holder = $1`, this.host);
  }

  /** Queues the runs whose holders have died, ahead of those that have yet to start, and says how many there were. */
  async freeOrphans(): Promise<number> {
    const { prefix, holderHasGone, skipLocked } = this.db.dialect;
    const latest = `coalesce((SELECT seq FROM ${prefix}entries WHERE run = runs.uid AND kind <> 'note' ORDER BY seq DESC LIMIT 1), 0)`;
    const freed = await this.db.query(
      `WITH holders AS MATERIALIZED (SELECT DISTINCT holder FROM ${this.#runs} WHERE holder IS NOT NULL AND holder <> $1),
         gone AS MATERIALIZED (SELECT holder FROM holders WHERE ${holderHasGone}),
         orphans AS MATERIALIZED (SELECT uid FROM ${this.#runs} WHERE holder IN (SELECT holder FROM gone) ${this.#among('$2')} ${skipLocked})
       UPDATE ${this.#runs} SET ${LETS_GO}, status = 'queued', wake_at = started_at,
         resumes = CASE WHEN ${latest} > progress THEN 1 ELSE resumes + 1 END, progress = ${latest}
       WHERE uid IN (SELECT uid FROM orphans) RETURNING uid`,
      ...[this.host, ...this.#uids],
    );
    return freed.length;
  }

  /** Gives a run back unfinished, for any host to take from `date`. */
  async release({ uid, epoch }: Hold, date: number): Promise<RunStatus | undefined> {
    const sql = `UPDATE ${this.#runs} SET ${LETS_GO}, status = 'queued', wake_at = $3 WHERE uid = $1 AND epoch = $2 RETURNING status`;
    return this.#status(sql, uid, epoch, date);
  }

  /** Gives back all that it holds. */
  async releaseAll(): Promise<void> {
    const sql = `UPDATE ${this.#runs} SET ${LETS_GO}, status = 'queued', wake_at = started_at WHERE holder = $1`;
    await this.db.query(sql, this.host);
  }

  /** Leaves a run to wait, unless it has been sent more than the `signals` that its holder has seen. */
  park({ uid, epoch }: Hold, wake: Wake, signals: number): Promise<RunStatus | undefined> {
    return this.#status(
      `UPDATE ${this.#runs} SET ${LETS_GO}, resumes = 0,
         status = CASE WHEN signals > $3 THEN 'queued' ELSE 'waiting' END,
         wake_at = CASE WHEN signals > $3 THEN CAST($4 AS DOUBLE PRECISION) ELSE $5 END,
         waiting_for = CASE WHEN signals > $3 THEN NULL ELSE $6 END
       WHERE uid = $1 AND epoch = $2 RETURNING status`,
      ...[
        uid,
        epoch,
        signals,
        Date.now(),
        wake.at === Infinity ? null : wake.at,
        JSON.stringify(wake.signals),
      ],
    );
  }

  end({ uid, epoch }: Hold, ending: Ending): Promise<RunStatus | undefined> {
    const sql = `UPDATE ${this.#runs} SET ${ENDS} WHERE uid = $5 AND epoch = $6 RETURNING status`;
    return this.#status(sql, ...parametersOf(ending), uid, epoch);
  }

  /** The condition that keeps a statement to `only`. `#uids` is its `parameter`. */
  #among(parameter: string): string {
    return this.only ? `AND uid ${this.db.dialect.among(parameter)}` : '';
  }

  get #uids(): unknown[] {
    return this.only ? [this.only] : [];
  }

  async #status(sql: string, ...parameters: unknown[]): Promise<RunStatus | undefined> {
    return (await this.db.query<{ status: RunStatus }>(sql, ...parameters))[0]?.status;
  }
}
