/** What the host and the SQLite thread say to each other. The thread first sends `Opened`, and then lists of answers. */
import type { Statement } from '../store/database.js';

export interface Setup {
  readonly path: string;
  /** What the thread is to require. */
  readonly driver: string;
  /** If not, it takes no lock and makes no file. */
  readonly isHost: boolean;
}

export type Opened =
  | { readonly state: 'open'; readonly format: number }
  /** The file is missing, or is another program's database. */
  | { readonly state: 'foreign' | 'locked' }
  | { readonly state: 'failed'; readonly error: string };

/** Statements that are done all or not at all. The answer has the rows of the first. */
export interface Job {
  readonly id: number;
  readonly statements: readonly Statement[];
}

export type Answer = { readonly id: number } & ({ readonly rows: unknown[] } | { readonly error: string });
