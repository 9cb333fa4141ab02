import { now } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import { SMALL_VALUE, type Contents } from '../store/contents.js';
import type { Hold } from '../store/database.js';
import type { Entry, EntryKind } from '../store/schema.js';
import type { WatchedDatabase } from '../store/watched.js';
import type { Appender, Author } from './appender.js';
import { History } from './history.js';

/** What all of a host's ledgers write to and read from. */
export interface Storage {
  readonly db: Pick<WatchedDatabase, 'persist' | 'troubledSince'>;
  readonly contents: Contents;
  readonly appender: Appender;
}

/** Told when an entry has been stored, or else that it never will be. */
type Done = (stored: boolean) => void;

/**
 * One run's entries, for as long as this host holds it. While the database is away its reads and writes are held. Once
 * it is closed nothing more is stored, and its promises never settle, as whoever waits for them is being cancelled.
 */
export class Ledger implements Author {
  readonly uid: string;
  readonly epoch: number;
  /** What has been stored. */
  readonly history = new History();
  live = true;
  /** By their numbers. */
  readonly #unstored = new Map<number, Done[]>();
  #lastSeq = 0;
  #reading = 0;
  /** When a read or write that the database had held up last came to an end. */
  #heldUpAt = -Infinity;
  #busySince = 0;

  constructor(
    { uid, epoch }: Hold,
    private readonly storage: Storage,
    private readonly listener: { lost(): void; stored(): void },
  ) {
    this.uid = uid;
    this.epoch = epoch;
  }

  async load(): Promise<void> {
    for (let more = true; more;) {
      const page = await this.read((contents) => contents.entries(this.uid, this.history.lastSeq));
      for (const entry of page.entries) this.history.add(entry);
      more = page.more;
    }
    this.#lastSeq = this.history.lastSeq;
  }

  append(
    path: string,
    kind: EntryKind,
    detail: number | null,
    value: Buffer | null,
    done: Done = ignore,
  ): void {
    if (!this.live) return done(false);
    this.#beginWork();
    const entry = { seq: ++this.#lastSeq, path, kind, detail, at: Date.now(), value };
    this.#unstored.set(entry.seq, [done]);
    this.storage.appender.add(this, entry);
  }

  /** Like `append`, as a promise. */
  write(
    path: string,
    kind: EntryKind,
    detail: number | null = null,
    value: Buffer | null = null,
  ): Promise<void> {
    return new Promise((resolve) => this.append(path, kind, detail, value, (stored) => stored && resolve()));
  }

  /** Calls back, perhaps at once, when all that has been appended is stored. */
  flush(done: Done): void {
    const latest = this.#unstored.get(this.#lastSeq);
    if (latest) latest.push(done);
    else done(this.live);
  }

  async read<Result>(work: (contents: Contents) => Promise<Result>): Promise<Result> {
    const { db, contents } = this.storage;
    this.#beginWork();
    this.#reading++;
    const result = await db.persist(
      () => work(contents),
      () => this.live,
    );
    this.#reading--;
    this.#endWork();
    return this.live ? (result as Result) : new Promise(ignore);
  }

  valueOf({ seq, value }: Entry): Uint8Array | Promise<Uint8Array> {
    return value ?? this.read((contents) => contents.entryValue(this.uid, seq));
  }

  /** Whether the run has had to wait for a database in trouble since time `at`. */
  heldUpSince(at: number): boolean {
    return this.#heldUpAt >= at || (this.#busy && this.storage.db.troubledSince(this.#busySince));
  }

  close(): void {
    this.live = false;
    const waiting = [...this.#unstored.values()].flat();
    this.#unstored.clear();
    for (const done of waiting) done(false);
  }

  // What the appender tells it.

  stored(entry: Entry): void {
    const { seq, kind, value } = entry;
    const waiting = this.#unstored.get(seq)!;
    this.#unstored.delete(seq);
    this.#endWork();
    // A small Buffer is a part of a larger one, which it would keep alive.
    const isKept = value && (kind === 'note' || value.length <= SMALL_VALUE);
    this.history.add({ ...entry, value: isKept ? new Uint8Array(value) : null });
    for (const done of waiting) done(true);
    this.listener.stored();
  }

  lost(): void {
    this.listener.lost();
  }

  get #busy(): boolean {
    return this.#reading + this.#unstored.size > 0;
  }

  #beginWork(): void {
    if (!this.#busy) this.#busySince = now();
  }

  #endWork(): void {
    if (this.storage.db.troubledSince(this.#busySince)) this.#heldUpAt = now();
    this.#busySince = now();
  }
}
