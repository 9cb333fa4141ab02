import type { Attempt } from '../attempt/attempt.js';
import { FairQueue, TurnCounter } from '../util/fair-queue.js';
import { precedes } from '../util/priority-queue.js';
import { slotOf } from '../util/slot-of.js';

/** The attempts that any worker may take, or those for the worker in one slot. */
export class SlotQueue extends FairQueue<Attempt> {
  constructor(
    readonly slot: number | undefined,
    counter: TurnCounter,
  ) {
    super(counter);
  }
}

/** The attempts that wait in one lane. Sticky ones wait by slot, so that a busy worker holds up only its own. */
export class LaneQueue {
  size = 0;
  readonly #counter = new TurnCounter();
  readonly #any = new SlotQueue(undefined, this.#counter);
  /** Those that are not empty. */
  readonly #bySlot = new Map<number, SlotQueue>();

  constructor(private slots: number) {}

  /** How many are not sticky. */
  get unplaced(): number {
    return this.#any.size;
  }

  /** The slots that attempts are waiting for. */
  get wantedSlots(): number[] {
    return [...this.#bySlot.keys()];
  }

  /** The queue whose turn it is, of those that have not been `passed` over. */
  next(passed?: ReadonlySet<number>): SlotQueue | undefined {
    let next = this.#any.size > 0 ? this.#any : undefined;
    if (this.size === this.#any.size) return next;
    for (const [slot, queue] of this.#bySlot)
      if (!passed?.has(slot) && (!next || precedes(queue.turn!, next.turn!))) next = queue;
    return next;
  }

  push(attempt: Attempt): void {
    this.size++;
    if (!attempt.job.sticky) return this.#any.push(attempt);
    const slot = slotOf(attempt.key!, this.slots);
    if (!this.#bySlot.has(slot)) this.#bySlot.set(slot, new SlotQueue(slot, this.#counter));
    this.#bySlot.get(slot)!.push(attempt);
  }

  /** Takes the first of `queue`, whose key has then had its turn. */
  pop(queue: SlotQueue): Attempt {
    const attempt = queue.pop()!;
    this.#left(queue);
    return attempt;
  }

  remove(attempt: Attempt): boolean {
    const queue = attempt.job.sticky ? this.#bySlot.get(slotOf(attempt.key!, this.slots)) : this.#any;
    if (!queue?.remove(attempt)) return false;
    this.#left(queue);
    return true;
  }

  resize(slots: number): void {
    const sticky: Attempt[] = [];
    for (const queue of [...this.#bySlot.values()]) while (queue.size > 0) sticky.push(this.pop(queue));
    this.slots = slots;
    for (const attempt of sticky) this.push(attempt);
  }

  #left({ slot, size }: SlotQueue): void {
    this.size--;
    if (slot !== undefined && size === 0) this.#bySlot.delete(slot);
  }
}
