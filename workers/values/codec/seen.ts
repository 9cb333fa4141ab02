/** Up to this many, looking through a list is quicker than making a Set. */
const FEW = 24;

/** The objects that a walk has met, numbered in order. */
export class Seen {
  size = 0;
  readonly #few = new Array<object | undefined>(FEW).fill(undefined);
  #many: Set<object> | undefined;
  /** Takes over from the Set at the first repeat. Most values have none, and a Set needs one look for each object. */
  #numbers: Map<object, number> | undefined;

  /** The number of `value` if it has been met before. Otherwise -1, and it takes the next number. */
  add(value: object): number {
    const { size } = this;
    if (size < FEW) {
      const few = this.#few;
      for (let i = 0; i < size; i++) if (few[i] === value) return i;
      few[size] = value;
    } else if (this.#numbers) {
      const known = this.#numbers.get(value);
      if (known !== undefined) return known;
      this.#numbers.set(value, size);
    } else {
      const many = (this.#many ??= new Set(this.#few as object[]));
      many.add(value);
      if (many.size === size) return (this.#numbers = this.#number()).get(value)!;
    }
    this.size = size + 1;
    return -1;
  }

  forgetLatest(value: object): void {
    if (--this.size < FEW) this.#few[this.size] = undefined;
    else (this.#numbers ?? this.#many!).delete(value);
  }

  clear(): void {
    for (let i = Math.min(this.size, FEW); i > 0;) this.#few[--i] = undefined;
    this.#many = this.#numbers = undefined;
    this.size = 0;
  }

  #number(): Map<object, number> {
    const numbers = new Map<object, number>();
    for (const value of this.#many!) numbers.set(value, numbers.size);
    return numbers;
  }
}
