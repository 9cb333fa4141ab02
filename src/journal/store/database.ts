import type { Entry } from './schema.js';

/** Parameters are `$1`, `$2` and so on. */
export type Statement = readonly [sql: string, ...parameters: unknown[]];

/** A host's right to write to a run. It lasts until the run's epoch goes up. */
export interface Hold {
  readonly uid: string;
  readonly epoch: number;
}

/** Where the SQL of the two databases differs. */
export interface Dialect {
  /** Goes before a table's name. */
  readonly prefix: string;
  /** Ends a `SELECT` of rows that are about to be changed, so that two hosts pick different ones. */
  readonly skipLocked: string;
  /** Follows a column, to say that it is one of the strings in that parameter, which is an array. */
  among(parameter: string): string;
  /** A condition that the host in the column `holder` has gone. */
  readonly holderHasGone: string;
}

/** A journal's database, as its queries use it. A write has been synced when it resolves. All reject with `ERR_JOURNAL`. */
export interface Database {
  /** For messages. It has no password. */
  readonly name: string;
  readonly dialect: Dialect;
  /** Whether other hosts may use it at the same time, and die while this one lives. */
  readonly shared: boolean;
  /** Whether other hosts can tell that this one is alive. It takes no run while they cannot. */
  readonly present: boolean;
  /** `host` is a number of this supervisor's own. Without one it only looks and sends, and makes no journal where there is none. */
  open(host: number | undefined): Promise<void>;
  query<Row>(...statement: Statement): Promise<Row[]>;
  /** All or none of them. Gives the rows of the first. */
  transaction<Row>(...statements: Statement[]): Promise<Row[]>;
  /** Adds, in one commit, the entries whose holds are good, unless they are there already. Gives the `uid` of each such hold. */
  append(entries: readonly (readonly [Hold, Entry])[]): Promise<string[]>;
  close(): Promise<void>;
  /** Gives up on whatever has not been answered, so that nothing is left to keep the process alive. */
  abort(): void;
}
