export interface Ranked {
  /** Higher leaves first. */
  readonly priority: number;
  /** Among equals, lower leaves first. An item that is put back keeps its place. */
  readonly order: number;
  /** Kept by the queue; -1 outside it. */
  heapIndex: number;
}

export function precedes(a: Ranked, b: Ranked): boolean {
  return a.priority === b.priority ? a.order < b.order : a.priority > b.priority;
}

/** A binary heap whose items know their position, so that any of them can be removed without a search. */
export class PriorityQueue<Item extends Ranked> {
  readonly #heap: Item[] = [];

  get size(): number {
    return this.#heap.length;
  }

  peek(): Item | undefined {
    return this.#heap[0];
  }

  /** A copy, in the order in which they would leave. */
  toSorted(): Item[] {
    return this.#heap.toSorted((a, b) => (precedes(a, b) ? -1 : 1));
  }

  push(item: Item): void {
    this.#heap.push(item);
    this.#rise(item, this.#heap.length - 1);
  }

  pop(): Item | undefined {
    const first = this.#heap[0];
    if (first) this.remove(first);
    return first;
  }

  /** Returns false if the item is not in the queue. */
  remove(item: Item): boolean {
    const index = item.heapIndex;
    if (index < 0 || this.#heap[index] !== item) return false;
    item.heapIndex = -1;
    const last = this.#heap.pop()!;
    if (last !== item) this.#rise(last, this.#sinkHole(index));
    return true;
  }

  /** Moves the hole at `index` down to a leaf, and returns where it ends. */
  #sinkHole(index: number): number {
    const heap = this.#heap;
    for (let child = 2 * index + 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
      (heap[index] = heap[child]!).heapIndex = index;
      index = child;
    }
    return index;
  }

  #rise(item: Item, index: number): void {
    const heap = this.#heap;
    while (index > 0) {
      const parent = (index - 1) >> 1;
      if (!precedes(item, heap[parent]!)) break;
      (heap[index] = heap[parent]!).heapIndex = index;
      index = parent;
    }
    (heap[index] = item).heapIndex = index;
  }
}
