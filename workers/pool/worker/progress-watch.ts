import { realTimer } from '../../../supervisor/base/timers.js';
import type { Sharing } from './sharing.js';
import type { TaskLoader } from './task-loader.js';
import type { Tickets } from './tickets.js';

/** How often a worker that owes an answer is checked for progress. */
const TICK_MS = 25;
/** A worker that runs nothing, yet takes nothing up for this long, is frozen or busy with a finished task's leftovers. */
const SILENT_MS = 500;
/** One that then stays silent for this long is not coming back. */
const DEAF_MS = 4500;
/** Inputs are allowed to cross this slowly. */
const BYTES_PER_MS = 20_000;

export interface WatchedWorker {
  isAlive(): boolean;
  /** Delivers whatever frames can be had without waiting. */
  poll(): void;
  ping(answered: () => void): void;
  /** It has fallen silent, or is heard from again. */
  changed(): void;
  destroy(fault: Error): void;
}

/** Notices work that a worker does not get round to. It counts ticks, not time, so a blocked host blames nobody. */
export class ProgressWatch {
  /** Its work has been taken back, and it gets no more until it answers. */
  silent = false;
  #watching = false;
  #silentMs = 0;
  /** Doubled by each false alarm, so that on a starved machine work is not taken back for ever. */
  #patience = SILENT_MS;

  constructor(
    private readonly tickets: Tickets,
    private readonly loader: Pick<TaskLoader, 'loading' | 'obstructed' | 'reports' | 'giveBack'>,
    private readonly sharing: Sharing,
    private readonly worker: WatchedWorker,
  ) {}

  /** Watches until every ticket has been claimed, and any load is under way. */
  begin(): void {
    if (!this.#watching) this.#tick(0);
  }

  get #hasCause(): boolean {
    return (this.tickets.hasUnclaimed || this.loader.obstructed || this.silent) && this.worker.isAlive();
  }

  /** Changes when the worker does. */
  get #progress(): number {
    return this.tickets.decided + this.loader.reports;
  }

  #tick(stuckMs: number): void {
    const progress = this.#progress;
    const { lastSent } = this.tickets;
    this.#watching = true;
    realTimer(TICK_MS, () => {
      this.worker.poll();
      stuckMs = this.#progress === progress ? stuckMs + TICK_MS : 0;
      if (this.silent) this.#listen();
      else if (stuckMs > 0 && this.#hasCause) this.#unstick(stuckMs);
      else if (this.tickets.decided < lastSent) this.#shortenBacklog();
      if (this.#hasCause) this.#tick(stuckMs);
      else this.#watching = false;
    }).unref();
  }

  #unstick(stuckMs: number): void {
    const { tickets, loader, worker } = this;
    const held = tickets.queued();
    const [oldest] = held;
    if (tickets.resident && oldest && !tickets.hasStarted(oldest)) {
      // An actor that is kept busy by a timer of its own is late for its call all the same.
      const leftMs = oldest.job.policy.timeout - stuckMs;
      if (leftMs <= 0) oldest.timeOut();
      else if (leftMs <= TICK_MS) oldest.lookAhead();
    } else if (!tickets.resident && !(oldest && tickets.hasStarted(oldest))) {
      const crossingMs = held.reduce((sum, { bytes }) => sum + bytes, 0) / BYTES_PER_MS;
      if (stuckMs >= this.#patience + crossingMs) this.#challenge();
    } else if (!tickets.stalled) {
      tickets.stall();
      if (!this.sharing.sendsAhead) worker.ping(() => tickets.resume());
    } else if (loader.obstructed && stuckMs >= this.#patience) loader.giveBack();
  }

  /** What was sent ahead as short has turned out longer. In the queue, other keys can take their turns among it. */
  #shortenBacklog(): void {
    if (this.sharing.sendsAhead && !this.tickets.resident) this.tickets.recall();
  }

  #challenge(): void {
    this.silent = true;
    this.#silentMs = 0;
    this.worker.ping(() => this.#heard());
    this.tickets.recall();
    this.loader.giveBack();
    this.worker.changed();
  }

  #listen(): void {
    const { tickets, loader } = this;
    // What it took up at the last moment may be why it does not answer.
    const claimed = tickets.busy > 0 && !tickets.hasUnclaimed;
    if (claimed || (loader.loading && !loader.obstructed)) this.#heard();
    else if ((this.#silentMs += TICK_MS) >= DEAF_MS)
      this.worker.destroy(new Error('It stopped answering while it had no task.'));
  }

  #heard(): void {
    if (!this.silent) return;
    this.silent = false;
    this.#patience = Math.min(2 * this.#patience, DEAF_MS);
    this.worker.changed();
  }
}
