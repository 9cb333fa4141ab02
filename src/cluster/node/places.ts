import { now } from '../../../supervisor/base/clock.js';

/** A node takes as many jobs ahead as it would start in this time, if its jobs take less than this. */
const AHEAD_MS = 40;
/** It takes none ahead beyond this many in all. So many share their trips well enough. */
const MOST_HELD = 64;
/** When no place has come free for this long, the jobs that wait go back to the queue, where other nodes can have them. */
const LONGEST_WAIT_MS = 100;
/** The time that a job is taken to need, at first and after a wait that was too long. */
const UNKNOWN_MS = 1000;
const LATEST_WEIGHT = 1 / 8;

/**
 * The `concurrency` places of a node, and the jobs that it has taken ahead for them. While jobs are short, many share
 * each trip to the queue.
 */
export class Places {
  /** Oldest first. */
  readonly #waiting: ((hasPlace: boolean) => void)[] = [];
  /** Jobs that have ended, and wait to be exchanged for new ones. */
  readonly #ended: (() => void)[] = [];
  #free: number;
  #ahead = 0;
  #usualMs = UNKNOWN_MS;
  /** When the line of those that wait began, or last moved. */
  #movedAt = 0;
  #timer: NodeJS.Timeout | undefined;

  /** @param resize Told how many jobs to hold, with those that are ahead. */
  constructor(
    private readonly concurrency: number,
    private readonly resize: (jobs: number) => void,
  ) {
    this.#free = concurrency;
  }

  /** Runs `work` in a place, and resolves when it is time for another job. False means that it was not run. */
  async use(work: () => Promise<void>): Promise<boolean> {
    if (this.#free > 0) this.#free--;
    else if (!(await this.#wait())) return false;
    const began = now();
    try {
      await work();
    } finally {
      this.#expect(this.#usualMs + LATEST_WEIGHT * (now() - began - this.#usualMs));
      const next = this.#waiting.shift();
      this.#movedAt = now();
      if (next) next(true);
      else this.#free++;
    }
    if (this.#waiting.length > this.#ahead / 2)
      await new Promise<void>((resolve) => this.#ended.push(resolve));
    else this.#exchange();
    return true;
  }

  /** Turns away the jobs that wait, and takes none ahead until jobs have proved short again. */
  giveBack(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#expect(UNKNOWN_MS);
    for (const answer of this.#waiting.splice(0)) answer(false);
    this.#exchange();
  }

  #wait(): Promise<boolean> {
    this.#timer ??= setTimeout(() => this.#checkWait(), LONGEST_WAIT_MS).unref();
    if (this.#waiting.length === 0) this.#movedAt = now();
    return new Promise((answer) => this.#waiting.push(answer));
  }

  #checkWait(): void {
    const left = this.#movedAt + LONGEST_WAIT_MS - now();
    if (this.#waiting.length === 0) this.#timer = undefined;
    else if (left > 0) this.#timer = setTimeout(() => this.#checkWait(), left).unref();
    else this.giveBack();
  }

  #exchange(): void {
    for (const resolve of this.#ended.splice(0)) resolve();
  }

  #expect(usualMs: number): void {
    this.#usualMs = usualMs;
    const soon = Math.floor((this.concurrency * AHEAD_MS) / usualMs);
    const most = Math.max(0, MOST_HELD - this.concurrency);
    this.#ahead = usualMs < AHEAD_MS ? Math.min(most, soon) : 0;
    this.resize(this.concurrency + this.#ahead);
  }
}
