export interface Linked<Item> {
  previous: Item | undefined;
  next: Item | undefined;
}

/** A list whose items carry their own links, so that joining and leaving cost no allocation and no hash. */
export class LinkedList<Item extends Linked<Item>> {
  first: Item | undefined = undefined;
  last: Item | undefined = undefined;

  append(item: Item): void {
    item.previous = this.last;
    if (this.last) this.last.next = item;
    else this.first = item;
    this.last = item;
  }

  remove(item: Item): void {
    const { previous, next } = item;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    item.previous = item.next = undefined;
  }

  moveToFront(item: Item): void {
    if (this.first === item) return;
    this.remove(item);
    item.next = this.first;
    this.first!.previous = item;
    this.first = item;
  }

  /** Copy it first, if items may leave while you go through them. */
  *[Symbol.iterator](): Generator<Item, void> {
    for (let item = this.first; item; item = item.next) yield item;
  }
}
