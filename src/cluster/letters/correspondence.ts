/**
 * Messages between one node and one caller, each delivered once and in order, over letters that may be lost.
 *
 * - Messages are numbered from 0 in each direction. A letter says where its own begin, and how many have come.
 * - The sender keeps a message until it has come. The receiver ignores repeats and reports a gap.
 * - A ping is answered at once, so a lost letter is noticed at the next ping at the latest.
 *
 * It has no clock. Its owners decide when to ping, and when silence has lasted too long.
 */
import { isRecord } from '../../../supervisor/base/options.js';

export interface Header {
  /** The correspondence's name. The node opens it, and never uses a name twice. The field's own name is frozen. */
  readonly link: string;
  /** The sender's id, which names the list that it reads. */
  readonly from: string;
  /** The node's lease, in milliseconds. */
  readonly lease: number;
}

export interface Letter<Message = unknown> extends Header {
  /** The number of the first of `messages`. */
  readonly first: number;
  readonly received: number;
  readonly ping?: true;
  /** Asks for everything from `received` again. */
  readonly gap?: true;
  /** The sender has forgotten the correspondence. */
  readonly last?: true;
  readonly messages: readonly Message[];
}

type Flags = Partial<Record<'ping' | 'gap' | 'last', true>>;

/** What a transport needs of a correspondence. */
export interface Correspondent {
  /** The id of whom it writes to. */
  readonly peer: string;
  /** One or more letters as JSON, with everything that has not been written yet. */
  write(): string[];
}

/** Whoever can write to Redis can put anything in a list of letters. */
export function isLetter<Message>(letter: unknown): letter is Letter<Message> {
  return (
    isRecord(letter) &&
    typeof letter.link === 'string' &&
    typeof letter.from === 'string' &&
    [letter.lease, letter.first, letter.received].every(Number.isFinite) &&
    Array.isArray(letter.messages) &&
    letter.messages.every(Array.isArray)
  );
}

/** Past this many characters that have not been acknowledged, a correspondence is `full`. */
const MOST_KEPT = 32 * 2 ** 20;
/** A letter this long asks for an acknowledgement, so that its messages need not be kept until the next ping. */
const LONG_LETTER = 2 ** 18;
/** A letter that has reached this length takes no more. Results that pile up could pass what a string can hold. */
const FULL_LETTER = 2 ** 22;
/** Nor does one with this many messages, since its reader handles them all in one turn. */
const MOST_MESSAGES = 500;

export class Correspondence<In, Out> implements Correspondent {
  closed = false;
  /** As JSON. The first has the number `#acknowledged`. */
  readonly #kept: string[] = [];
  #keptSize = 0;
  #acknowledged = 0;
  #written = 0;
  #received = 0;
  /** The value of `#received` for which a gap has been reported since the last ping. */
  #missing = -1;
  #flags: Flags = {};

  /** @param post Called when there is something to write. */
  constructor(
    readonly header: Header,
    readonly peer: string,
    private readonly post: (correspondence: Correspondent) => void,
  ) {}

  /** Whether the peer has everything that was sent. */
  get settled(): boolean {
    return this.#kept.length === 0;
  }

  /** Whether messages that can be done without should be dropped. */
  get full(): boolean {
    return this.#keptSize > MOST_KEPT;
  }

  send(message: Out): void {
    if (this.closed) return;
    const text = JSON.stringify(message);
    this.#kept.push(text);
    this.#keptSize += text.length;
    this.post(this);
  }

  ping(): void {
    this.#missing = -1;
    this.#signal({ ping: true });
  }

  /** Writes a last letter, which is not repeated if it is lost. */
  close(): void {
    this.#signal({ last: true });
    this.closed = true;
  }

  /** Returns the messages that are new. */
  read({ first, received, ping, gap, last, messages }: Letter<In>): readonly In[] {
    if (this.closed) return [];
    if (last) this.closed = true;
    const arrived = this.#kept.splice(0, Math.max(0, received - this.#acknowledged));
    for (const text of arrived) this.#keptSize -= text.length;
    this.#acknowledged += arrived.length;
    this.#written = gap ? this.#acknowledged : Math.max(this.#written, this.#acknowledged);
    if (ping || gap) this.#signal({});

    if (first > this.#received) {
      // Every letter that was already on its way has the same gap, and one repeat will do for all.
      if (ping || this.#missing !== this.#received) this.#signal({ gap: true });
      this.#missing = this.#received;
      return [];
    }
    const fresh = messages.slice(this.#received - first);
    this.#received += fresh.length;
    return fresh;
  }

  write(): string[] {
    const letters: string[] = [];
    let messages: string[] = [];
    let size = 0;
    for (const text of this.#kept.slice(this.#written - this.#acknowledged)) {
      if (size >= FULL_LETTER || messages.length === MOST_MESSAGES) {
        // The answers show that a reader with a long way to go is alive.
        letters.push(this.#letter(messages, { ping: true }));
        [messages, size] = [[], 0];
      }
      messages.push(text);
      size += text.length;
    }
    if (letters.length > 0 || size > LONG_LETTER) this.#flags.ping = true;
    letters.push(this.#letter(messages, this.#flags));
    this.#flags = {};
    return letters;
  }

  #letter(messages: readonly string[], flags: Flags): string {
    const head = JSON.stringify({ ...this.header, first: this.#written, received: this.#received, ...flags });
    this.#written += messages.length;
    return `${head.slice(0, -1)},"messages":[${messages.join()}]}`;
  }

  #signal(flags: Flags): void {
    if (this.closed) return;
    Object.assign(this.#flags, flags);
    this.post(this);
  }
}
