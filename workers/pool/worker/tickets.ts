import type { Attempt, Placement } from '../../attempt/attempt.js';
import type { Ping } from '../../attempt/pauses.js';
import { Ending } from '../../attempt/runner.js';
import type { Seat } from '../../task/execution.js';
import type { Whereabouts } from '../../task/whereabouts.js';
import { NumberMap } from '../../util/number-map.js';
import type { Packed } from '../../values/values.js';
import { LAST_TICKET, nextLocalTicket } from '../../wire/gate.js';
import type { ToWorker } from '../../wire/to-worker.js';
import type { Link } from '../link/link.js';
import type { Sharing } from './sharing.js';
import type { TaskStats } from './measures/task-stats.js';
import { Utilization } from './measures/utilization.js';

/** The inputs that a worker may hold, if it has more than one. They count against its memory, and its neighbour's task. */
const MOST_AHEAD_MB = 4;
const AHEAD_SHARE_OF_MEMORY = 1 / 64;

export interface TicketsListener {
  /** A ticket has been sent. */
  sent(): void;
  /** An attempt has been taken back before it started. */
  recalled(attempt: Attempt): void;
  /** A recall has been answered. */
  changed(): void;
  /** An attempt has outlived its grace. */
  overdue(attempt: Attempt): void;
  locate(attempt: Attempt): Promise<Whereabouts>;
  readonly ping: Ping;
  /** See `Intake.holds`. */
  holds(): number;
}

/**
 * The attempts that have been sent to one worker. Tickets count up from 1 and start in order; those that have
 * not been claimed can be recalled. A child in its parent's worker has a negative ticket.
 *
 * An actor is a `resident`: an attempt that stays, and that neither it nor its children make the worker busy.
 */
export class Tickets implements Placement {
  readonly utilization = new Utilization();
  completed = 0;
  lastSent = 0;
  /** The worker has reported on no ticket above this. */
  lastStarted = 0;
  /** No ticket up to this can be recalled any more. */
  decided = 0;
  /** While a recall is unanswered, no ticket may be sent. */
  recalling = false;
  /** It is busy with something long, and gets no more until it is heard from. */
  stalled = false;
  resident: Attempt | undefined = undefined;
  readonly #held = new NumberMap<Attempt>();
  /** Apart, because there may be a hundred thousand. */
  readonly #locals = new NumberMap<Attempt>();
  /** Of the tasks of those that came from a queue. */
  readonly #stats = new NumberMap<TaskStats>();
  /** The last ticket whose input was moved. Recalling it would lose the input. */
  #pinned = 0;
  #lastLocal = 0;
  /** How many more bytes of inputs it may be sent ahead. */
  #room: number;
  /** The least `depth` and priority among the tickets sent since it was last free. */
  #depth = 1;
  #priority = 0;
  /**
   * Nothing has started since tickets were taken back, so nothing is sent ahead. Their inputs may still be on their way
   * to it, and two workers could otherwise recall and resend the same calls faster than either can claim one.
   */
  #behind = false;
  /** The tickets that have started in the present batch of frames, and may still be running. */
  readonly #fresh: number[] = [];

  constructor(
    readonly seat: Seat,
    private readonly link: Pick<Link, 'recall' | 'flagAborted'>,
    private readonly toWorker: ToWorker,
    private readonly sharing: Sharing,
    memoryMb: number | undefined,
    private readonly listener: TicketsListener,
  ) {
    this.#room = Math.min(MOST_AHEAD_MB, (memoryMb ?? Infinity) * AHEAD_SHARE_OF_MEMORY) * 2 ** 20;
  }

  get ping(): Ping | undefined {
    return this.sharing.places === 1 ? this.listener.ping : undefined;
  }

  get behind(): boolean {
    return Number.isNaN(this.listener.holds());
  }

  get size(): number {
    return this.#held.size + this.#locals.size;
  }

  /** How many of them came from a queue. */
  get places(): number {
    return this.#held.size;
  }

  /** How many of them make the worker busy. */
  get busy(): number {
    return this.#held.size + (this.resident ? -1 : this.#locals.size);
  }

  get hasUnclaimed(): boolean {
    return this.lastSent > this.decided;
  }

  get(ticket: number): Attempt | undefined {
    return this.#mapOf(ticket).get(ticket);
  }

  /** A copy, in no particular order. */
  all(): Attempt[] {
    return [...this.#held.values(), ...this.#locals.values()];
  }

  /** The same, without the children in their parents' worker. */
  own(): Attempt[] {
    return this.#held.values();
  }

  /** Those that came from a queue and are not the resident, oldest first. */
  queued(): Attempt[] {
    const queued = this.own().filter((attempt) => attempt !== this.resident);
    return queued.sort((a, b) => a.ticket - b.ticket);
  }

  /** Whether the body of `attempt` is known to have begun. */
  hasStarted(attempt: Attempt): boolean {
    return attempt.ticket <= this.lastStarted;
  }

  /** Whether `attempt` may be sent now, with `waiting` more about to be. */
  hasRoom(attempt: Attempt, stats: TaskStats, waiting: number): boolean {
    if (this.recalling || this.stalled) return false;
    const { sendsAhead, places } = this.sharing;
    if (!sendsAhead) return this.#held.size + waiting < places;
    const { busy } = this;
    if (waiting > 0) return false;
    if (busy === 0) return true;
    // What waited behind a moved input could not be recalled without it.
    if (this.#behind || this.#pinned > this.decided || this.lastSent >= LAST_TICKET) return false;
    return (
      busy < this.#depth && busy < stats.depth && attempt.bytes <= this.#room && !attempt.job.packed.moved
    );
  }

  /** Writes the frames for `attempt`, but does not flush them. `method` makes it a call of the resident. */
  send(attempt: Attempt, stats: TaskStats, method?: Packed): void {
    const { job } = attempt;
    const first = this.busy === 0;
    if (first || stats.depth < this.#depth) this.#depth = stats.depth;
    if (first || attempt.priority < this.#priority) this.#priority = attempt.priority;
    const ticket = ++this.lastSent;
    this.#hold(attempt, ticket);
    this.#stats.add(ticket, stats);
    if (job.packed.moved) this.#pinned = ticket;
    if (method) this.toWorker.invoke(ticket, method, job);
    else this.toWorker.run(ticket, stats.id, job);
    this.listener.sent();
  }

  /** Runs `attempt`, of the child that the worker asked for in `request`, in that same worker. */
  sendLocal(attempt: Attempt, request: number): void {
    do this.#lastLocal = nextLocalTicket(this.#lastLocal);
    while (this.#locals.get(this.#lastLocal));
    this.#depth = 1;
    this.#hold(attempt, this.#lastLocal);
    this.toWorker.runLocal(attempt.ticket, request, attempt.job);
  }

  /** The next ticket will be `last + 1`. Only for a worker that is not busy: an actor's may outlive its numbers. */
  renumber(last: number): void {
    this.lastSent = this.lastStarted = this.decided = last;
    this.#pinned = 0;
    this.recalling = true;
    this.link.recall(last);
  }

  started(ticket: number, at: number): Attempt | undefined {
    this.#heardOf(ticket);
    const attempt = this.get(ticket);
    if (!attempt) return undefined;
    this.#behind = false;
    this.#fresh.push(ticket);
    attempt.started(at);
    return attempt;
  }

  finished(ticket: number, ending: Ending, value: unknown, runMs: number): void {
    this.#heardOf(ticket);
    const attempt = this.get(ticket);
    if (!attempt) return;
    this.#stats.get(ticket)?.measured(runMs, attempt.live && ending === Ending.Returned);
    this.release(attempt);
    if (this.#fresh.at(-1) === ticket) this.#fresh.pop();
    if (!this.resident || !attempt.local) this.completed++;
    this.stalled = false;
    attempt.finished(ending, value, runMs);
  }

  /** The attempt with this ticket is an actor, which stays. */
  reside(ticket: number): void {
    this.resident = this.#held.get(ticket);
    this.completed = 0;
    this.utilization.set(this.busy > 0);
  }

  /** A batch of frames has ended. Those who started in it and are still running need their timers. */
  drained(): void {
    while (this.#fresh.length > 0) this.get(this.#fresh.pop()!)?.watch();
  }

  /** Takes back what was sent ahead, if something more urgent is waiting. */
  yieldTo(priority: number): void {
    if (priority > this.#priority && this.size > 1) this.recall();
  }

  /** Takes back what waits behind something long, and sends no more until a task ends, or `resume`. */
  stall(): void {
    this.stalled = true;
    this.recall();
  }

  resume(): void {
    this.stalled = false;
  }

  /** Takes back the unclaimed attempts. One whose input was moved would lose it, so without `force` it stays. */
  recall(force = false): void {
    if (this.recalling || !this.hasUnclaimed || (this.#pinned > this.decided && !force)) return;
    this.recalling = true;
    // In this order, because the answer may come at once, and new tickets with it.
    this.toWorker.recall();
    this.link.recall(this.lastSent);
  }

  /** `first` and the tickets after it will never start. */
  recalled(first: number): void {
    const from = Math.max(first, this.decided + 1);
    this.recalling = false;
    this.decided = this.lastSent;
    this.#priority = Infinity;
    for (let ticket = from; ticket <= this.decided; ticket++) {
      const attempt = this.#held.get(ticket);
      if (!attempt) continue;
      this.#behind = true;
      this.release(attempt);
      this.listener.recalled(attempt);
    }
    if (this.busy === 0 && this.sharing.sendsAhead) this.stalled = false;
    this.listener.changed();
  }

  /** The worker has died, and every frame of its has been read. */
  returnUnstarted(): void {
    for (const attempt of this.own()) {
      if (this.hasStarted(attempt)) continue;
      this.release(attempt);
      this.listener.recalled(attempt);
    }
  }

  /** An actor's call that cannot start is held up by the actor's own code, which is worth seeing too. */
  look(attempt: Attempt): Promise<Whereabouts> | undefined {
    return this.hasStarted(attempt) || this.resident ? this.listener.locate(attempt) : undefined;
  }

  abort(attempt: Attempt, reason: Error): void {
    const { ticket } = attempt;
    const { sendsAhead } = this.sharing;
    this.#stats.get(ticket)?.times.stopped(attempt.job.dueAt, attempt.startedAt);
    // Nothing should wait behind an attempt that may have to be killed.
    if (sendsAhead) this.#depth = 1;
    if (sendsAhead || ticket > this.decided) this.recall();
    if (!this.get(ticket) || !this.toWorker.open) return;
    this.link.flagAborted(ticket);
    this.toWorker.abort(ticket, reason);
  }

  kill(attempt: Attempt): void {
    this.listener.overdue(attempt);
  }

  release(attempt: Attempt): void {
    const wasBusy = this.busy > 0;
    this.#mapOf(attempt.ticket).delete(attempt.ticket);
    this.#stats.delete(attempt.ticket);
    this.#room += attempt.bytes;
    if (attempt === this.resident) this.resident = undefined;
    if (wasBusy && this.busy === 0) this.utilization.set(false);
  }

  #hold(attempt: Attempt, ticket: number): void {
    this.#room -= attempt.bytes;
    attempt.place(this, ticket);
    this.#mapOf(ticket).add(ticket, attempt);
    if (this.busy > 0 && !this.utilization.busy) this.utilization.set(true);
  }

  #mapOf(ticket: number): NumberMap<Attempt> {
    return ticket < 0 ? this.#locals : this.#held;
  }

  #heardOf(ticket: number): void {
    if (ticket > this.lastStarted) this.lastStarted = ticket;
    if (ticket > this.decided) this.decided = ticket;
  }
}
