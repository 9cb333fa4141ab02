import { startTimer } from '../../../supervisor/base/clock.js';
import { LONGEST_TIMER } from '../../../supervisor/base/duration.js';
import type { Timer } from '../../../supervisor/base/timers.js';
import { PriorityQueue, type Ranked } from '../../util/priority-queue.js';

/** Sleeps that are due this close together share a commit. A host that was on time would hardly have told them apart. */
const TOGETHER_MS = 10;

/** A wait that may be over, or a child whose own is. */
interface Waking extends Ranked {
  readonly cameAt: number;
  readonly kind: 'sleep' | 'signal' | 'child';
  /** Ends it, if it still can be. It calls back once any outcome has its turn to come. */
  readonly end: (done: () => void) => void;
}

/**
 * Ends an attempt's waits in the order in which their times and signals came, however late a host looks. So a race has the
 * winner that it would have had on time, and a loser that is aborted has not taken its signal.
 */
export class Wakings {
  readonly #queue = new PriorityQueue<Waking>();
  /** The children that have been woken and are running, in the order in which their wakes came. */
  readonly #running = new Set<{ readonly cameAt: number; readonly wokenAt: number }>();
  #count = 0;
  #asking = 0;
  #ending = false;
  #timer: Timer | undefined;

  /** @param inTurn Calls back once the body has acted on all the outcomes that it has been given, or has to be. */
  constructor(private readonly inTurn: (callback: () => void) => void) {}

  /** A wait has yet to hear how it stands, and may be the first. None is ended until the returned function is called. */
  asking(): () => void {
    this.#asking++;
    return () => (this.#asking--, this.#next());
  }

  add(cameAt: number, kind: Waking['kind'], end: Waking['end']): void {
    this.#queue.push({ priority: -cameAt, order: this.#count++, heapIndex: -1, cameAt, kind, end });
    this.#next();
  }

  /** A child whose wake came at that date runs until the returned function is called. It gets the start that it would have had. */
  running(cameAt: number): () => void {
    const child = { cameAt, wokenAt: Date.now() };
    this.#running.add(child);
    return () => (this.#running.delete(child), this.#next());
  }

  close(): void {
    this.#asking = Infinity;
    this.#timer?.close();
  }

  #next(): void {
    if (this.#ending || this.#asking > 0 || this.#queue.size === 0) return;
    this.#ending = true;
    this.#timer?.close();
    this.inTurn(() => {
      const earlyMs = this.#asking > 0 ? Infinity : this.#earlyMs(this.#queue.peek()!);
      if (earlyMs <= 0) return this.#end(this.#take());
      this.#ending = false;
      if (earlyMs < Infinity) this.#timer = startTimer(Math.min(earlyMs, LONGEST_TIMER), () => this.#next());
    });
  }

  /** A wait that was already overdue when a child was woken is kept as far behind that child as it had been. */
  #earlyMs({ kind, cameAt }: Waking): number {
    const [first] = this.#running;
    if (!first || kind === 'child' || cameAt >= first.wokenAt) return 0;
    return first.wokenAt + (cameAt - first.cameAt) - Date.now();
  }

  #take(): Waking[] {
    const queue = this.#queue;
    const first = queue.pop()!;
    const batch = [first];
    const goesWith = (next: Waking | undefined): boolean =>
      first.kind === 'sleep' && next?.kind === 'sleep' && next.cameAt - first.cameAt <= TOGETHER_MS;
    while (goesWith(queue.peek())) batch.push(queue.pop()!);
    return batch;
  }

  #end(batch: readonly Waking[]): void {
    let left = batch.length;
    const done = (): void => {
      if (--left > 0) return;
      this.#ending = false;
      this.#next();
    };
    for (const { end } of batch) end(done);
  }
}
