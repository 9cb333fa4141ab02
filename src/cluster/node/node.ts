import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { now, startTimer } from '../../../supervisor/base/clock.js';
import { deferred, ignore } from '../../../supervisor/base/deferred.js';
import { settlesWithin } from '../../../supervisor/base/wait.js';
import type { Supervisor, Task } from '../../index.js';
import type { QueueAddress } from '../redis/address.js';
import { announce, resign, type NodeRecord } from '../census.js';
import { ANSWER_MS } from '../redis/connection.js';
import { ServerWatch } from '../redis/server-watch.js';
import { limited, type Report } from '../report.js';
import { callerOf } from '../stored/envelope.js';
import { unusable } from '../errors.js';
import { Correspondence, type Correspondent } from '../letters/correspondence.js';
import { LetterTransport } from '../letters/transport.js';
import type { Peers } from '../redis/peers.js';
import { BEATS, type ToCaller, type ToNode } from '../letters/protocol.js';
import { Consumer } from './consumer.js';
import type { Offer, NodeContext, Turn } from './claimed-job.js';
import { Session } from './session.js';

export interface NodeSettings {
  readonly address: QueueAddress;
  readonly tasks: ReadonlyMap<string, Task>;
  readonly concurrency: number;
  /** Whether jobs that are taken ahead are claimed at once, and not when they have a place. */
  readonly claimsAhead: boolean;
  readonly lease: number;
}

/** How long each step of leaving waits for Redis, or for cancelled tasks. */
const PATIENCE_MS = 1000;
const MOST_LISTED = 200;
const UTILIZATION_MS = 10_000;

/** Serves one queue, from `start` until `close`. */
export class Node {
  readonly id = `${hostname()}-${process.pid}-${randomBytes(3).toString('hex')}`;
  readonly #context: NodeContext;
  readonly #transport: LetterTransport<ToNode>;
  readonly #reportJunk: Report;
  /** Those whose correspondences are open, by the correspondence's name. */
  readonly #sessions = new Map<string, Session>();
  /** The latest session of each caller. */
  readonly #callers = new Map<string, Session>();
  /** Resolved when a drain is over, or out of time. */
  readonly #drained = deferred();
  #consumer: Consumer | undefined;
  #timer: NodeJS.Timeout | undefined;
  #opened = 0;
  #held = 0;
  /** How many jobs are waiting for a worker. */
  #unstarted = 0;
  #completed = 0;
  #utilization = 0;
  #phase: 'serving' | 'draining' | 'leaving' = 'serving';
  #closing: Promise<void> | undefined;

  constructor(
    sup: Supervisor,
    private readonly peers: Peers,
    private readonly settings: NodeSettings,
    private readonly report: Report,
  ) {
    this.#context = {
      id: this.id,
      sup,
      tasks: settings.tasks,
      waitBegan: () => void this.#unstarted++,
      waitEnded: () => void this.#unstarted--,
    };
    // Until it has started, a problem is the error that `start` throws.
    this.#transport = new LetterTransport(
      peers,
      settings.address,
      this.id,
      (...line) => this.#timer && report(...line),
    );
    this.#reportJunk = limited(report);
  }

  /** Throws `ERR_REDIS`. */
  async start(): Promise<void> {
    const { address, lease } = this.settings;
    const joining = this.#join();
    const joined = (await settlesWithin(joining, ANSWER_MS)) && (await joining.catch(() => false));
    if (!joined) {
      const problem = this.#transport.problem ?? `Redis at ${address.server} does not answer.`;
      await this.close(0);
      throw unusable(problem);
    }
    this.#timer = setInterval(() => this.#beat(), lease / BEATS.lease);
  }

  /** Takes no more jobs, gives those that it has `timeout` to finish, and leaves. The shortest `timeout` wins. */
  async close(timeout: number): Promise<void> {
    const timer = startTimer(timeout, this.#drained.resolve);
    await (this.#closing ??= this.#close());
    timer?.close();
  }

  async #join(): Promise<boolean> {
    await this.#transport.open((letter) => this.#sessions.get(letter.link)?.read(letter));
    await this.#announce();
    await new ServerWatch(this.#transport.connection, this.report).look();
    if (this.#phase !== 'serving') return false;
    this.#consumer = new Consumer(
      this.peers,
      this.settings,
      (offer, turn) => this.#take(offer, turn),
      this.report,
    );
    await this.#consumer.ready();
    return true;
  }

  async #take(offer: Offer, turn?: Turn): Promise<void> {
    const caller = callerOf(offer.data);
    if (caller === undefined)
      return this.#reportJunk(
        'warn',
        'A job that overtree did not make was dropped, or one whose data Redis has lost.',
      );
    // Its caller will find it missing, and add it again.
    if (this.#phase === 'leaving') return;
    this.#held++;
    if (await this.#sessionOf(caller).take(offer, turn)) this.#completed++;
    this.#held--;
  }

  /** While the workers have jobs waiting, nothing is gained by a letter for each one that ends. */
  readonly #post = (correspondence: Correspondent): void =>
    this.#unstarted > 0 ? this.#transport.postLazily(correspondence) : this.#transport.post(correspondence);

  #sessionOf(caller: string): Session {
    const latest = this.#callers.get(caller);
    if (latest && !latest.ended) return latest;
    const header = { link: `${this.id}/${++this.#opened}`, from: this.id, lease: this.settings.lease };
    const correspondence = new Correspondence<ToNode, ToCaller>(header, caller, this.#post);
    const session: Session = new Session(this.#context, correspondence, this.#transport.connection, () =>
      this.#review(session),
    );
    this.#sessions.set(header.link, session);
    this.#callers.set(caller, session);
    return session;
  }

  #review(session: Session): void {
    const { correspondence } = session;
    if (correspondence.closed && session.ended) {
      this.#sessions.delete(correspondence.header.link);
      if (this.#callers.get(correspondence.peer) === session) this.#callers.delete(correspondence.peer);
    }
    if (this.#phase === 'draining') this.#checkDrained();
  }

  #checkDrained(): void {
    if ([...this.#sessions.values()].every(({ quiet }) => quiet)) this.#drained.resolve();
  }

  #beat(): void {
    const { concurrency, lease } = this.settings;
    const weight = 1 - Math.exp(-lease / BEATS.lease / UTILIZATION_MS);
    this.#utilization += weight * (Math.min(1, this.#held / concurrency) - this.#utilization);
    for (const session of [...this.#sessions.values()]) session.beat();
    this.#announce().catch(ignore);
    if (this.#phase === 'draining') this.#checkDrained();
  }

  #announce(): Promise<void> {
    const tasks = [...this.#sessions.values()].flatMap(({ jobs, correspondence: { peer: caller } }) =>
      [...jobs.values()].flatMap(({ execution, startedAt }) =>
        execution && !Number.isNaN(startedAt)
          ? [{ caller, id: execution.id, name: execution.name, runningMs: Math.round(now() - startedAt) }]
          : [],
      ),
    );
    const record: NodeRecord = {
      id: this.id,
      pid: process.pid,
      draining: this.#phase !== 'serving',
      concurrency: this.settings.concurrency,
      tasks: tasks.slice(0, MOST_LISTED),
      completed: this.#completed,
      memoryMb: residentMb(),
      utilization: Math.round(1000 * this.#utilization) / 1000,
    };
    return announce(this.#transport.connection, record, this.settings.lease);
  }

  async #close(): Promise<void> {
    const transport = this.#transport;
    this.#phase = 'draining';
    const finished = this.#consumer?.finish() ?? Promise.resolve();
    // The callers' answers say that they have the last results.
    void finished.then(() => this.#sessions.forEach(({ correspondence }) => correspondence.ping()));
    this.#checkDrained();
    await this.#drained.promise;

    this.#phase = 'leaving';
    clearInterval(this.#timer);
    for (const session of [...this.#sessions.values()])
      session.end('was stopped before the task had finished');
    await settlesWithin(finished, PATIENCE_MS);
    await settlesWithin(
      Promise.allSettled([transport.flush(), resign(transport.connection, this.id)]),
      PATIENCE_MS,
    );
    transport.close();
    await this.#consumer?.disconnect();
  }
}

/** On Linux this opens a file, which fails while the process is out of descriptors. */
function residentMb(): number {
  try {
    return Math.round(process.memoryUsage.rss() / 2 ** 20);
  } catch {
    return 0;
  }
}
