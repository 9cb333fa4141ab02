import { existsSync, mkdirSync, realpathSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import type { Statement } from '../store/database.js';
import { tablesIn } from '../store/schema.js';
import type { Opened, Setup } from './protocol.js';

/** What `node:sqlite` and better-sqlite3 have in common. */
interface Connection {
  exec(sql: string): void;
  prepare(sql: string): { all(...parameters: unknown[]): unknown[]; run(...parameters: unknown[]): unknown };
  close(): void;
}

type Driver = new (path: string) => Connection;

/** How long a write waits for another process's, such as that of `overtree runs`. */
const BUSY_MS = 5000;
/** A supervisor that has just been killed may have its lock a moment longer. */
const LOCK_MS = 500;

/** A journal's SQLite file. Every call blocks. */
export class JournalFile {
  readonly #Driver: Driver;
  readonly #prepared = new Map<string, (parameters: readonly unknown[]) => unknown[]>();
  #db: Connection | undefined;
  #lock: Connection | undefined;
  /** With any links followed, as SQLite puts its other files beside that. */
  #real = '';
  /** The inodes of the database and of the files beside it, as they were when it was opened. */
  #inodes: unknown[] = [];

  constructor(private readonly setup: Setup) {
    const library = createRequire(import.meta.url)(setup.driver) as Driver & { DatabaseSync?: Driver };
    this.#Driver = library.DatabaseSync ?? library;
  }

  open(): Opened {
    const { path, isHost } = this.setup;
    if (!isHost && !existsSync(path)) return { state: 'foreign' };
    mkdirSync(dirname(path), { recursive: true });
    const db = (this.#db = new this.#Driver(path));
    this.#real = realpathSync(path);
    db.exec(`PRAGMA busy_timeout = ${BUSY_MS}`);
    // Nothing is written to a file until it is known to be a journal, or empty.
    if (this.#format() === undefined && !(isHost && this.#tableNames().length === 0))
      return { state: 'foreign' };
    if (isHost && !this.#takeLock()) return { state: 'locked' };
    db.exec(
      'PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON',
    );
    if (this.#format() === undefined)
      db.exec(['BEGIN IMMEDIATE', ...tablesIn('', 'BLOB'), 'COMMIT'].join(';'));
    const format = this.#format()!;
    this.#inodes = this.#findInodes();
    return { state: 'open', format };
  }

  /** SQLite would go on writing to files that have been deleted. If the database itself is still there, it is opened again. */
  checkFiles(): void {
    const found = this.#findInodes();
    if (String(found) === String(this.#inodes)) return;
    if (found[0] !== this.#inodes[0])
      throw new Error('its file has been deleted or replaced while it was open');
    this.close();
    // Until it has opened, each check fails again.
    this.#inodes = [found[0]];
    if (this.open().state !== 'open')
      throw new Error('its lock has been removed, and another supervisor has taken it');
  }

  run([sql, ...parameters]: Statement): unknown[] {
    if (!this.#prepared.has(sql)) {
      // The two drivers agree only on parameters that have no numbers.
      const order: number[] = [];
      const statement = this.#db!.prepare(
        sql.replace(/\$(\d+)/g, (_, number) => (order.push(Number(number) - 1), '?')),
      );
      const hasRows = /^SELECT|RETURNING/.test(sql);
      this.#prepared.set(sql, (given) => {
        const values = order.map((index) =>
          Array.isArray(given[index]) ? JSON.stringify(given[index]) : given[index],
        );
        return hasRows ? statement.all(...values) : (statement.run(...values), []);
      });
    }
    return this.#prepared.get(sql)!(parameters);
  }

  commit<Result>(work: () => Result): Result {
    const db = this.#db!;
    db.exec('BEGIN IMMEDIATE');
    try {
      const result = work();
      db.exec('COMMIT');
      return result;
    } catch (error) {
      try {
        db.exec('ROLLBACK');
      } catch {
        // After some errors, such as a full disk, SQLite has rolled back already.
      }
      throw error;
    }
  }

  close(): void {
    this.#prepared.clear();
    this.#db?.close();
    this.#lock?.close();
    this.#db = this.#lock = undefined;
  }

  #findInodes(): unknown[] {
    const suffixes = this.setup.isHost ? ['', '-wal', '-lock'] : ['', '-wal'];
    return suffixes.map((suffix) => statSync(this.#real + suffix, { throwIfNoEntry: false })?.ino);
  }

  #tableNames(): string[] {
    return (this.run(['SELECT name FROM sqlite_master']) as { name: string }[]).map(({ name }) => name);
  }

  #format(): number | undefined {
    if (!this.#tableNames().includes('overtree')) return undefined;
    return (this.run(['SELECT format FROM overtree']) as { format: number }[])[0]?.format;
  }

  /** The lock is that of a second, empty database, so the system drops it when the process dies, and tools can use the first. */
  #takeLock(): boolean {
    const lock = (this.#lock = new this.#Driver(`${this.#real}-lock`));
    try {
      lock.exec(`PRAGMA busy_timeout = ${LOCK_MS}; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE`);
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw error;
    }
  }
}

/** Whether another connection has the lock that was wanted. The drivers have different codes for that. */
export function isBusy(error: unknown): boolean {
  return /is locked/.test((error as Error).message);
}
