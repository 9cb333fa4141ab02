import type { Database } from './database.js';
import type { Entry } from './schema.js';

/** A value of up to this many bytes is read with its entry, and stays in memory. A larger one is read when it is wanted. */
export const SMALL_VALUE = 1024;
const PAGE = 2000;

export interface SignalRow {
  readonly number: number;
  readonly name: string;
  readonly at: number;
}

/** Reads what is stored for a run: its input, its entries and its signals. */
export class Contents {
  readonly #prefix: string;

  constructor(private readonly db: Database) {
    this.#prefix = db.dialect.prefix;
  }

  /** Undefined if the run has been deleted. */
  async call(uid: string): Promise<{ input: Uint8Array; options: Uint8Array } | undefined> {
    return (
      await this.db.query<never>(`SELECT input, options FROM ${this.#prefix}runs WHERE uid = $1`, uid)
    )[0];
  }

  /** A page of those `after` the one with that number, in the order in which they were written. */
  async entries(uid: string, after: number): Promise<{ entries: Entry[]; more: boolean }> {
    const entries = await this.db.query<Entry>(
      `SELECT seq, path, kind, detail, at, CASE WHEN kind = 'note' OR length(value) <= ${SMALL_VALUE} THEN value END AS value
         FROM ${this.#prefix}entries WHERE run = $1 AND seq > $2 ORDER BY seq LIMIT ${PAGE}`,
      ...[uid, after],
    );
    return { entries, more: entries.length === PAGE };
  }

  entryValue(uid: string, seq: number): Promise<Uint8Array> {
    return this.#value(`SELECT value FROM ${this.#prefix}entries WHERE run = $1 AND seq = $2`, uid, seq);
  }

  /** Those after the one with this `number`, in order. */
  signals(uid: string, number: number): Promise<SignalRow[]> {
    const sql = `SELECT number, name, at FROM ${this.#prefix}signals WHERE run = $1 AND number > $2 ORDER BY number`;
    return this.db.query(sql, uid, number);
  }

  signalValue(uid: string, number: number): Promise<Uint8Array> {
    return this.#value(
      `SELECT value FROM ${this.#prefix}signals WHERE run = $1 AND number = $2`,
      uid,
      number,
    );
  }

  /** One that is missing is empty, which is read as damage. */
  async #value(sql: string, uid: string, number: number): Promise<Uint8Array> {
    const [row] = await this.db.query<{ value: Uint8Array | null }>(sql, uid, number);
    return row?.value ?? new Uint8Array();
  }
}
