import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { isOutOfMemory } from '../redis/connection.js';
import type { Memory } from '../redis/server-watch.js';
import { limited, type Report } from '../report.js';
import { MOST_BYTES, type Envelope } from '../stored/envelope.js';
import type { Encoded } from '../../shared/stored/values.js';
import { priorityOf, type JobQueue, type QueuedJob } from './job-queue.js';
import { Room } from './room.js';
import { Unsent } from './unsent.js';

const JOBS_PER_ADD = 256;
const IDS_PER_SCRIPT = 500;
/** While the nodes have this many jobs to go on with, a few new ones wait for others to share their write. */
const PLENTY = 64;
const LINGER_MS = 5;
/** What Redis needs for a job, apart from its values. */
const JOB_BYTES = 1000;

interface Posting extends QueuedJob {
  /** What it takes in Redis, roughly. */
  readonly bytes: number;
  /** Its place among the unsent. One that has been in Redis goes ahead of its equals. */
  rank: number;
  /** Whether it has ever been sent, and so may be in Redis. */
  tried: boolean;
}

/**
 * Keeps the queue in Redis in step with a caller's backlog, as far as Redis has room. One loop does all the writing,
 * a batch at a time, so no job is looked for while it is being added, and no step holds up the thread or the server.
 */
export class Postings {
  /** By job id. Each is either unsent or sent. */
  readonly #all = new Map<string, Posting>();
  readonly #unsent = new Unsent<Posting>();
  /** Oldest first. */
  readonly #sent = new Set<Posting>();
  /** The ids of jobs that may be in Redis, and are no longer wanted. */
  readonly #unwanted: string[] = [];
  readonly #room = new Room();
  readonly #reportLoss: Report;
  readonly #reportShortage: Report;
  /** How far the search for lost jobs has got, and how many it is to look at before the next audit. */
  #cursor = this.#sent.values();
  #toSearch = 0;
  #auditDue = false;
  #refused = false;
  #syncing: Promise<void> | undefined;
  /** How many of the queue's jobs were other callers' at the last audit. */
  others = 0;

  /** @param onTooLarge Told of a job that the server could not hold even if it were the only one. */
  constructor(
    private readonly queue: JobQueue,
    report: Report,
    private readonly onTooLarge: (jobId: string, bytes: number) => void,
  ) {
    this.#reportLoss = limited(report, 1);
    this.#reportShortage = limited(report, 1);
  }

  /** Whether Redis is too full to take even one of the jobs that wait. */
  get stuck(): boolean {
    return this.#refused && this.#unsent.size > 0;
  }

  post(jobId: string, envelope: Envelope): void {
    const priority = priorityOf(envelope);
    const bytes = JOB_BYTES + lengthOf(envelope.input) + lengthOf(envelope.metadata);
    const posting: Posting = { jobId, envelope, priority, bytes, rank: priority, tried: false };
    if (this.#all.size === 0) this.#refused = false;
    this.#all.set(jobId, posting);
    this.#unsent.add(posting);
    void this.sync();
  }

  /** A node has the job, and will remove it. */
  forget(jobId: string): void {
    const posting = this.#all.get(jobId);
    if (!posting) return;
    this.#all.delete(jobId);
    if (this.#sent.delete(posting)) this.#room.remove(posting.bytes);
    else this.#unsent.delete(posting);
    if (this.#unsent.size > 0) void this.sync();
  }

  withdraw(jobId: string): void {
    if (this.#all.get(jobId)?.tried) this.#unwanted.push(jobId);
    this.forget(jobId);
    void this.sync();
  }

  /** Has the loop look for lost jobs, and try again whatever has failed. Counts the queue. Never rejects. */
  async audit(memory: Memory | undefined): Promise<void> {
    if (!this.queue.ready) return;
    this.#room.surveyed(memory);
    this.#auditDue = true;
    void this.sync();
    const ours = this.#sent.size + this.#unwanted.length;
    const all = await this.queue.count().catch(() => undefined);
    if (all !== undefined) this.others = Math.max(0, all - ours);
  }

  /** Adds and removes what it can. What it cannot waits for the next call. Never rejects. */
  sync(): Promise<void> {
    return (this.#syncing ??= this.#sync());
  }

  async #sync(): Promise<void> {
    try {
      for (;;) {
        await (this.#mayLinger ? sleep(LINGER_MS) : nextTurn());
        const step = this.queue.ready ? this.#nextStep() : undefined;
        if (!step) return;
        await step;
      }
    } catch {
      // The connection has reported it, and the next audit tries again.
    } finally {
      this.#syncing = undefined;
    }
  }

  get #mayLinger(): boolean {
    const isIdle = this.#unwanted.length === 0 && this.#toSearch === 0;
    return isIdle && this.#sent.size >= PLENTY && this.#unsent.size < JOBS_PER_ADD;
  }

  /** Undefined if there is nothing to do. What frees memory comes first. */
  #nextStep(): Promise<void> | undefined {
    if (this.#unwanted.length > 0) return this.#removeUnwanted();
    if (this.#room.excess > 0) return this.#shed();
    if (this.#auditDue) return this.#searchOldest();
    if (this.#toSearch > 0) return this.#searchOn();
    const batch = this.#nextBatch();
    return batch.length > 0 ? this.#add(batch) : undefined;
  }

  async #removeUnwanted(): Promise<void> {
    const ids = this.#unwanted.slice(-IDS_PER_SCRIPT);
    const from = this.#unwanted.length - ids.length;
    await this.queue.remove(ids);
    this.#unwanted.splice(from, ids.length);
  }

  /** Takes the newest jobs back out of a server that is full. */
  async #shed(): Promise<void> {
    const sent = [...this.#sent];
    let from = sent.length;
    for (let { excess } = this.#room; excess > 0 && from > 0;) excess -= sent[--from]!.bytes;
    await this.queue.dropEvents();
    for (; from < sent.length; from += IDS_PER_SCRIPT) {
      const batch = sent.slice(from, from + IDS_PER_SCRIPT);
      await this.queue.remove(batch.map(({ jobId }) => jobId));
      for (const posting of batch) this.#takeBack(posting);
    }
  }

  /** Each audit looks at the oldest jobs and at a share of the rest, and at all of them if the oldest have losses. */
  async #searchOldest(): Promise<void> {
    this.#auditDue = false;
    const anyLost = await this.#search(nextOf(this.#sent.values(), IDS_PER_SCRIPT));
    if (anyLost) this.#searchAll();
    else if (this.#sent.size > IDS_PER_SCRIPT) this.#toSearch ||= 4 * IDS_PER_SCRIPT;
  }

  async #searchOn(): Promise<void> {
    const batch = nextOf(this.#cursor, IDS_PER_SCRIPT);
    this.#toSearch = Math.max(0, this.#toSearch - batch.length);
    if (batch.length < IDS_PER_SCRIPT) [this.#cursor, this.#toSearch] = [this.#sent.values(), 0];
    // Losses come in runs, so the search goes on to the end.
    if ((await this.#search(batch)) && batch.length === IDS_PER_SCRIPT) this.#toSearch = Infinity;
  }

  #searchAll(): void {
    if (this.#toSearch !== Infinity) [this.#cursor, this.#toSearch] = [this.#sent.values(), Infinity];
  }

  /** Whether any of them was lost. */
  async #search(postings: readonly Posting[]): Promise<boolean> {
    if (postings.length === 0) return false;
    const ids = await this.queue.lost(postings.map(({ jobId }) => jobId));
    const lost = ids.flatMap((id) => this.#all.get(id) ?? []);
    if (lost.length === 0) return false;
    for (const posting of lost) this.#takeBack(posting);
    this.#reportLoss(
      'warn',
      `Waiting jobs have vanished from Redis at ${this.queue.server}, and are being added again.`,
    );
    return true;
  }

  #nextBatch(): Posting[] {
    const batch: Posting[] = [];
    let bytes = 0;
    this.#unsent.takeWhile((posting) => {
      if (batch.length === JOBS_PER_ADD || bytes > MOST_BYTES || !this.#room.fits(posting.bytes))
        return false;
      batch.push(posting);
      bytes += posting.bytes;
      posting.tried = true;
      this.#sent.add(posting);
      this.#room.add(posting.bytes);
      return true;
    });
    if (batch.length === 0 && this.#unsent.size > 0)
      this.#reportShortage(
        'warn',
        `Redis at ${this.queue.server} is short of memory, so jobs wait in this process until it has room.`,
      );
    return batch;
  }

  async #add(batch: readonly Posting[]): Promise<void> {
    try {
      await this.queue.add(batch);
      this.#refused = false;
    } catch (error) {
      const alone = batch.length === 1 && this.#sent.size === 1;
      for (const posting of batch) this.#takeBack(posting);
      if (!isOutOfMemory(error)) throw error;
      this.#room.overflowed();
      // Some of a batch may have got in.
      if (!alone) return void this.#unwanted.push(...batch.map(({ jobId }) => jobId));
      const [{ jobId, bytes }] = batch as [Posting];
      if (this.#room.couldNeverFit(bytes)) return this.onTooLarge(jobId, bytes);
      this.#refused = true;
      await this.queue.dropEvents();
      throw error;
    }
  }

  /** It is not in Redis, or may not be. */
  #takeBack(posting: Posting): void {
    if (!this.#sent.delete(posting)) return;
    this.#room.remove(posting.bytes);
    posting.rank = posting.priority - 0.5;
    this.#unsent.add(posting);
  }
}

function lengthOf(encoded: Encoded): number {
  return (typeof encoded === 'string' ? encoded : encoded.v8).length;
}

function nextOf<Item>(items: Iterator<Item>, most: number): Item[] {
  const next: Item[] = [];
  for (let step; next.length < most && !(step = items.next()).done;) next.push(step.value);
  return next;
}
