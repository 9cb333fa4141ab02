import { digestOf, type Saved, type SavedStates } from '../../extension.js';
import { saveConflict } from '../errors.js';
import type { Database } from './database.js';
import { fromBytes, type Values } from './values.js';

/** Actors' states. Each has a version, so that of two objects with one path and key only one can save after a given state. */
export class ActorTable implements SavedStates {
  readonly #actors: string;

  constructor(
    private readonly db: Database,
    private readonly values: Values,
  ) {
    this.#actors = `${db.dialect.prefix}actors`;
  }

  async load(path: string, key: string): Promise<Saved> {
    const [row] = await this.db.query<{ version: number | string; state: Uint8Array }>(
      `SELECT version, state FROM ${this.#actors} WHERE id = $1`,
      digestOf([path, key]),
    );
    return {
      version: Number(row?.version ?? 0),
      state: row && fromBytes(row.state, `the state of actor "${path}"`),
    };
  }

  async save(path: string, key: string, version: number, state: unknown): Promise<void> {
    const { bytes } = this.values.of(path, 'state', state);
    const saved = await this.db.query(
      `INSERT INTO ${this.#actors} (id, name, version, state) VALUES ($1, $2, $3, $4)
       ON CONFLICT (id) DO UPDATE SET version = excluded.version, state = excluded.state
       WHERE actors.version = excluded.version - 1 RETURNING id`,
      ...[digestOf([path, key]), JSON.stringify([path, key]), version + 1, bytes],
    );
    if (saved.length === 0) throw saveConflict(path);
  }
}
