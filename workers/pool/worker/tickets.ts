import type { Attempt, Executor, Placement } from '../../attempt/attempt.js';
import type { Ending } from '../../attempt/runner.js';
import { NumberMap } from '../../util/number-map.js';
import { ToWorker, type Brief } from '../../wire/protocol.js';
import { LENIENTLY, pack, type Packed } from '../../values/values.js';
import { KillPolicy } from './kill-policy.js';
import type { PoolSettings } from '../options.js';
import type { TaskStats } from './task-stats.js';
import type { Worker } from './worker.js';

/** How often a worker with unclaimed tickets is checked for progress. */
const TICK_MS = 25;
/** A worker that runs nothing, yet claims nothing for 5 s, is spinning on some finished task's leftovers. */
const DEAF_TICKS = 200;
/** The inputs that a worker may hold, if it has more than one. They count against its memory, and its neighbour's task. */
const MOST_AHEAD_MB = 4;
const AHEAD_SHARE_OF_MEMORY = 1 / 64;

/**
 * The attempts that have been sent to one worker, by ticket. Tickets count up from 1 and start in order; those
 * that have not been claimed can be recalled. A child in its parent's worker has a negative ticket.
 */
export class Tickets implements Placement {
  readonly held = new NumberMap<Attempt>();
  readonly killPolicy: KillPolicy;
  completed = 0;
  lastSent = 0;
  /** The worker has reported on no ticket above this. */
  lastStarted = 0;
  /** While a recall is unanswered, no ticket may be sent. */
  recalling = false;
  /** No ticket up to this can be recalled any more. */
  #decided = 0;
  /** The last ticket whose input was moved. Recalling it would lose the input. */
  #pinned = 0;
  #lastLocal = 0;
  #locals = 0;
  /** How many more bytes of inputs it may be sent ahead. */
  #room: number;
  /** The least `depth` and priority among the tickets sent since it was last empty. */
  #depth = 1;
  #priority = 0;
  /** It is busy with something long, and gets no more until it is heard from. */
  #stalled = false;
  /**
   * Nothing has started since tickets were taken back, so nothing is sent ahead. Their inputs may still be on their way
   * to it, and two workers could otherwise recall and resend the same calls faster than either can claim one.
   */
  #behind = false;
  /** The tickets that have started in the present batch of frames, and may still be running. */
  readonly #fresh: number[] = [];
  #tick: NodeJS.Timeout | undefined;

  constructor(
    private readonly worker: Worker,
    settings: PoolSettings,
  ) {
    const { memoryMb = Infinity } = settings;
    this.#room = Math.min(MOST_AHEAD_MB, memoryMb * AHEAD_SHARE_OF_MEMORY) * 2 ** 20;
    this.killPolicy = new KillPolicy(worker, this);
  }

  get hasUnclaimed(): boolean {
    return this.lastSent > this.#decided;
  }

  /** Whether `attempt` may be sent now, with `waiting` more about to be. */
  hasRoom(attempt: Attempt, stats: TaskStats, waiting: number, concurrency: number): boolean {
    if (this.recalling || this.#stalled) return false;
    if (concurrency > 1)
      return this.held.size - this.#locals + waiting < concurrency && !this.killPolicy.active;
    const { size } = this.held;
    if (waiting > 0) return false;
    if (size === 0) return true;
    if (this.#behind) return false;
    return (
      size < this.#depth && size < stats.depth && attempt.bytes <= this.#room && !attempt.job.packed.moved
    );
  }

  /** Writes the frames for `attempt`. The lane flushes them. */
  send(attempt: Attempt, stats: TaskStats): void {
    const { job } = attempt;
    const { writer } = this.worker.link;
    const first = this.held.size === 0;
    if (first || stats.depth < this.#depth) this.#depth = stats.depth;
    if (first || attempt.priority < this.#priority) this.#priority = attempt.priority;
    this.#hold(attempt, ++this.lastSent);
    if (job.packed.moved) this.#pinned = this.lastSent;
    if (!job.plain) writer.write(ToWorker.Brief, 0, 0, 0, briefOf(attempt));
    writer.write(ToWorker.Run, this.lastSent, stats.id, job.number, job.packed);
    if (!this.#tick) this.#tick = this.#watchProgress(this.#decided, 0);
  }

  /** Runs the child that the worker asked for in `request` in that same worker. */
  localExecutor(request: number): Executor {
    return {
      isolation: this.worker.pool.isolation,
      crossing: undefined,
      width: () => 32,
      submit: (attempt) => {
        this.#locals++;
        this.#depth = 1;
        this.#hold(attempt, --this.#lastLocal);
        this.worker.post(ToWorker.RunLocal, attempt.ticket, request, 0, briefOf(attempt));
      },
    };
  }

  started(ticket: number, at: number): void {
    this.#heardOf(ticket);
    const attempt = this.held.get(ticket);
    if (!attempt) return;
    this.#behind = false;
    this.#fresh.push(ticket);
    attempt.started(at);
  }

  finished(ticket: number, ending: Ending, value: unknown, runMs: number): void {
    this.#heardOf(ticket);
    const attempt = this.held.get(ticket);
    if (!attempt) return;
    this.release(attempt);
    if (this.#fresh.at(-1) === ticket) this.#fresh.pop();
    this.completed++;
    this.#stalled = false;
    if (ticket > 0) this.worker.pool.statsOf(attempt.job.task).measured(runMs);
    attempt.finished(ending, value, runMs);
  }

  /** A batch of frames has ended. Those who started in it and are still running need their timers. */
  drained(): void {
    while (this.#fresh.length > 0) this.held.get(this.#fresh.pop()!)?.watch();
  }

  /** Takes back what was sent ahead, if something more urgent is waiting. */
  yieldTo(priority: number): void {
    if (priority > this.#priority && this.held.size > 1) this.recall();
  }

  /** Gives the unclaimed attempts back to the lane. Only `force` risks an input that was moved. */
  recall(force = false): void {
    if (this.recalling || !this.hasUnclaimed || (this.#pinned > this.#decided && !force)) return;
    this.recalling = true;
    this.worker.link.writer.flush();
    this.worker.link.recall(this.lastSent);
  }

  recalled(first: number): void {
    this.recalling = false;
    this.#decided = this.lastSent;
    this.#priority = Infinity;
    for (let ticket = first; ticket <= this.lastSent; ticket++) {
      const attempt = this.held.get(ticket);
      if (!attempt) continue;
      this.#behind = true;
      this.release(attempt);
      this.worker.giveBack(attempt, true);
    }
    if (this.held.size === 0 && this.worker.pool.settings.concurrency === 1) this.#stalled = false;
    this.worker.changed();
  }

  abort(attempt: Attempt, reason: Error): void {
    const { ticket } = attempt;
    const alone = this.worker.pool.settings.concurrency === 1;
    // Nothing should wait behind an attempt that may have to be killed.
    if (alone) this.#depth = 1;
    if (alone || ticket > this.#decided) this.recall();
    if (!this.held.get(ticket)) return;
    if (this.worker.alive) this.worker.link.flagAborted(ticket);
    this.worker.post(ToWorker.Abort, ticket, 0, 0, pack(reason, LENIENTLY));
  }

  kill(attempt: Attempt): void {
    this.killPolicy.kill(attempt);
  }

  release(attempt: Attempt): void {
    this.held.delete(attempt.ticket);
    this.#room += attempt.bytes;
    if (attempt.ticket < 0) this.#locals--;
    if (this.held.size === 0) this.worker.utilization.set(false);
  }

  /** Whether the body of `attempt` is known to have begun. */
  hasStarted(attempt: Attempt): boolean {
    return attempt.ticket <= this.lastStarted;
  }

  #hold(attempt: Attempt, ticket: number): void {
    if (this.held.size === 0) this.worker.utilization.set(true);
    this.#room -= attempt.bytes;
    attempt.ticket = ticket;
    attempt.placement = this;
    this.held.add(ticket, attempt);
  }

  #heardOf(ticket: number): void {
    if (ticket > this.lastStarted) this.lastStarted = ticket;
    if (ticket > this.#decided) this.#decided = ticket;
  }

  /** Counts in ticks, not time, so that a host that was blocked does not blame the worker. */
  #watchProgress(decided: number, ticks: number): NodeJS.Timeout {
    return setTimeout(() => {
      this.worker.link.poll();
      const stuckFor = this.#decided === decided ? ticks + 1 : 0;
      if (stuckFor > 0 && this.hasUnclaimed && this.worker.alive) this.#unstick(stuckFor);
      this.#tick =
        this.hasUnclaimed && this.worker.alive ? this.#watchProgress(this.#decided, stuckFor) : undefined;
    }, TICK_MS).unref();
  }

  #unstick(ticks: number): void {
    if (!this.held.values().some((attempt) => this.hasStarted(attempt))) {
      if (ticks >= DEAF_TICKS) this.worker.destroy(new Error('It stopped answering while it had no task.'));
      return;
    }
    if (this.#stalled) return;
    this.#stalled = true;
    this.recall();
    if (this.worker.pool.settings.concurrency === 1) return;
    this.worker.ping(() => (this.#stalled = false));
  }
}

function briefOf({ job: { execution, attempt, metadata, span } }: Attempt): Packed {
  return pack({ execution, attempt, metadata, span } satisfies Brief, LENIENTLY);
}
