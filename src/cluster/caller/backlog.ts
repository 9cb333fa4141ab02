import { Stint } from '../../../supervisor/base/stint.js';
import { isTooLate, type QueuedBytes } from '../../extension.js';
import { tooLargeForRedis } from '../errors.js';
import { sizeOf } from '../../shared/stored/values.js';
import type { Postings } from './postings.js';
import type { RemoteAttempt } from './remote-attempt.js';

/** BullMQ orders the jobs that nodes give back by their ids, as text. */
const ID_DIGITS = 12;

/**
 * The attempts that no node has been given. This is the truth and the queue in Redis a copy: a job that is there
 * twice, or should not be there, is refused when a node claims it.
 */
export class Backlog {
  /** By job id. An attempt that a node gives back gets a new one. */
  readonly #waiting = new Map<string, RemoteAttempt>();
  #issued = 0;

  constructor(
    private readonly postings: Pick<Postings, 'post' | 'forget' | 'withdraw'>,
    private readonly caller: string,
    private readonly queuedBytes: Pick<QueuedBytes, 'add' | 'remove'>,
  ) {}

  get size(): number {
    return this.#waiting.size;
  }

  add(remote: RemoteAttempt): void {
    const jobId = `${this.caller}-${String(++this.#issued).padStart(ID_DIGITS, '0')}`;
    remote.heldBy(() => {
      this.#remove(jobId);
      this.postings.withdraw(jobId);
      remote.attempt.gone();
    });
    this.#waiting.set(jobId, remote);
    // The attempt counts its input. Here it has a copy of its metadata too.
    this.queuedBytes.add(sizeOf(remote.envelope.metadata));
    this.postings.post(jobId, remote.envelope);
  }

  /** Gives a job's attempt to the first who asks. */
  take(jobId: string): RemoteAttempt | undefined {
    // After this thread has been blocked, a claim is read before the deadline's timer has its turn.
    const wanted = this.#waiting.get(jobId);
    wanted?.attempt.job.stopIfDue();
    if (wanted?.attempt.live && this.#shed(wanted)) this.#shedOldest();
    this.postings.forget(jobId);
    wanted?.granted();
    return this.#remove(jobId);
  }

  /** Fails a job that Redis has no room for. */
  reject(jobId: string, bytes: number, server: string): void {
    const attempt = this.take(jobId)?.attempt;
    attempt?.fail('rejected', tooLargeForRedis(attempt.name, bytes, server));
  }

  /** Ends it if others are waiting, and it could not finish in time. */
  #shed({ attempt: { job }, times }: RemoteAttempt): boolean {
    if (job.dueAt === Infinity || this.size < 2 || !isTooLate(job, times)) return false;
    times.missed();
    job.shed(times.recent.usual);
    return true;
  }

  /** Or a node would make a trip for each. */
  #shedOldest(): void {
    const stint = new Stint();
    for (const remote of this.#waiting.values()) if (stint.spent() || !this.#shed(remote)) return;
  }

  #remove(jobId: string): RemoteAttempt | undefined {
    const remote = this.#waiting.get(jobId);
    if (this.#waiting.delete(jobId)) this.queuedBytes.remove(sizeOf(remote!.envelope.metadata));
    return remote;
  }
}
