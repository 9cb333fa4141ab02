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

/**
 * A priority queue in which keys take turns. One key's items leave in their order, and a key with none leaves nothing
 * behind. While no item has a key there are no turns to keep, and it costs what one line does.
 */
export class FairQueue<Item extends Keyed> {
  size = 0;
  readonly #plain = new Line<Item>();
  readonly #keyed = new Map<string, Line<Item>>();
  readonly #turns: Turns<Item>;
  /** Only then is the plain line among the turns. */
  #hasKeys = false;

  constructor(private readonly counter = new TurnCounter()) {
    this.#turns = new Turns(counter);
  }

  /** The rank of the line whose turn it is. */
  get turn(): Ranked | undefined {
    if (this.#hasKeys || this.size === 0) return this.#turns.next;
    this.#plain.priority = this.#plain.peek()!.priority;
    return this.#plain;
  }

  peek(): Item | undefined {
    return (this.#hasKeys ? this.#turns.next! : this.#plain).peek();
  }

  push(item: Item): void {
    const { key } = item;
    if (key === undefined && !this.#hasKeys) {
      if (this.size++ === 0) this.#plain.order = this.counter.arrive();
      return this.#plain.push(item);
    }
    if (!this.#hasKeys) this.#turns.update(this.#plain);
    this.#hasKeys = true;
    const line = this.#lineOf(item) ?? new Line<Item>();
    if (line.size === 0 && key !== undefined) this.#keyed.set(key, line);
    line.push(item);
    this.size++;
    this.#turns.update(line);
  }

  pop(): Item | undefined {
    if (this.size === 0) return undefined;
    if (this.#hasKeys) {
      const line = this.#turns.next!;
      return this.#left(this.#turns.serve(line), line);
    }
    this.size--;
    this.#plain.order = this.counter.goBack();
    return this.#plain.pop();
  }

  /** Its key keeps its turn. Returns false if the item is not in the queue. */
  remove(item: Item): boolean {
    const line = this.#lineOf(item);
    if (!line?.remove(item)) return false;
    if (this.#hasKeys) this.#turns.update(line);
    this.#left(item, line);
    return true;
  }

  #lineOf({ key }: Item): Line<Item> | undefined {
    return key === undefined ? this.#plain : this.#keyed.get(key);
  }

  #left(item: Item, line: Line<Item>): Item {
    this.size--;
    if (line.size > 0 || item.key === undefined) return item;
    this.#keyed.delete(item.key);
    this.#hasKeys = this.#keyed.size > 0;
    if (!this.#hasKeys) this.#turns.update(this.#plain, false);
    return item;
  }
}
