import { deferred, type Deferred } from '../../supervisor/base/deferred.js';
import type { TaskEvent } from '../task/execution.js';
import { weigh } from '../util/weigh.js';

/** What each shelf keeps for a reader that is late or slow. */
const MOST_EVENTS = 10_000;
const MOST_BYTES = 32 * 2 ** 20;
/** An event that is heavier than this is kept only until it has been read. */
const LARGE_BYTES = 64 * 1024;

interface Entry {
  /** Undefined once it has been let go of. */
  event: TaskEvent | undefined;
  /** Its place among all the log's events. */
  readonly order: number;
  readonly bytes: number;
}

/** The latest events of one kind, numbered from 0. */
class Shelf {
  /** Those before this have been pushed out. */
  first = 0;
  count = 0;
  /** A ring, once it is full. */
  readonly #entries: Entry[] = [];
  #bytes = 0;

  at(index: number): Entry | undefined {
    return index < this.count ? this.#entries[index % MOST_EVENTS] : undefined;
  }

  add(entry: Entry): void {
    if (this.count - this.first === MOST_EVENTS) this.letGo(this.first++);
    this.#entries[this.count++ % MOST_EVENTS] = entry;
    this.#bytes += entry.bytes;
  }

  /** The newest stays, whatever it weighs. */
  trim(): void {
    while (this.#bytes > MOST_BYTES && this.first < this.count - 1) this.letGo(this.first++);
  }

  letGo(index: number): void {
    const entry = this.at(index)!;
    if (entry.event) this.#bytes -= entry.bytes;
    entry.event = undefined;
  }
}

/** The kinds are kept apart, so that a flood of one cannot push out another. */
const enum Kind {
  Own,
  Descendant,
  Emitted,
}

/** The latest events of one call, which any number of readers can follow from the start. */
export class EventLog {
  /** How many events a reader has missed. */
  dropped = 0;
  /** By `Kind`. */
  readonly #shelves: (Shelf | undefined)[] = [];
  /** For each reader, the next event on each shelf. */
  #readers: Set<number[]> | undefined;
  #count = 0;
  /** The call's own, which its first event tells. */
  #depth = 0;
  #closed = false;
  #changed: Deferred<void> | undefined;
  /** Set while a reader that had caught up has not had its turn. It is no slower for what comes in one batch. */
  #waking = false;

  push(event: TaskEvent): void {
    if (this.#closed) return;
    if (this.#count === 0) this.#depth = event.execution.depth;
    const own = event.execution.depth === this.#depth;
    const kind = event.type === 'task.event' ? Kind.Emitted : own ? Kind.Own : Kind.Descendant;
    const shelf = (this.#shelves[kind] ??= new Shelf());
    // The handle holds its own outcome in any case.
    shelf.add({ event, order: this.#count++, bytes: own && event.type === 'task.end' ? 0 : weigh(loadOf(event)) });
    this.#wake();
    if (!this.#waking) shelf.trim();
  }

  /** So many events never got here. */
  missed(count: number): void {
    this.dropped += count;
  }

  close(): void {
    this.#closed = true;
    this.#wake();
  }

  async *read(): AsyncGenerator<TaskEvent, void> {
    const next = [0, 0, 0];
    (this.#readers ??= new Set()).add(next);
    try {
      for (;;) {
        const event = this.#take(next);
        if (event) yield event;
        else if (this.#closed) return;
        else {
          await (this.#changed ??= deferred()).promise;
          this.#waking = false;
        }
      }
    } finally {
      this.#readers.delete(next);
    }
  }

  /** The oldest event that is left for the reader who has got as far as `next`. */
  #take(next: number[]): TaskEvent | undefined {
    let oldest: { kind: number; entry: Entry } | undefined;
    for (const [kind, shelf] of this.#shelves.entries()) {
      if (!shelf) continue;
      let index = Math.max(next[kind]!, shelf.first);
      while (index < shelf.count && !shelf.at(index)!.event) index++;
      this.dropped += index - next[kind]!;
      const entry = shelf.at((next[kind] = index));
      if (entry && (!oldest || entry.order < oldest.entry.order)) oldest = { kind, entry };
    }
    if (!oldest) return undefined;
    const { kind } = oldest;
    const { event, bytes } = oldest.entry;
    const index = next[kind]!++;
    if (bytes > LARGE_BYTES && [...this.#readers!].every((other) => other[kind]! > index))
      this.#shelves[kind]!.letGo(index);
    return event;
  }

  #wake(): void {
    if (!this.#changed) return;
    this.#changed.resolve();
    this.#changed = undefined;
    this.#waking = true;
  }
}

/** The part of an event that is the user's. */
function loadOf(event: TaskEvent): unknown {
  if (event.type === 'task.end') return event.outcome.error ?? event.outcome.value;
  if (event.type === 'task.event') return event.data;
  return 'error' in event ? event.error : undefined;
}
