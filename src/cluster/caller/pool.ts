import { randomBytes } from 'node:crypto';
import { toError } from '../../../supervisor/base/errors.js';
import { misuse } from '../../../supervisor/base/options.js';
import { settlesWithin } from '../../../supervisor/base/wait.js';
import {
  BY_STORE,
  QueuedBytes,
  queueTooLarge,
  RunTimes,
  type Attempt,
  type ManagedPool,
  type PoolHost,
} from '../../extension.js';
import type { PoolHealth } from '../../index.js';
import type { QueueAddress } from '../redis/address.js';
import { takeCensus, type NodeRecord } from '../census.js';
import { ServerWatch } from '../redis/server-watch.js';
import type { Report } from '../report.js';
import { seal, type Envelope } from '../stored/envelope.js';
import { queueFull, redisFull, unusable } from '../errors.js';
import { Correspondence, type Letter } from '../letters/correspondence.js';
import { LetterTransport } from '../letters/transport.js';
import { loadPeers } from '../redis/peers.js';
import type { ToCaller, ToNode } from '../letters/protocol.js';
import { Backlog } from './backlog.js';
import { JobQueue } from './job-queue.js';
import { describeNode } from './health.js';
import { Postings } from './postings.js';
import { RemoteNode } from './remote-node.js';
import { RemoteAttempt } from './remote-attempt.js';

const SURVEY_MS = 1000;
/** How long starting and stopping wait for Redis, and how long a forced stop does. */
const PATIENCE_MS = 2000;
const FORCED_MS = 100;
const LEAST_WIDTH = 32;

/** The executor behind `redisPool()`. */
export class RedisPool implements ManagedPool {
  readonly isolation = 'remote';
  readonly crossing = BY_STORE;
  readonly recordsChildren = false;
  readonly queuedBytes: QueuedBytes;
  readonly #id = `caller-${randomBytes(9).toString('hex')}`;
  /** By the name of its correspondence. */
  readonly #nodes = new Map<string, RemoteNode>();
  /** By the name of the task. */
  readonly #times = new Map<string, RunTimes>();
  /** These are made by `start`, but not in serial mode, where nothing is submitted either. */
  #transport: LetterTransport<ToCaller> | undefined;
  #backlog: Backlog | undefined;
  #postings: Postings | undefined;
  #server: ServerWatch | undefined;
  /** Undefined while Redis has not said. */
  #census: readonly NodeRecord[] | undefined;
  #lost = 0;
  #heldBack = 0;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    readonly name: string,
    private readonly host: PoolHost,
    private readonly address: QueueAddress,
    private readonly maxQueue: number,
    maxQueueMb: number,
  ) {
    this.queuedBytes = new QueuedBytes(maxQueueMb);
  }

  /** A server that is away may come back. One that turns us away will not change its mind. */
  async start(): Promise<void> {
    if (this.host.serial) return;
    const peers = await loadPeers();
    if (this.#closed) return;
    const transport = (this.#transport = new LetterTransport<ToCaller>(
      peers,
      this.address,
      this.#id,
      this.#report,
    ));
    const queue = new JobQueue(peers, transport.connection);
    const postings = (this.#postings = new Postings(queue, this.#report, (jobId, bytes) =>
      this.#backlog!.reject(jobId, bytes, queue.server),
    ));
    this.#backlog = new Backlog(postings, this.#id, this.queuedBytes);
    this.#server = new ServerWatch(transport.connection, this.#report);
    transport.connection.redis.on('ready', () => void postings.sync());
    const opening = transport.open((letter) => this.#read(letter));
    await settlesWithin(
      opening.then(() => this.#survey()),
      PATIENCE_MS,
    );
    if (transport.connection.turnedAway) throw unusable(`Pool "${this.name}": ${transport.problem}`);
  }

  refusal({ name, bytes, job }: Attempt): Error | undefined {
    if (job.yields || job.sticky) {
      const what = job.yields ? 'its items cannot be streamed' : '"sticky" cannot choose a worker';
      return misuse(
        `Task "${name}" runs in pool "${this.name}", on other machines, where ${what}. Run it in a local pool.`,
      );
    }
    const waiting = this.#backlog!.size + this.#heldBack;
    const queued = this.queuedBytes;
    // A descendant is part of work that has been admitted, and `limits` bounds their number.
    if (!job.topLevel)
      return queued.hasReserve(bytes) || waiting === 0
        ? undefined
        : queueTooLarge(name, this.name, bytes, queued);
    if (waiting >= this.maxQueue) return queueFull(name, this.name, this.maxQueue);
    if (this.#postings!.stuck) return redisFull(name, this.name, this.address.server);
    return waiting === 0 || queued.hasRoom(bytes) ? undefined : queueTooLarge(name, this.name, bytes, queued);
  }

  holdBack(change: number): void {
    this.#heldBack += change;
  }

  submit(attempt: Attempt): void {
    let envelope: Envelope;
    try {
      envelope = seal(this.#id, attempt.job);
    } catch (error) {
      return attempt.fail('rejected', toError(error));
    }
    const remote = new RemoteAttempt(attempt, envelope, this.#timesOf(attempt.name));
    attempt.countIn(this.queuedBytes);
    attempt.place(remote);
    this.#backlog!.add(remote);
  }

  /** Twice what the nodes take at once, so that one that finishes a job finds the next waiting. */
  width(_: unknown, bytes: number): number {
    const places = (this.#census ?? []).reduce((sum, { concurrency }) => sum + concurrency, 0);
    return Math.min(Math.max(LEAST_WIDTH, 2 * places), 1 + this.queuedBytes.share(bytes));
  }

  checkSend(task: string): void {
    throw misuse(
      `Task "${task}" runs in pool "${this.name}", on another machine, where send() cannot reach it. Put the data in its input.`,
    );
  }

  health(): PoolHealth {
    const { name, isolation, address } = this;
    const nodes = [...this.#nodes.values()];
    const workers = (this.#census ?? []).map((record) => describeNode(record, this.#id, nodes));
    const given = nodes.flatMap(({ attempts }) => attempts);
    const queued =
      this.#heldBack +
      (this.#backlog?.size ?? 0) +
      (this.#postings?.others ?? 0) +
      given.filter(({ attempt }) => attempt.state === 'waiting').length;
    const deserted = this.#census?.length === 0 ? `No node serves queue "${address.queue}".` : undefined;
    const problem = this.#closed
      ? undefined
      : (this.#transport?.problem ?? deserted ?? this.#server?.problem);
    const problems = problem ? [`Pool "${name}": ${problem}`] : [];
    return {
      name,
      isolation,
      queued,
      queuedMb: this.queuedBytes.mb,
      workers,
      restarts: this.#lost,
      problems,
    };
  }

  async close(force: boolean): Promise<void> {
    this.#closed = true;
    this.#census = undefined;
    clearTimeout(this.#timer);
    for (const node of [...this.#nodes.values()]) node.close('was left behind when the supervisor stopped');
    const lastWords = Promise.all([this.#postings?.sync(), this.#transport?.flush()]);
    await settlesWithin(lastWords, force ? FORCED_MS : PATIENCE_MS);
    this.#transport?.close();
  }

  readonly #report: Report = (level, message) =>
    this.host.log({ level, fields: { pool: this.name }, message });

  #timesOf(task: string): RunTimes {
    if (!this.#times.has(task)) this.#times.set(task, new RunTimes());
    return this.#times.get(task)!;
  }

  async #survey(): Promise<void> {
    const [census] = await Promise.all([
      takeCensus(this.#transport!.connection).catch(() => undefined),
      this.#server!.look().then((memory) => this.#postings!.audit(memory)),
    ]);
    if (this.#closed) return;
    this.#census = census;
    this.#timer = setTimeout(() => void this.#survey(), SURVEY_MS).unref();
  }

  #read(letter: Letter<ToCaller>): void {
    const { link: name, from, lease } = letter;
    const known = this.#nodes.get(name);
    if (known) return known.read(letter);
    if (letter.last) return;

    const correspondence = new Correspondence<ToCaller, ToNode>(
      { link: name, from: this.#id, lease },
      from,
      this.#transport!.post,
    );
    // A node that has heard from us on this correspondence is one that we have since taken for dead.
    if (letter.received > 0 || this.#closed) return correspondence.close();
    const node = new RemoteNode(this.name, correspondence, this.#backlog!, (loss) => {
      this.#nodes.delete(name);
      if (!loss || this.#closed) return;
      this.#lost++;
      this.#report('warn', `Node ${from} ${loss}.`);
    });
    this.#nodes.set(name, node);
    node.read(letter);
  }
}
