import { wantsRoutineEvents } from '../../extension.js';
import { encodeLeniently } from '../stored/values.js';
import { nodeLost, silentFor } from '../errors.js';
import type { Letter, Link } from '../link.js';
import { BEATS, type ToCaller, type ToNode } from '../protocol.js';
import type { Backlog } from './backlog.js';
import type { Holder, Ticket } from './ticket.js';

/** A node, as the caller sees it for as long as one link lasts. */
export class RemoteNode implements Holder {
  /** By claim. */
  readonly tickets = new Map<number, Ticket>();
  readonly #timer: NodeJS.Timeout;
  /** Counted, not timed: while this thread is blocked, the node's letters are only waiting to be read. */
  #silentBeats = 0;

  /** @param onClosed Told why, if it took attempts with it. */
  constructor(
    private readonly link: Link<ToCaller, ToNode>,
    private readonly backlog: Backlog,
    private readonly onClosed: (loss: string | undefined) => void,
  ) {
    const beat = link.header.lease / BEATS.lease;
    this.#timer = setInterval(() => {
      if (++this.#silentBeats >= BEATS.lost) this.close(silentFor(beat * BEATS.lost));
    }, beat).unref();
  }

  get id(): string {
    return this.link.peer;
  }

  read(letter: Letter<ToCaller>): void {
    this.#silentBeats = 0;
    for (const message of this.link.read(letter)) this.#hear(message);
    if (this.link.closed) this.close('has left');
  }

  abort({ claim }: Ticket, reason: Error): void {
    this.link.send(['abort', claim, encodeLeniently(reason)]);
  }

  /** Whatever it still has is lost. `what` continues a sentence that begins with the node. */
  close(what: string): void {
    const tickets = [...this.tickets.values()];
    this.tickets.clear();
    clearInterval(this.#timer);
    this.link.close();
    this.onClosed(tickets.length > 0 ? what : undefined);
    for (const { attempt } of tickets) attempt.fail('crashed', nodeLost(attempt.name, this.id, what));
  }

  #hear(message: ToCaller): void {
    const [type, claim] = message;
    if (type === 'claim') return this.#answer(claim, message[2]);
    const ticket = this.tickets.get(claim);
    if (type !== 'gone' && type !== 'withdrawn') return ticket?.hear(message);

    this.tickets.delete(claim);
    if (type === 'withdrawn' && ticket?.attempt.live) this.backlog.add(ticket);
    else ticket?.attempt.gone();
  }

  #answer(claim: number, jobId: string): void {
    // No answer can reach a node that has written its last letter, so the job stays in the backlog.
    const ticket = this.link.closed ? undefined : this.backlog.take(jobId);
    if (!ticket) return this.link.send(['skip', claim]);
    ticket.holder = this;
    ticket.claim = claim;
    this.tickets.set(claim, ticket);
    this.link.send(['start', claim, wantsRoutineEvents(ticket.attempt.job)]);
  }
}
