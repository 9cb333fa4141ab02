import { SupervisorError } from '../../../supervisor/base/errors.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import { MOST_UNREAD_MESSAGES } from '../../../workers/context/dispatch.js';
import { packAs, Sealed, unseal } from '../../../workers/values/values.js';

/** The messages sent to one call. They stay on the host until they are asked for, so a retry gets the unread. */
export class Inbox {
  readonly #unread: unknown[] = [];
  #readers: ((message: unknown) => void)[] = [];

  constructor(
    private readonly task: string,
    private readonly executor: Executor,
  ) {}

  put(given: unknown): void {
    const { task, executor } = this;
    executor.checkSend?.(task);
    if (this.#unread.length >= MOST_UNREAD_MESSAGES) {
      const text = `Task "${task}" has ${MOST_UNREAD_MESSAGES} messages that it has not read with ctx.receive().`;
      throw new SupervisorError('ERR_QUEUE_FULL', text, { task });
    }
    const message = executor.crossing ? new Sealed(packAs(task, 'message', given, executor.crossing)) : given;
    const reader = this.#readers.shift();
    if (reader) reader(message);
    else this.#keep(message);
  }

  /** For a worker, the message stays sealed. */
  take(): Promise<unknown> {
    const message = new Promise((resolve) =>
      this.#unread.length > 0 ? resolve(this.#shift()) : this.#readers.push(resolve),
    );
    return this.executor.isolation === 'inline' ? message.then(unseal) : message;
  }

  /** The attempt that was waiting has ended. */
  dropReaders(): void {
    this.#readers = [];
  }

  /** The call has settled. */
  clear(): void {
    while (this.#unread.length > 0) this.#shift();
  }

  #keep(message: unknown): void {
    const { task } = this;
    const { queuedBytes } = this.executor;
    if (queuedBytes && !queuedBytes.hasReserve(bytesOf(message))) {
      const text = `A message to task "${task}" was refused: its pool already holds ${queuedBytes.mb} MB of inputs and unread messages. Read them with ctx.receive(), or raise "maxQueueMb".`;
      throw new SupervisorError('ERR_QUEUE_FULL', text, { task, limit: 'maxQueueMb' });
    }
    queuedBytes?.add(bytesOf(message));
    this.#unread.push(message);
  }

  #shift(): unknown {
    const message = this.#unread.shift();
    this.executor.queuedBytes?.remove(bytesOf(message));
    return message;
  }
}

function bytesOf(message: unknown): number {
  return message instanceof Sealed ? message.packed.size : 0;
}
