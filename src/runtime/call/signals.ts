import { SupervisorError } from '../../../supervisor/base/errors.js';
import { MOST_UNREAD_MESSAGES } from '../../../workers/context/dispatch.js';
import { BY_BYTES, packAs, unpack, type Packed } from '../../../workers/values/values.js';

const MOST_UNREAD_MB = 64;

interface Reader {
  readonly owner: object;
  readonly id: number;
  readonly name: string;
  readonly answer: (found: unknown[]) => void;
}

/** The signals for `ctx.waitFor` in one task tree that is not a run. Each goes to the wait that has been open longest. */
export class Signals {
  readonly #unread: { readonly name: string; readonly value: Packed }[] = [];
  #unreadBytes = 0;
  readonly #readers = new Set<Reader>();

  constructor(private readonly task: string) {}

  put(name: string, given: unknown): void {
    const { task } = this;
    const value = packAs(task, 'signal', given, BY_BYTES);
    for (const reader of this.#readers)
      if (reader.name === name) return this.#answer(reader, [unpack(value)]);
    if (
      this.#unread.length >= MOST_UNREAD_MESSAGES ||
      this.#unreadBytes + value.size > MOST_UNREAD_MB * 2 ** 20
    ) {
      const text = `Task "${task}" would have more than ${MOST_UNREAD_MESSAGES} signals, or ${MOST_UNREAD_MB} MB of them, that no ctx.waitFor() has taken.`;
      throw new SupervisorError('ERR_QUEUE_FULL', text, { task });
    }
    this.#unread.push({ name, value });
    this.#unreadBytes += value.size;
  }

  /** Gives a list of the next signal of that name, or an empty one if the wait is withdrawn. */
  take(owner: object, id: number, name: string): Promise<unknown[]> {
    const index = this.#unread.findIndex((signal) => signal.name === name);
    if (index < 0) return new Promise((answer) => this.#readers.add({ owner, id, name, answer }));
    const { value } = this.#unread.splice(index, 1)[0]!;
    this.#unreadBytes -= value.size;
    return Promise.resolve([unpack(value)]);
  }

  withdraw(owner: object, id: number): void {
    for (const reader of this.#readers)
      if (reader.owner === owner && reader.id === id) return this.#answer(reader, []);
  }

  /** The attempt of `owner` has ended. */
  forget(owner: object): void {
    for (const reader of this.#readers) if (reader.owner === owner) this.#readers.delete(reader);
  }

  #answer(reader: Reader, found: unknown[]): void {
    this.#readers.delete(reader);
    reader.answer(found);
  }
}
