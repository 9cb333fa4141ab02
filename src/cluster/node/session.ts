import { now } from '../../../supervisor/base/clock.js';
import { toError } from '../../../supervisor/base/errors.js';
import type { Connection } from '../connection.js';
import { decode, type Encoded } from '../stored/values.js';
import type { Letter, Link } from '../link.js';
import { BEATS, type ToCaller, type ToNode } from '../protocol.js';
import { Run, type Offer, type Workshop } from './run.js';

/** A caller's jobs on this node, for as long as one link lasts. */
export class Session {
  /** By claim. */
  readonly runs = new Map<number, Run>();
  /** It takes no more jobs or orders, and closes its link when its runs have stopped. */
  ended = false;
  #claims = 0;
  #heardAt = now();
  #idleBeats = 0;

  /** @param onChange Called when it may have become `quiet`. */
  constructor(
    private readonly workshop: Workshop,
    readonly link: Link<ToNode, ToCaller>,
    private readonly connection: Connection,
    private readonly onChange: () => void,
  ) {}

  /** Whether the node could leave without the caller missing anything. */
  get quiet(): boolean {
    return !this.#busy && (this.link.settled || this.#unresponsive);
  }

  get #busy(): boolean {
    for (const { state } of this.runs.values()) if (state !== 'abandoned') return true;
    return false;
  }

  /** An outage of Redis is not held against the caller. */
  get #unresponsive(): boolean {
    return this.#beatsSince(Math.max(this.#heardAt, this.connection.readySince)) > BEATS.unresponsive;
  }

  /** Resolves when the node has room for another job, to whether this one ran. */
  take(offer: Offer): Promise<boolean> {
    // The backlog of a caller that has died is cleared quickly. One that is alive will add the job again.
    if (this.#unresponsive) return Promise.resolve(false);
    const claim = ++this.#claims;
    this.#idleBeats = 0;
    return new Promise((resolve) => {
      const run: Run = new Run(this.workshop, this.link, claim, offer, () => {
        if (run.state === 'over') this.runs.delete(claim);
        resolve(!Number.isNaN(run.startedAt));
        this.#review();
      });
      this.runs.set(claim, run);
    });
  }

  read(letter: Letter<ToNode>): void {
    // A node that was frozen finds old orders waiting, for jobs that its caller has given up on.
    this.#checkLease();
    if (this.ended) return;
    this.#heardAt = now();
    const orders = this.link.read(letter);
    for (const order of orders) this.#obey(order);
    if (this.link.closed) this.end('was left by its caller');
    this.onChange();
  }

  beat(): void {
    this.#checkLease();
    if (this.ended) return;
    const giveUp = this.#unresponsive;
    for (const run of [...this.runs.values()]) {
      if (run.state === 'abandoned') run.review();
      else if (giveUp) run.withdraw();
    }
    this.#idleBeats = this.runs.size === 0 && this.link.settled ? this.#idleBeats + 1 : 0;
    if (this.#idleBeats > BEATS.lease) this.end('is idle');
    else this.link.ping();
  }

  /** Cancels its jobs. `what` continues a sentence that begins with the node. */
  end(what: string): void {
    if (this.ended) return;
    this.ended = true;
    for (const run of [...this.runs.values()]) run.interrupt(what);
    this.#review();
  }

  #beatsSince(time: number): number {
    return ((now() - time) * BEATS.lease) / this.link.header.lease;
  }

  #checkLease(): void {
    if (this.#beatsSince(this.#heardAt) > BEATS.lease)
      this.end('was out of touch with its caller for longer than its lease');
  }

  #obey(order: ToNode): void {
    const run = this.runs.get(order[1]);
    if (order[0] === 'abort') run?.abort(reasonOf(order[2]));
    else if (run?.state !== 'claimed') return;
    else if (order[0] === 'skip') run.skip();
    else if (order[0] === 'start' && !this.link.closed) run.start(order[2]);
  }

  #review(): void {
    if (this.ended && !this.#busy) this.link.close();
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
