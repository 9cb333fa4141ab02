/** Items by rank, lowest first, and equals in the order of their coming. A rank must not change while it is here. */
export class Unsent<Item extends { readonly rank: number }> {
  readonly #byRank = new Map<number, Set<Item>>();
  /** The keys of `#byRank`, with the lowest last once sorted. One that has emptied stays until it is the lowest. */
  readonly #ranks: number[] = [];
  #sorted = true;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add(item: Item): void {
    let items = this.#byRank.get(item.rank);
    if (!items) {
      this.#byRank.set(item.rank, (items = new Set()));
      this.#ranks.push(item.rank);
      this.#sorted = false;
    }
    items.add(item);
    this.#size++;
  }

  delete(item: Item): void {
    if (this.#byRank.get(item.rank)?.delete(item)) this.#size--;
  }

  /** Goes through them in order, for as long as `take` takes them. */
  takeWhile(take: (item: Item) => boolean): void {
    if (!this.#sorted) this.#ranks.sort((a, b) => b - a);
    this.#sorted = true;
    for (let rank; (rank = this.#ranks.at(-1)) !== undefined; this.#ranks.pop()) {
      for (const item of this.#byRank.get(rank)!) {
        if (!take(item)) return;
        this.delete(item);
      }
      this.#byRank.delete(rank);
    }
  }
}
