import { PriorityQueue, type Ranked } from './priority-queue.js';

/** The items of one key. Its rank among other lines is kept by `Turns`. */
export class Line<Item extends Ranked> extends PriorityQueue<Item> implements Ranked {
  priority = 0;
  order = 0;
  heapIndex = -1;
}

/** Counts turns. The lines of queues that share one can be compared. */
export class TurnCounter {
  #last = 0;

  arrive(): number {
    return (this.#last += 2);
  }

  /** A line that has just been served goes behind the next to arrive, which would otherwise wait for it twice. */
  goBack(): number {
    return this.arrive() + 3;
  }
}

/** Lines that take turns. One whose first item has a higher priority goes first. */
export class Turns<Item extends Ranked> {
  readonly #lines = new PriorityQueue<Line<Item>>();

  constructor(private readonly counter = new TurnCounter()) {}

  get next(): Line<Item> | undefined {
    return this.#lines.peek();
  }

  /** Call when the items of `line` have changed. One that is not `eligible` loses its turn. */
  update(line: Line<Item>, eligible = true): void {
    const first = eligible ? line.peek() : undefined;
    if (line.heapIndex >= 0 && first?.priority === line.priority) return;
    const kept = this.#lines.remove(line);
    if (!first) return;
    if (!kept) line.order = this.counter.arrive();
    line.priority = first.priority;
    this.#lines.push(line);
  }

  /** Takes the first item of `line`, which goes to the back. */
  serve(line: Line<Item>): Item {
    const item = line.pop()!;
    const alone = this.#lines.size === 1;
    if (!alone) this.#lines.remove(line);
    line.order = this.counter.goBack();
    if (alone || line.size === 0) this.update(line);
    else {
      line.priority = line.peek()!.priority;
      this.#lines.push(line);
    }
    return item;
  }
}

export interface Keyed extends Ranked {
  /** Items that have none take their turns as one key. */
  readonly key: string | undefined;
}

/** A priority queue in which keys take turns. One key's items leave in their order, and a key with none leaves nothing behind. */
export class FairQueue<Item extends Keyed> {
  size = 0;
  readonly #plain = new Line<Item>();
  readonly #keyed = new Map<string, Line<Item>>();
  readonly #turns: Turns<Item>;

  constructor(counter?: TurnCounter) {
    this.#turns = new Turns(counter);
  }

  /** The rank of the line whose turn it is. */
  get turn(): Ranked | undefined {
    return this.#turns.next;
  }

  peek(): Item | undefined {
    return this.#turns.next?.peek();
  }

  push(item: Item): void {
    const line = this.#lineOf(item) ?? new Line<Item>();
    if (line.size === 0 && item.key !== undefined) this.#keyed.set(item.key, line);
    line.push(item);
    this.size++;
    this.#turns.update(line);
  }

  pop(): Item | undefined {
    const line = this.#turns.next;
    return line && this.#left(this.#turns.serve(line), line);
  }

  /** Its key keeps its turn. Returns false if the item is not in the queue. */
  remove(item: Item): boolean {
    const line = this.#lineOf(item);
    if (!line?.remove(item)) return false;
    this.#turns.update(line);
    this.#left(item, line);
    return true;
  }

  #lineOf({ key }: Item): Line<Item> | undefined {
    return key === undefined ? this.#plain : this.#keyed.get(key);
  }

  #left(item: Item, line: Line<Item>): Item {
    this.size--;
    if (line.size === 0 && item.key !== undefined) this.#keyed.delete(item.key);
    return item;
  }
}
