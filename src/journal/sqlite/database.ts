import { once } from 'node:events';
import { createRequire, isBuiltin } from 'node:module';
import threads, { type Worker } from 'node:worker_threads';
import { deferred, type Deferred } from '../../../supervisor/base/deferred.js';
import { ownFile } from '../../extension.js';
import { importPeer } from '../../shared/peer.js';
import { locked, newerFormat, notAJournal, unavailable } from '../errors.js';
import type { Database, Dialect, Hold, Statement } from '../store/database.js';
import { FORMAT, type Entry } from '../store/schema.js';
import type { Answer, Job, Opened, Setup } from './protocol.js';

const DIALECT: Dialect = {
  prefix: '',
  skipLocked: '',
  among: (parameter) => `IN (SELECT value FROM json_each(${parameter}))`,
  // This one has the lock.
  holderHasGone: 'TRUE',
};

const HOLDS = `SELECT uid FROM runs WHERE (uid, epoch) IN (SELECT value ->> 0, value ->> 1 FROM json_each($1))`;
const APPEND = `INSERT INTO entries (run, seq, path, kind, detail, at, value)
  SELECT uid, $3, $4, $5, $6, $7, $8 FROM runs WHERE uid = $1 AND epoch = $2 ON CONFLICT DO NOTHING`;

/** A journal in one SQLite file. `thread.ts` does the work. */
export class SqliteDatabase implements Database {
  readonly dialect = DIALECT;
  readonly shared = false;
  readonly present = true;
  readonly name: string;
  readonly #asked = new Map<number, Deferred<unknown[]>>();
  #thread: Worker | undefined;
  #exited: Promise<unknown> | undefined;
  /** Why nothing more can be asked. */
  #end: Error | undefined;
  #lastId = 0;

  constructor(private readonly path: string) {
    this.name = `"${path}"`;
  }

  async open(host: number | undefined): Promise<void> {
    const workerData: Setup = { path: this.path, driver: await findDriver(), isHost: host !== undefined };
    // `node:sqlite` warns that it is experimental, which the application can do nothing about.
    const options = { workerData, execArgv: ['--no-warnings'], name: 'overtree journal' };
    // Turbopack takes a `new Worker()` whose path it cannot work out to mean every file in the folder, and fails on some.
    const thread = (this.#thread = new (Reflect.get(threads, 'Worker'))(
      ownFile('lib/cjs/sqlite.cjs'),
      options,
    ));
    thread.on('error', (error) => this.#fail(error));
    this.#exited = new Promise((resolve) => thread.once('exit', resolve)).then(() =>
      this.#fail(new Error('it is closed')),
    );
    const [opened] = (await once(thread, 'message').catch((error: unknown) => {
      throw unavailable(this.name, error);
    })) as [Opened];
    thread.on('message', (answers: Answer[]) => answers.forEach((answer) => this.#answered(answer)));

    if (opened.state === 'failed') throw unavailable(this.name, new Error(opened.error));
    if (opened.state === 'open') {
      if (opened.format > FORMAT) throw newerFormat(this.name, opened.format, FORMAT);
    } else if (opened.state === 'locked') throw locked(this.name);
    else
      throw notAJournal(
        this.name,
        host === undefined ? 'Check the path.' : 'It has other tables. Give the journal a file of its own.',
      );
  }

  query<Row>(...statement: Statement): Promise<Row[]> {
    return this.transaction(statement);
  }

  transaction<Row>(...statements: Statement[]): Promise<Row[]> {
    if (this.#end) return Promise.reject(unavailable(this.name, this.#end));
    const job: Job = { id: ++this.#lastId, statements };
    const answer = deferred<unknown[]>();
    this.#asked.set(job.id, answer);
    this.#thread!.postMessage(job);
    return answer.promise as Promise<Row[]>;
  }

  async append(entries: readonly (readonly [Hold, Entry])[]): Promise<string[]> {
    const holds = [...new Set(entries.map(([hold]) => hold))].map(({ uid, epoch }) => [uid, epoch]);
    const inserts = entries.map(([{ uid, epoch }, { seq, path, kind, detail, at, value }]): Statement => [
      APPEND,
      uid,
      epoch,
      seq,
      path,
      kind,
      detail,
      at,
      value,
    ]);
    return (await this.transaction<Hold>([HOLDS, holds], ...inserts)).map(({ uid }) => uid);
  }

  async close(): Promise<void> {
    this.#end ??= new Error('it is closed');
    this.#thread?.postMessage('close');
    await this.#exited;
  }

  abort(): void {
    void this.close();
    this.#thread?.unref();
  }

  #answered(answer: Answer): void {
    const { resolve, reject } = this.#asked.get(answer.id)!;
    this.#asked.delete(answer.id);
    if ('rows' in answer) resolve(answer.rows);
    else reject(unavailable(this.name, new Error(answer.error)));
  }

  #fail(error: Error): void {
    this.#end ??= error;
    for (const { reject } of this.#asked.values()) reject(unavailable(this.name, error));
    this.#asked.clear();
  }
}

/** Node's own SQLite, or else the path of better-sqlite3, which only the thread loads. */
async function findDriver(): Promise<string> {
  if (isBuiltin('node:sqlite')) return 'node:sqlite';
  const resolve = (): string => createRequire(import.meta.url).resolve('better-sqlite3');
  return importPeer(`sqliteJournal() on Node ${process.versions.node}`, ['better-sqlite3'], resolve);
}
