/** Items that leave in the order in which they came. An array's `shift` takes as long as the array is. */
export class Fifo<Item> {
  /** From `#first` on. */
  #items: (Item | undefined)[] = [];
  #first = 0;

  get size(): number {
    return this.#items.length - this.#first;
  }

  peek(): Item | undefined {
    return this.#items[this.#first];
  }

  push(item: Item): void {
    this.#items.push(item);
  }

  /** It must not be empty. */
  shift(): Item {
    const item = this.#items[this.#first] as Item;
    this.#items[this.#first++] = undefined;
    if (this.#first > 256 && this.#first >= this.size) {
      this.#items = this.#items.slice(this.#first);
      this.#first = 0;
    }
    return item;
  }
}
