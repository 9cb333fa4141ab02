import { now } from '../../../supervisor/base/clock.js';
import { toError } from '../../../supervisor/base/errors.js';
import type { RedisConnection } from '../redis/connection.js';
import { decode, type Encoded } from '../../shared/stored/values.js';
import type { Letter, Correspondence } from '../letters/correspondence.js';
import { BEATS, type ToCaller, type ToNode } from '../letters/protocol.js';
import { ClaimedJob, type Offer, type NodeContext, type Turn } from './claimed-job.js';

/** A caller's jobs on this node, for as long as one correspondence lasts. */
export class Session {
  /** By claim. */
  readonly jobs = new Map<number, ClaimedJob>();
  /** It takes no more jobs or orders, and closes its correspondence when its jobs have stopped. */
  ended = false;
  #claims = 0;
  #heardAt = now();
  #idleBeats = 0;

  /** @param onChange Called when it may have become `quiet`. */
  constructor(
    private readonly node: NodeContext,
    readonly correspondence: Correspondence<ToNode, ToCaller>,
    private readonly connection: Readonly<Pick<RedisConnection, 'readySince'>>,
    private readonly onChange: () => void,
  ) {}

  /** Whether the node could leave without the caller missing anything. */
  get quiet(): boolean {
    return !this.#busy && (this.correspondence.settled || this.#unresponsive);
  }

  get #busy(): boolean {
    for (const { state } of this.jobs.values()) if (state !== 'abandoned') return true;
    return false;
  }

  /** An outage of Redis is not held against the caller. */
  get #unresponsive(): boolean {
    return this.#beatsSince(Math.max(this.#heardAt, this.connection.readySince)) > BEATS.unresponsive;
  }

  /** Resolves when the node has room for another job, to whether this one ran. */
  take(offer: Offer, turn?: Turn): Promise<boolean> {
    // The backlog of a caller that has died is cleared quickly. One that is alive will add the job again.
    if (this.#unresponsive) return Promise.resolve(false);
    const claim = ++this.#claims;
    this.#idleBeats = 0;
    return new Promise((resolve) => {
      const job: ClaimedJob = new ClaimedJob(this.node, this.correspondence, claim, offer, turn, () => {
        if (job.state === 'over') this.jobs.delete(claim);
        resolve(!Number.isNaN(job.startedAt));
        this.#review();
      });
      this.jobs.set(claim, job);
    });
  }

  read(letter: Letter<ToNode>): void {
    // A node that was frozen finds old orders waiting, for jobs that its caller has given up on.
    this.#checkLease();
    if (this.ended) return;
    this.#heardAt = now();
    const orders = this.correspondence.read(letter);
    for (const order of orders) this.#obey(order);
    if (this.correspondence.closed) this.end('was left by its caller');
    this.onChange();
  }

  beat(): void {
    this.#checkLease();
    if (this.ended) return;
    const giveUp = this.#unresponsive;
    for (const job of [...this.jobs.values()]) {
      if (job.state === 'abandoned') job.review();
      else if (giveUp) job.withdraw();
    }
    this.#idleBeats = this.jobs.size === 0 && this.correspondence.settled ? this.#idleBeats + 1 : 0;
    if (this.#idleBeats > BEATS.lease) this.end('is idle');
    else this.correspondence.ping();
  }

  /** Cancels its jobs. `what` continues a sentence that begins with the node. */
  end(what: string): void {
    if (this.ended) return;
    this.ended = true;
    for (const job of [...this.jobs.values()]) job.interrupt(what);
    this.#review();
  }

  #beatsSince(time: number): number {
    return ((now() - time) * BEATS.lease) / this.correspondence.header.lease;
  }

  #checkLease(): void {
    if (this.#beatsSince(this.#heardAt) > BEATS.lease)
      this.end('was out of touch with its caller for longer than its lease');
  }

  #obey(order: ToNode): void {
    const job = this.jobs.get(order[1]);
    if (order[0] === 'abort') job?.abort(reasonOf(order[2]));
    else if (job?.state !== 'claimed') return;
    else if (order[0] === 'skip') job.skip();
    else if (order[0] === 'start' && !this.correspondence.closed) job.start(order[2]);
  }

  #review(): void {
    if (this.ended && !this.#busy) this.correspondence.close();
    this.onChange();
  }
}

function reasonOf(encoded: Encoded): Error {
  try {
    return toError(decode(encoded));
  } catch {
    return new Error('Its caller has stopped it.');
  }
}
