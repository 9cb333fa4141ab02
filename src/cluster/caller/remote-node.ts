import { MOST_BYTES } from '../stored/envelope.js';
import { encodeLeniently, sizeOf, type Encoded } from '../../shared/stored/values.js';
import { nodeLost, silentFor } from '../errors.js';
import type { Letter, Correspondence } from '../letters/correspondence.js';
import { BEATS, type ToCaller, type ToNode } from '../letters/protocol.js';
import type { Backlog } from './backlog.js';
import type { RemoteAttempt } from './remote-attempt.js';

/** A node, as the caller sees it for as long as one correspondence lasts. */
export class RemoteNode {
  /** By claim. */
  readonly #attempts = new Map<number, RemoteAttempt>();
  readonly #timer: NodeJS.Timeout;
  /** Counted, not timed: while this thread is blocked, the node's letters are only waiting to be read. */
  #silentBeats = 0;

  /** @param onClosed Told why, if it took attempts with it. */
  constructor(
    private readonly pool: string,
    private readonly correspondence: Correspondence<ToCaller, ToNode>,
    private readonly backlog: Pick<Backlog, 'add' | 'take'>,
    private readonly onClosed: (loss: string | undefined) => void,
  ) {
    const beat = correspondence.header.lease / BEATS.lease;
    this.#timer = setInterval(() => {
      if (++this.#silentBeats >= BEATS.lost) this.close(silentFor(beat * BEATS.lost));
    }, beat).unref();
  }

  get id(): string {
    return this.correspondence.peer;
  }

  /** Those that it has been told to run. */
  get attempts(): RemoteAttempt[] {
    return [...this.#attempts.values()];
  }

  read(letter: Letter<ToCaller>): void {
    this.#silentBeats = 0;
    for (const message of this.correspondence.read(letter)) this.#hear(message);
    if (this.correspondence.closed) this.close('has left');
  }

  /** Whatever it still has is lost. `what` continues a sentence that begins with the node. */
  close(what: string): void {
    const { attempts } = this;
    this.#attempts.clear();
    clearInterval(this.#timer);
    this.correspondence.close();
    this.onClosed(attempts.length > 0 ? what : undefined);
    for (const { attempt } of attempts) attempt.fail('crashed', nodeLost(attempt.name, this.id, what));
  }

  #hear(message: ToCaller): void {
    const [type, claim] = message;
    if (type === 'claim') return this.#answer(claim, message[2]);
    const remote = this.#attempts.get(claim);
    if (type !== 'gone' && type !== 'withdrawn') return remote?.hear(message);

    this.#attempts.delete(claim);
    if (type === 'withdrawn' && remote?.attempt.live) this.backlog.add(remote);
    else remote?.attempt.gone();
  }

  #answer(claim: number, jobId: string): void {
    // No answer can reach a node that has written its last letter, so the job stays in the backlog.
    const remote = this.correspondence.closed ? undefined : this.backlog.take(jobId);
    if (!remote) return this.correspondence.send(['skip', claim]);
    remote.heldBy((reason) => this.correspondence.send(['abort', claim, encodeReason(reason)]), {
      worker: this.id,
      pool: this.pool,
    });
    this.#attempts.set(claim, remote);
    const { uplink } = remote.attempt.job;
    // Unless someone would hear of them, the node keeps the starts and successes of descendants to itself.
    this.correspondence.send(['start', claim, uplink.wants('task.start') || uplink.wants('task.end')]);
  }
}

function encodeReason(reason: Error): Encoded {
  const encoded = encodeLeniently(reason);
  if (sizeOf(encoded) <= MOST_BYTES) return encoded;
  return encodeLeniently(new Error('Its caller has stopped it, for a reason that is too large to send.'));
}
