import { SupervisorError } from '../../supervisor/errors.js';
import { MOST_UNREAD_MESSAGES } from '../../workers/dispatch.js';

/** The messages sent to one call. They stay on the host until they are asked for, so a retry gets the unread. */
export class Inbox {
  readonly #unread: unknown[] = [];
  #readers: ((message: unknown) => void)[] = [];

  constructor(private readonly task: string) {}

  put(message: unknown): void {
    const reader = this.#readers.shift();
    if (reader) return reader(message);
    if (this.#unread.length >= MOST_UNREAD_MESSAGES) {
      const text = `Task "${this.task}" has ${MOST_UNREAD_MESSAGES} messages that it has not read with ctx.receive().`;
      throw new SupervisorError('ERR_QUEUE_FULL', text, { task: this.task });
    }
    this.#unread.push(message);
  }

  take(): Promise<unknown> {
    return new Promise((resolve) =>
      this.#unread.length > 0 ? resolve(this.#unread.shift()) : this.#readers.push(resolve),
    );
  }

  /** The attempt that was waiting has ended. */
  dropReaders(): void {
    this.#readers = [];
  }
}
