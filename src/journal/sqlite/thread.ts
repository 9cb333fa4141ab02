/**
 * The thread that has a journal's SQLite file open, so that no query or sync holds up the host. Whatever has been asked
 * for while it was busy is done in one transaction, and so shares one sync.
 */
import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import type { Statement } from '../store/database.js';
import { tablesIn } from '../store/schema.js';
import type { Answer, Job, Opened, Setup } from './protocol.js';

/** What `node:sqlite` and better-sqlite3 have in common. */
interface Connection {
  exec(sql: string): void;
  prepare(sql: string): { all(...parameters: unknown[]): unknown[]; run(...parameters: unknown[]): unknown };
  close(): void;
}

/** How long a write waits for another process's, such as that of `overtree runs`. */
const BUSY_MS = 5000;
/** A supervisor that has just been killed may have its lock a moment longer. */
const LOCK_MS = 500;

const port = parentPort!;
const { path, driver, isHost } = workerData as Setup;
const library = createRequire(import.meta.url)(driver) as (new (path: string) => Connection) & {
  DatabaseSync?: new (path: string) => Connection;
};
const Driver = library.DatabaseSync ?? library;

let db: Connection | undefined;
let lock: Connection | undefined;
const prepared = new Map<string, (parameters: readonly unknown[]) => unknown[]>();

function open(): Opened {
  if (!isHost && !existsSync(path)) return { state: 'foreign' };
  mkdirSync(dirname(path), { recursive: true });
  db = new Driver(path);
  db.exec(`PRAGMA busy_timeout = ${BUSY_MS}`);
  // Nothing is written to a file until it is known to be a journal, or empty.
  if (formatOf() === undefined && !(isHost && tableNames().length === 0)) return { state: 'foreign' };
  if (isHost && !takeLock()) return { state: 'locked' };
  db.exec(
    'PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON',
  );
  if (formatOf() === undefined) commit(() => tablesIn('', 'BLOB').forEach((sql) => db!.exec(sql)));
  return { state: 'open', format: formatOf()! };
}

function tableNames(): string[] {
  return (run(['SELECT name FROM sqlite_master']) as { name: string }[]).map(({ name }) => name);
}

function formatOf(): number | undefined {
  if (!tableNames().includes('overtree')) return undefined;
  return (run(['SELECT format FROM overtree']) as { format: number }[])[0]?.format;
}

/** The lock is that of a second, empty database, so the system drops it when the process dies, and tools can use the first. */
function takeLock(): boolean {
  lock = new Driver(`${realpathSync(path)}-lock`);
  try {
    lock.exec(`PRAGMA busy_timeout = ${LOCK_MS}; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE`);
    return true;
  } catch (error) {
    if (/is locked/.test((error as Error).message)) return false;
    throw error;
  }
}

function run([sql, ...parameters]: Statement): unknown[] {
  if (!prepared.has(sql)) {
    // The two drivers agree only on parameters that have no numbers.
    const order: number[] = [];
    const statement = db!.prepare(
      sql.replace(/\$(\d+)/g, (_, number) => (order.push(Number(number) - 1), '?')),
    );
    const hasRows = /^SELECT|RETURNING/.test(sql);
    prepared.set(sql, (given) => {
      const values = order.map((index) =>
        Array.isArray(given[index]) ? JSON.stringify(given[index]) : given[index],
      );
      return hasRows ? statement.all(...values) : (statement.run(...values), []);
    });
  }
  return prepared.get(sql)!(parameters);
}

function commit<Result>(work: () => Result): Result {
  db!.exec('BEGIN IMMEDIATE');
  try {
    const result = work();
    db!.exec('COMMIT');
    return result;
  } catch (error) {
    try {
      db!.exec('ROLLBACK');
    } catch {
      // After some errors, such as a full disk, SQLite has rolled back already.
    }
    throw error;
  }
}

/** If one of `jobs` fails, each is tried alone, so that it takes no other with it. */
function answer(jobs: readonly Job[]): Answer[] {
  const work = (): Answer[] => jobs.map(({ id, statements }) => ({ id, rows: statements.map(run)[0]! }));
  try {
    const onlyReads = jobs.every(({ statements }) => statements.every(([sql]) => sql.startsWith('SELECT')));
    return onlyReads ? work() : commit(work);
  } catch (error) {
    return jobs.length > 1
      ? jobs.flatMap((job) => answer([job]))
      : [{ id: jobs[0]!.id, error: (error as Error).message }];
  }
}

function close(): void {
  db?.close();
  lock?.close();
  port.close();
}

port.on('message', (first: Job | 'close') => {
  const messages = [first];
  for (let next; (next = receiveMessageOnPort(port));) messages.push(next.message as Job | 'close');
  const jobs = messages.filter((message) => message !== 'close');
  if (jobs.length > 0) port.postMessage(answer(jobs));
  if (messages.includes('close')) close();
});

try {
  port.postMessage(open());
} catch (error) {
  // A driver's own errors lose their message on the way out of a thread.
  port.postMessage({ state: 'failed', error: (error as Error).message } satisfies Opened);
}
