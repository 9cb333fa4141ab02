import type { Redis, RedisOptions } from 'ioredis';
import { backoffDelay, type Backoff } from '../../../supervisor/base/backoff.js';
import { now } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import type { Report } from '../report.js';
import type { QueueAddress, ServerAddress } from './address.js';
import type { Peers } from './peers.js';

/** A connection that says nothing for this long is dropped and made again. */
export const ANSWER_MS = 10_000;
/** How long a refused command counts as a problem. */
const REFUSAL_MS = 3000;
const RECONNECT: Backoff = { initial: 50, max: 500, factor: 2, jitter: 0.2 };

export const CLIENT_OPTIONS = {
  protocol: 2,
  connectTimeout: 5000,
  disconnectTimeout: 200,
  keepAlive: 10_000,
} as const satisfies RedisOptions;

export function reconnectDelay(failures: number): number {
  return backoffDelay(RECONNECT, failures);
}

/**
 * A connection that keeps coming back, and never keeps the process alive. It holds nothing back and repeats
 * nothing: a command is rejected at once while the server is away, and whoever sent it decides what follows.
 */
export class RedisConnection<Address extends ServerAddress = QueueAddress> {
  readonly redis: Redis;
  /** Since when it has been up. Infinity while it is not. */
  readySince = Infinity;
  /** Whether the server is there but will not have it, as for a wrong password. */
  turnedAway = false;
  #outage: string | undefined;
  #refusal = { message: '', at: -Infinity };
  #failures = 0;
  /** Whether it is being dropped to look for the primary, which is no outage. */
  #moving = false;
  #closed = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    { Redis }: Peers,
    readonly address: Address,
    private readonly report: Report = ignore,
  ) {
    this.redis = new Redis(address.url, {
      ...CLIENT_OPTIONS,
      ...address.clientOptions,
      lazyConnect: true,
      enableOfflineQueue: false,
      // Its own timers for reconnecting would keep the process alive.
      retryStrategy: () => null,
      sentinelRetryStrategy: () => null,
    });
    this.redis.on('connect', () => this.redis.stream.unref());
    this.redis.on('ready', () => this.#up());
    this.redis.on('error', (error: Error) => {
      this.#down(error);
      // Told that there is no such database, ioredis would carry on in database 0.
      if (isReply(error)) this.#drop();
    });
    this.redis.on('end', () => {
      this.readySince = Infinity;
      if (this.#closed) return;
      if (!this.#outage && !this.#moving) this.#down('the connection was closed');
      this.#moving = false;
      this.#timer = setTimeout(() => void this.open(), reconnectDelay(++this.#failures)).unref();
    });
  }

  get ready(): boolean {
    return this.redis.status === 'ready';
  }

  /** What is wrong, as a sentence. */
  get problem(): string | undefined {
    return this.#outage ?? (now() - this.#refusal.at < REFUSAL_MS ? this.#refusal.message : undefined);
  }

  /** Resolves when the first try is over, either way. */
  async open(): Promise<void> {
    await this.ask(() => this.redis.connect()).catch(ignore);
  }

  /** Sends commands, notes a refusal, and drops the connection if they are not answered. */
  async ask<T>(commands: (redis: Redis) => Promise<T>): Promise<T> {
    const watchdog = setTimeout(() => {
      this.#down('it does not answer');
      this.#drop();
    }, ANSWER_MS).unref();
    try {
      shareWrite(this.redis);
      return await commands(this.redis);
    } catch (error) {
      if (isReply(error)) this.refused(error);
      throw error;
    } finally {
      clearTimeout(watchdog);
    }
  }

  /** Notes that the server has refused a command, or would. A replica is left, since the name may lead elsewhere by now. */
  refused(error: unknown): void {
    const message = `Redis at ${this.address.server} refused a command: ${this.address.explain(error)}.`;
    if (!this.problem) this.report('warn', message);
    this.#refusal = { message, at: now() };
    if (isReadOnly(error)) this.reconnect();
  }

  reconnect(): void {
    if (!this.ready) return;
    this.#moving = true;
    this.#drop();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#drop();
  }

  #drop(): void {
    if (this.redis.status !== 'end') this.redis.disconnect();
  }

  #up(): void {
    if (this.#outage) this.report('info', `Redis at ${this.address.server} is back.`);
    this.#outage = undefined;
    // Coming back to the same replica is no success.
    if (!this.problem) this.#failures = 0;
    this.turnedAway = false;
    this.readySince = now();
  }

  #down(cause: unknown): void {
    if (this.#closed || this.turnedAway) return;
    const isNews = !this.#outage;
    this.turnedAway = isReply(cause);
    this.#outage = `Redis at ${this.address.server} cannot be used: ${this.address.explain(cause)}.`;
    if (isNews) this.report('warn', this.#outage);
  }
}

/**
 * Makes one write of the commands that are sent before the microtasks have run out. A pipeline would too, but
 * making one copies each of BullMQ's scripts into it.
 */
export function shareWrite({ status, stream }: Redis): void {
  if (status !== 'ready' || stream.writableCorked) return;
  stream.cork();
  queueMicrotask(() => process.nextTick(() => stream.uncork()));
}

/** From within a script, Redis 6 puts the code in the middle of its answer. */
export function isReadOnly(error: unknown): boolean {
  return /\bREADONLY\b/.test(String(error));
}

export function isOutOfMemory(error: unknown): boolean {
  return isReply(error) && /\bOOM\b/.test(String(error));
}

/** Whether the server itself said no. */
export function isReply(error: unknown): boolean {
  return error instanceof Error && error.name === 'ReplyError';
}
