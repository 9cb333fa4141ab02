import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { ignore } from '../../../supervisor/base/deferred.js';
import { Stint } from '../../../supervisor/base/stint.js';
import type { QueueAddress } from '../redis/address.js';
import { ANSWER_MS, RedisConnection } from '../redis/connection.js';
import { script } from '../redis/script.js';
import { watchSentinels } from '../redis/sentinels.js';
import { limited, type Report } from '../report.js';
import { isLetter, type Correspondent, type Letter } from './correspondence.js';
import type { Peers } from '../redis/peers.js';

/** Letters to someone who has died are kept this long after the last one. */
const KEEP_MS = 60_000;
const BLOCK_SECONDS = ANSWER_MS / 2000;
const LETTERS_PER_READ = 64;
const PAUSE_MS = 100;
const LINGER_MS = 8;

/**
 * A server that is full lets a script go on if its first write took no memory. Letters have to pass then, because
 * it is claims that empty the queue, and pings that keep running tasks alive.
 */
const append = script(
  'append',
  `redis.call('PEXPIRE', KEYS[1], ${KEEP_MS})
   redis.call('RPUSH', KEYS[1], ARGV[1])
   redis.call('PEXPIRE', KEYS[1], ${KEEP_MS})`,
);

/** A list in Redis that others write to, and the way to theirs. A letter may be lost: see `Correspondence`. */
export class LetterTransport<Message> {
  /** For every command that does not block. */
  readonly connection: RedisConnection;
  readonly #reader: RedisConnection;
  readonly #sentinels: Pick<RedisConnection, 'open' | 'close'>[];
  readonly #reportJunk: Report;
  readonly #due = new Set<Correspondent>();
  #sending: Promise<void> | undefined;
  #lingering: NodeJS.Timeout | undefined;
  /** Whether anything that is due may not linger. */
  #urgent = false;
  #closed = false;

  constructor(
    peers: Peers,
    private readonly address: QueueAddress,
    readonly id: string,
    report: Report,
  ) {
    this.connection = new RedisConnection(peers, address, report);
    this.#reader = new RedisConnection(peers, address);
    this.#reportJunk = limited(report);
    this.#sentinels = watchSentinels(peers, address, () => {
      this.connection.reconnect();
      this.#reader.reconnect();
    });
  }

  get problem(): string | undefined {
    return this.connection.problem ?? this.#reader.problem;
  }

  /** Resolves when the first try at connecting is over, either way. */
  async open(deliver: (letter: Letter<Message>) => void): Promise<void> {
    for (const sentinel of this.#sentinels) void sentinel.open();
    await Promise.all([this.connection.open(), this.#reader.open()]);
    void this.#listen(deliver);
  }

  /** Has `correspondence` write a letter soon. One round trip is under way at a time, so letters grow with the load. */
  readonly post = (correspondence: Correspondent): void => {
    this.#due.add(correspondence);
    void this.flush();
  };

  /** Like `post`, but waits a few milliseconds for more to share the letter. */
  postLazily(correspondence: Correspondent): void {
    this.#due.add(correspondence);
    this.#lingering ??= setTimeout(() => void this.flush(), LINGER_MS);
  }

  /** Resolves when what has been posted is in Redis, or lost. */
  flush(): Promise<void> {
    this.#urgent = true;
    return (this.#sending ??= this.#send());
  }

  close(): void {
    this.#closed = true;
    for (const connection of [this.connection, this.#reader, ...this.#sentinels]) connection.close();
  }

  #keyOf(id: string): string {
    return this.address.key(`mailbox:${id}`);
  }

  async #send(): Promise<void> {
    do {
      await nextTurn();
      clearTimeout(this.#lingering);
      this.#lingering = undefined;
      this.#urgent = false;
      const letters = [...this.#due].map(
        (correspondence) => [this.#keyOf(correspondence.peer), correspondence.write()] as const,
      );
      this.#due.clear();
      if (letters.length > 0) await this.connection.ask((redis) => push(redis, letters)).catch(ignore);
    } while (this.#urgent);
    this.#sending = undefined;
  }

  async #listen(deliver: (letter: Letter<Message>) => void): Promise<void> {
    const key = this.#keyOf(this.id);
    while (!this.#closed) {
      const letters = await this.#reader.ask((redis) => pop(redis, key)).catch(ignore);
      if (!letters) await sleep(PAUSE_MS, undefined, { ref: false });
      const stint = new Stint(1);
      for (const text of letters ?? []) {
        if (stint.spent()) await stint.rest();
        try {
          const letter: unknown = JSON.parse(text);
          if (!isLetter<Message>(letter)) throw new TypeError('It is not a letter.');
          if (!this.#closed) deliver(letter);
        } catch {
          this.#reportJunk('warn', `A message in ${key} could not be read, and was dropped.`);
        }
      }
    }
  }
}

function push(redis: Redis, letters: (readonly [key: string, texts: string[]])[]): Promise<unknown> {
  return Promise.all(letters.flatMap(([key, texts]) => texts.map((text) => append(redis, [key], [text]))));
}

/** Waits for one letter, and takes those behind it too. */
async function pop(redis: Redis, key: string): Promise<string[]> {
  const [first, rest] = await Promise.all([
    redis.blpop(key, BLOCK_SECONDS),
    redis.lpop(key, LETTERS_PER_READ),
  ]);
  return [...(first ? [first[1]] : []), ...(rest ?? [])];
}
