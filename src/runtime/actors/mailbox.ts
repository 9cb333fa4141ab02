import { afterPendingIo, startTimer } from '../../../supervisor/base/clock.js';
import { deferred, ignore, type Deferred } from '../../../supervisor/base/deferred.js';
import { SupervisorError } from '../../../supervisor/base/errors.js';
import { notRunning } from '../../../supervisor/errors.js';
import { cancelled, timedOut } from '../../../workers/task/errors.js';
import { restoreClasses, type ErrorClass } from '../../../workers/values/error-classes.js';
import { packAs, unpack, type Crossing, type Packed } from '../../../workers/values/values.js';
import { transfer } from '../../../workers/values/transfer.js';
import type { Reply } from './endpoint.js';

/** One incarnation of an actor. */
export interface Occupant {
  invoke(method: string, args: unknown[]): Promise<Reply>;
  /** Kills it, because a call has run past the timeout. */
  crash(error: Error): void;
}

export interface MailboxOptions {
  readonly path: string;
  readonly timeout: number;
  readonly capacity: number;
  readonly crossing: Crossing;
  /** Those whose errors get their prototypes back. */
  readonly errors: readonly ErrorClass[];
}

export interface Sender {
  /** False if it is holding up the very supervisor that would start a successor. */
  readonly patient: boolean;
  /** Whether it has failed since, so that a call of its that has not begun is better not made. */
  gaveUp?(): boolean;
}

interface Letter {
  readonly method: string;
  /** A snapshot, so that what the caller does with its arguments while the call waits changes nothing. */
  readonly args: Packed;
  readonly answer: Deferred<unknown>;
  readonly sender: Sender;
}

/** The calls to one actor. They run one at a time, in order, and those that wait outlast a restart. */
export class ActorMailbox {
  readonly #waiting = new Set<Letter>();
  #occupant: Occupant | undefined;
  #running: Letter | undefined;
  #timer: NodeJS.Timeout | undefined;
  #latest: Promise<unknown> = Promise.resolve();

  constructor(public options: MailboxOptions) {}

  /** Whether the call that is running, if any, can wait for a restart. */
  get patient(): boolean {
    return this.#running?.sender.patient ?? true;
  }

  /** Resolves when the calls that have been made so far have all been answered. */
  get emptied(): Promise<unknown> {
    return this.#latest;
  }

  call(method: string, args: unknown, sender: Sender): Promise<unknown> {
    const { path, capacity, crossing } = this.options;
    if (this.#waiting.size >= capacity) {
      throw new SupervisorError(
        'ERR_QUEUE_FULL',
        `Actor "${path}" already has ${capacity} calls waiting. Raise its "maxQueue".`,
        { path },
      );
    }
    const letter = {
      method,
      args: packAs(`${path}.${method}`, 'arguments', args, crossing),
      answer: deferred<unknown>(),
      sender,
    };
    this.#waiting.add(letter);
    this.#latest = letter.answer.promise.then(ignore, ignore);
    this.#next();
    return letter.answer.promise;
  }

  moveIn(occupant: Occupant): void {
    this.#occupant = occupant;
    this.#next();
  }

  /** Gives `occupant` no more calls. Resolves when the one that it is running has been answered. */
  async giveNotice(occupant: Occupant): Promise<void> {
    if (this.#occupant !== occupant) return;
    this.#occupant = undefined;
    await this.#running?.answer.promise.catch(ignore);
  }

  /** The incarnation has ended, and with it the call that it was running. */
  moveOut(error: Error): void {
    this.#occupant = undefined;
    if (this.#running) this.#answer(this.#running, { error });
  }

  /** Refuses the calls that cannot wait for a successor: all of them, if none is `coming`. */
  turnAway(coming: boolean): void {
    for (const letter of this.#waiting) {
      if (coming && letter.sender.patient) continue;
      this.#waiting.delete(letter);
      letter.answer.reject(notRunning(this.options.path));
    }
  }

  #next(): void {
    const occupant = this.#occupant;
    const letter = occupant && !this.#running && this.#takeLetter();
    if (!letter) return;
    this.#running = letter;

    const { path, timeout } = this.options;
    const expire = (): void => {
      if (this.#running !== letter) return;
      const error = timedOut(`${path}.${letter.method}`, 'timeout', timeout);
      this.moveOut(error);
      occupant.crash(error);
    };
    const watch = (): void => {
      if (this.#running === letter) this.#timer = startTimer(timeout, () => afterPendingIo(expire));
    };
    // Not before the call has left: the caller may keep this thread for a while yet.
    if (timeout !== Infinity) setImmediate(watch);
    const args = unpack(letter.args) as unknown[];
    if (letter.args.moved) transfer(args, letter.args.parcel!.transferList);
    letter.args.release();
    occupant.invoke(letter.method, args).then(
      (reply) => this.#answer(letter, reply),
      (error: Error) => this.#answer(letter, { error }),
    );
  }

  #takeLetter(): Letter | undefined {
    for (const letter of this.#waiting) {
      this.#waiting.delete(letter);
      if (!letter.sender.gaveUp?.()) return letter;
      letter.answer.reject(cancelled(`${this.options.path}.${letter.method}`, 'its caller has failed.'));
    }
    return undefined;
  }

  #answer(letter: Letter, { value, error }: Reply): void {
    if (this.#running !== letter) return;
    this.#running = undefined;
    clearTimeout(this.#timer);
    if (error) restoreClasses(error, this.options.errors);
    if (error) letter.answer.reject(error);
    else letter.answer.resolve(value);
    this.#next();
  }
}
