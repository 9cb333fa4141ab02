import { afterPromises, nextTurn } from '../../../supervisor/base/timers.js';
import type { Hold } from '../store/database.js';
import type { Entry } from '../store/schema.js';
import type { WatchedDatabase } from '../store/watched.js';

/** One commit takes at most this much, or else one entry. */
const MOST_ENTRIES = 2000;
const MOST_BYTES = 8 * 2 ** 20;

/** A run that has entries to store. */
export interface Author extends Hold {
  /** False once it has been let go of. Its entries are then dropped. */
  readonly live: boolean;
  /** Called for its entries in order. */
  stored(entry: Entry): void;
  /** Its hold was no longer good. */
  lost(): void;
}

/** Stores the entries of all of a host's runs. Those that come during one commit share the next. A commit that fails is tried again. */
export class Appender {
  readonly #queue: (readonly [Author, Entry])[] = [];
  #writing = false;

  constructor(private readonly db: Pick<WatchedDatabase, 'append' | 'persist'>) {}

  add(author: Author, entry: Entry): void {
    this.#queue.push([author, entry]);
    if (!this.#writing) void this.#writeAll();
  }

  async #writeAll(): Promise<void> {
    this.#writing = true;
    while (this.#queue.length > 0) {
      await nextTurn();
      let batch = this.#take();
      const held = await this.db.persist(
        () => this.db.append(batch),
        () => (batch = batch.filter(([author]) => author.live)).length > 0,
      );
      await tell(batch, new Set(held));
    }
    this.#writing = false;
  }

  #take(): (readonly [Author, Entry])[] {
    let bytes = 0;
    const full = this.#queue.findIndex(
      ([, { value }], index) => (bytes += value?.length ?? 0) > MOST_BYTES || index === MOST_ENTRIES,
    );
    return this.#queue.splice(0, full < 0 ? Infinity : Math.max(full, 1));
  }
}

/** Outcomes reach a body by ways of different lengths, so each gets there before the run's next one sets out. */
async function tell(batch: readonly (readonly [Author, Entry])[], held: ReadonlySet<string>): Promise<void> {
  const told = new Set<Author>();
  for (const [author, entry] of batch) {
    if (told.has(author)) {
      told.clear();
      await new Promise<void>(afterPromises);
    }
    told.add(author);
    if (!author.live) continue;
    if (held.has(author.uid)) author.stored(entry);
    else author.lost();
  }
}
