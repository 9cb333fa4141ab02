import { PriorityQueue, type Ranked } from '../../util/priority-queue.js';

/** A wait that may be over. */
interface Waking extends Ranked {
  readonly takesSignal: boolean;
  /** Ends it, if it still can be. It calls back once any outcome has its turn to come. */
  readonly end: (done: () => void) => void;
}

/**
 * Ends an attempt's waits in the order in which their times and signals came, however late a host looks. So a race has the
 * winner that it would have had on time, and a loser that is aborted has not taken its signal.
 */
export class Wakings {
  readonly #queue = new PriorityQueue<Waking>();
  #count = 0;
  #asking = 0;
  #ending = false;

  /** @param inTurn Calls back once the body has acted on all the outcomes that it has been given, or has to be. */
  constructor(private readonly inTurn: (callback: () => void) => void) {}

  /** A wait has yet to hear how it stands, and may be the first. None is ended until the returned function is called. */
  asking(): () => void {
    this.#asking++;
    return () => (this.#asking--, this.#next());
  }

  add(cameAt: number, takesSignal: boolean, end: Waking['end']): void {
    this.#queue.push({ priority: -cameAt, order: this.#count++, heapIndex: -1, takesSignal, end });
    this.#next();
  }

  #next(): void {
    const queue = this.#queue;
    if (this.#ending || this.#asking > 0 || queue.size === 0) return;
    this.#ending = true;
    this.inTurn(() => {
      const batch = this.#asking > 0 ? [] : [queue.pop()!];
      // Sleeps take nothing, so they can share a commit.
      while (batch[0]?.takesSignal === false && queue.peek()?.takesSignal === false) batch.push(queue.pop()!);
      let left = batch.length + 1;
      const done = (): void => {
        if (--left > 0) return;
        this.#ending = false;
        this.#next();
      };
      for (const { end } of batch) end(done);
      done();
    });
  }
}
