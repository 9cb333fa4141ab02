import { AsyncResource } from 'node:async_hooks';
import { randomInt } from 'node:crypto';
import { now, unhurriedClock } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import { soon } from '../../../supervisor/base/timers.js';
import { settlesWithin } from '../../../supervisor/base/wait.js';
import {
  restoreClasses,
  type JournalHealth,
  type JournalHost,
  type JournalSession,
} from '../../extension.js';
import type { RunHandle, Runs } from '../../index.js';
import { closed, leftUnfinished } from '../errors.js';
import type { Settings } from '../options.js';
import { Appender } from '../run/appender.js';
import { ActorTable } from '../store/actors.js';
import { Contents } from '../store/contents.js';
import type { Database } from '../store/database.js';
import { HoldTable } from '../store/holds.js';
import { RunTable, type RunRow } from '../store/runs.js';
import { Values } from '../store/values.js';
import { WatchedDatabase } from '../store/watched.js';
import { Census } from './census.js';
import { Handles } from './handles.js';
import { Operator } from './operator.js';
import { Rounds } from './rounds.js';
import { Scheduler } from './scheduler.js';
import { Starter } from './starter.js';

const EXPIRED_AT_ONCE = 1000;
const EXPIRE_EVERY_MS = 60_000;
/** How long a database has to take back the runs, and close. */
const CLOSE_MS = 5000;

/** One supervisor's use of a journal: its parts, how they are joined, and how they start and stop. */
export class Session implements JournalSession {
  readonly runs: Runs;
  readonly actors: ActorTable;
  /** A run is the same whoever has started it, so it begins outside that caller's AsyncLocalStorage. */
  readonly #home = new AsyncResource('overtree.journal');
  readonly #db: WatchedDatabase;
  readonly #table: RunTable;
  readonly #holds: HoldTable;
  readonly #scheduler: Scheduler;
  readonly #handles: Handles;
  readonly #census: Census;
  readonly #rounds: Rounds;
  /** The `uid`s of the runs that it may take. Undefined if it may take any. */
  readonly #only: string[] | undefined;
  #expireAt = 0;
  #opened = false;
  #closed: Promise<void> | undefined;

  constructor(
    private readonly host: JournalHost,
    database: Database,
    private readonly settings: Settings,
  ) {
    const { tasks, concurrency, maxValueMb, maxChildren } = settings;
    const db = (this.#db = new WatchedDatabase(database, (err) => {
      if (!this.#closed)
        host.log({
          level: 'error',
          fields: { err },
          message: 'The journal has failed. Runs are held until it works again.',
        });
    }));
    const values = new Values(maxValueMb);
    const table = (this.#table = new RunTable(db));
    this.#only = settings.startedOnly ? [] : undefined;
    const holds = (this.#holds = new HoldTable(db, randomInt(1, 2 ** 48), [...tasks.keys()], this.#only));
    this.actors = new ActorTable(db, values);
    this.#census = new Census(table, (task) => tasks.has(task));
    this.#rounds = new Rounds({ poll: () => this.#poll(), claim: () => this.#scheduler.claim() });
    this.#scheduler = new Scheduler(
      { host, db, holds, values, limits: settings, contents: new Contents(db), appender: new Appender(db) },
      tasks,
      concurrency,
      {
        changed: (...change) => ((this.#census.stale = true), this.#handles.changed(...change)),
        event: (uid, event) => this.#handles.event(uid, event),
        nudge: () => this.#rounds.nudge(),
      },
    );
    const starter = new Starter({ ...host, number: holds.host }, tasks, table, values, this.#scheduler);
    this.runs = this.#face(starter, new Operator(table, values, Math.min(maxChildren, 2 ** 31 - 1)));
    // When it has closed, what follows says so.
    const exists = async (uid: string) =>
      this.#closed !== undefined || (await table.findAll([uid])).length > 0;
    this.#handles = new Handles(table, { ...this.runs, exists }, (task, error) =>
      restoreClasses(error, [...(tasks.get(task)?.policy.errors ?? []), ...host.errors]),
    );
  }

  health(): JournalHealth {
    const { counts, warnings } = this.#census;
    const problem = this.#closed ? undefined : this.#db.problem;
    return { runs: { ...counts }, reasons: problem === undefined ? [] : [problem], warnings };
  }

  async open(): Promise<void> {
    await this.#db.open(this.#holds.host);
    this.#opened = true;
    await this.#freeOrphans();
    await this.#census.refresh();
  }

  resume(): void {
    this.#scheduler.taking = true;
    this.#rounds.start();
  }

  drain(): void {
    this.#scheduler.drain();
  }

  letGo(): void {
    this.#scheduler.dropAll(new Error('The supervisor is stopping, and leaves the run to the next start.'));
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    this.letGo();
    this.#handles.close((runId) => leftUnfinished(runId, this.host.name));
    if (!(await settlesWithin(this.#leave(), CLOSE_MS, unhurriedClock))) this.#db.abort();
  }

  async #leave(): Promise<void> {
    await this.#rounds.stop();
    // If this fails they are taken for the runs of a host that has died, which costs each one resume.
    if (this.#opened) await this.#holds.releaseAll().catch(ignore);
    await this.#db.close();
  }

  /** Only the audit has to be over before runs are claimed. The rest are looked after beside that. */
  async #poll(): Promise<void> {
    const scheduler = this.#scheduler;
    void this.#census.refresh().catch(ignore);
    void this.#expire().catch(ignore);
    await Promise.allSettled([
      scheduler.audit(),
      scheduler.taking && this.#db.present && (this.#db.shared || this.#only) && this.#freeOrphans(),
      this.#handles.poll((uid) => scheduler.find(uid) !== undefined),
    ]);
  }

  async #freeOrphans(): Promise<void> {
    const runs = await this.#holds.freeOrphans();
    if (runs === 0) return;
    this.#census.stale = true;
    this.host.log({
      level: 'warn',
      fields: { runs },
      message: 'Runs whose host has died are being resumed.',
    });
  }

  async #expire(): Promise<void> {
    const { retention, tasks } = this.settings;
    if (now() < this.#expireAt || retention === Infinity) return;
    this.#expireAt = Infinity;
    try {
      for (let deleted = EXPIRED_AT_ONCE; deleted === EXPIRED_AT_ONCE && !this.#closed;) {
        deleted = await this.#table.expire([...tasks.keys()], Date.now() - retention, EXPIRED_AT_ONCE);
        this.#census.stale ||= deleted > 0;
      }
    } finally {
      this.#expireAt = now() + Math.min(retention, EXPIRE_EVERY_MS);
    }
  }

  /** `row` is as a change has just left it. */
  #changed({ uid, epoch, status }: RunRow): void {
    this.#census.stale = true;
    this.#handles.changed(uid, epoch, status);
    if (status === 'queued') this.#rounds.nudge();
  }

  async #handleOn(row: RunRow): Promise<RunHandle<never>> {
    const handle = await this.#handles.of(row);
    if (this.#closed) this.#handles.close((runId) => leftUnfinished(runId, this.host.name));
    return handle as RunHandle<never>;
  }

  #face(starter: Starter, operator: Operator): Runs {
    const whileOpen =
      <Given extends unknown[], Result>(method: (...given: Given) => Promise<Result>) =>
      (...given: Given): Promise<Result> =>
        this.#closed ? Promise.reject(closed(this.host.name)) : method(...given);

    return {
      start: whileOpen(async (task: unknown, input?: unknown, options?: unknown) => {
        const { row, begin } = await starter.start(task, input, options);
        this.#only?.push(row.uid);
        // After its starter has had the handle, and the chance to ask for its events.
        if (begin) this.#home.runInAsyncScope(soon, undefined, begin);
        this.#changed(row);
        return this.#handleOn(row);
      }),
      get: whileOpen(async (runId) => {
        const row = await operator.find(runId);
        return row && this.#handleOn(row);
      }),
      list: whileOpen((filter?: unknown) => operator.list(filter)),
      signal: whileOpen(async (runId, name, value?: unknown) => {
        const row = await operator.signal(runId, name, value);
        this.#scheduler.find(row.uid)?.signalled();
        this.#changed(row);
      }),
      cancel: whileOpen(async (runId, reason?: unknown) => {
        const { row, outcome } = (await operator.cancel(runId, reason)) ?? {};
        if (!row) return;
        this.#scheduler.find(row.uid)?.drop(reason);
        this.#census.stale = true;
        this.#handles.changed(row.uid, row.epoch, row.status, outcome);
      }),
      retry: whileOpen(async (runId) => {
        const row = await operator.retry(runId);
        this.#changed(row);
        return this.#handleOn(row);
      }),
      delete: whileOpen(async (runId) => {
        const row = await operator.delete(runId);
        if (row) this.#changed(row);
        return row !== undefined;
      }),
    };
  }
}
