import type { Sharing } from './sharing.js';
import type { Tickets } from './tickets.js';

/** How often a worker with unclaimed tickets is checked for progress. */
const TICK_MS = 25;
/** A worker that runs nothing, yet claims nothing for this long, is spinning on some finished task's leftovers. */
const DEAF_MS = 5000;

export interface WatchedWorker {
  isAlive(): boolean;
  /** Delivers whatever frames can be had without waiting. */
  poll(): void;
  ping(answered: () => void): void;
  destroy(fault: Error): void;
}

/** Notices tickets that a worker does not get round to. It counts ticks, not time, so a blocked host blames nobody. */
export class ProgressWatch {
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly tickets: Tickets,
    private readonly sharing: Sharing,
    private readonly worker: WatchedWorker,
  ) {}

  /** Watches until every ticket has been claimed. */
  begin(): void {
    if (!this.#timer) this.#timer = this.#tick(this.tickets.decided, 0);
  }

  get #hasCause(): boolean {
    return this.tickets.hasUnclaimed && this.worker.isAlive();
  }

  #tick(decided: number, stuckMs: number): NodeJS.Timeout {
    return setTimeout(() => {
      this.worker.poll();
      stuckMs = this.tickets.decided === decided ? stuckMs + TICK_MS : 0;
      if (stuckMs > 0 && this.#hasCause) this.#unstick(stuckMs);
      this.#timer = this.#hasCause ? this.#tick(this.tickets.decided, stuckMs) : undefined;
    }, TICK_MS).unref();
  }

  #unstick(stuckMs: number): void {
    const { tickets, worker } = this;
    const [oldest] = tickets.queued();
    if (tickets.resident && oldest && !tickets.hasStarted(oldest)) {
      // An actor that is kept busy by a timer of its own is late for its call all the same.
      if (stuckMs >= oldest.job.policy.timeout) oldest.timeOut();
    } else if (!tickets.all().some((attempt) => tickets.hasStarted(attempt))) {
      if (stuckMs >= DEAF_MS) worker.destroy(new Error('It stopped answering while it had no task.'));
    } else if (!tickets.stalled) {
      tickets.stall();
      if (!this.sharing.sendsAhead) worker.ping(() => tickets.resume());
    }
  }
}
