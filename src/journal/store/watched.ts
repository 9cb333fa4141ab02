import { now } from '../../../supervisor/base/clock.js';
import { deferred, type Deferred } from '../../../supervisor/base/deferred.js';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import { realTimer } from '../../../supervisor/base/timers.js';
import type { Database, Dialect, Hold, Statement } from './database.js';
import type { Entry } from './schema.js';

/** A failure shows in health for this long. Whatever is held tries again sooner than that. */
const SHOWN_MS = 3000;
/** An answer that takes this long is trouble too. */
const SLOW_MS = 3000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;

/** A database, and how it has been faring. */
export class WatchedDatabase implements Database {
  readonly name: string;
  readonly dialect: Dialect;
  readonly shared: boolean;
  /** When each unanswered query was made, oldest first. */
  readonly #asked = new Set<{ readonly at: number }>();
  #failure: { readonly at: number; readonly error: Error } | undefined;
  #troubledAt = -Infinity;
  #answered: Deferred<void> | undefined;

  /** @param onFailure Told of the first failure after a time without any. */
  constructor(
    private readonly db: Database,
    private readonly onFailure: (error: Error) => void,
  ) {
    ({ name: this.name, dialect: this.dialect, shared: this.shared } = db);
  }

  get present(): boolean {
    return this.db.present;
  }

  /** What is wrong with it now. */
  get problem(): string | undefined {
    if (this.#failure && now() - this.#failure.at < SHOWN_MS) return messageOf(this.#failure.error);
    if (this.#waitedMs >= SLOW_MS)
      return `The journal ${this.name} has not answered for ${Math.floor(this.#waitedMs / 1000)} s.`;
    return this.present
      ? undefined
      : `The journal ${this.name} has lost its connection, and this host takes no runs until that is back.`;
  }

  /** Whether it has failed, or been slow, since time `at`. */
  troubledSince(at: number): boolean {
    return this.#troubledAt >= at || this.#waitedMs >= SLOW_MS;
  }

  /** Tries `work` until it succeeds, or gives undefined once it is no longer `wanted`. */
  async persist<Result>(work: () => Promise<Result>, wanted: () => boolean): Promise<Result | undefined> {
    for (let pause = FIRST_PAUSE_MS; wanted(); pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      try {
        return await work();
      } catch {
        // It shows in `problem`.
        await new Promise<void>((resolve) => realTimer(pause, resolve).unref());
      }
    }
    return undefined;
  }

  open(host: number | undefined): Promise<void> {
    return this.db.open(host);
  }

  query<Row>(...statement: Statement): Promise<Row[]> {
    return this.#watch(this.db.query(...statement));
  }

  transaction<Row>(...statements: Statement[]): Promise<Row[]> {
    return this.#watch(this.db.transaction(...statements));
  }

  append(entries: readonly (readonly [Hold, Entry])[]): Promise<string[]> {
    return this.#watch(this.db.append(entries));
  }

  /** What has been asked is answered first. */
  async close(): Promise<void> {
    if (this.#asked.size > 0) await (this.#answered ??= deferred()).promise;
    await this.db.close();
  }

  abort(): void {
    this.db.abort();
  }

  get #waitedMs(): number {
    const [oldest] = this.#asked;
    return oldest ? now() - oldest.at : 0;
  }

  async #watch<Result>(answer: Promise<Result>): Promise<Result> {
    const asked = { at: now() };
    this.#asked.add(asked);
    try {
      return await answer;
    } catch (thrown) {
      const [at, error] = [now(), toError(thrown)];
      if (!this.#failure || at - this.#failure.at >= SHOWN_MS) this.onFailure(error);
      this.#failure = { at, error };
      this.#troubledAt = at;
      throw error;
    } finally {
      if (now() - asked.at >= SLOW_MS) this.#troubledAt = now();
      this.#asked.delete(asked);
      if (this.#asked.size === 0) this.#answered?.resolve();
    }
  }
}
