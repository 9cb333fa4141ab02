const SLOTS = 256;

/**
 * A map for whole numbers that come and go in nearly rising order, as tickets do.
 *
 * A `Map` used that way rebuilds its table all the time, and each old table points to the next. Once one of them
 * has been promoted, the minor collector has to keep every value that passes through, which halves the throughput.
 */
export class NumberMap<Value> {
  size = 0;
  readonly #keys = new Array<number>(SLOTS).fill(0);
  readonly #values = new Array<Value | undefined>(SLOTS).fill(undefined);
  /** For a key whose slot is taken. */
  readonly #overflow = new Map<number, Value>();

  get(key: number): Value | undefined {
    const slot = key & (SLOTS - 1);
    return (this.#keys[slot] === key ? this.#values[slot] : undefined) ?? this.#overflow.get(key);
  }

  /** `key` must be new. */
  add(key: number, value: Value): void {
    const slot = key & (SLOTS - 1);
    this.size++;
    if (this.#values[slot] !== undefined) return void this.#overflow.set(key, value);
    this.#keys[slot] = key;
    this.#values[slot] = value;
  }

  delete(key: number): void {
    const slot = key & (SLOTS - 1);
    if (this.#keys[slot] === key && this.#values[slot] !== undefined) this.#values[slot] = undefined;
    else if (!this.#overflow.delete(key)) return;
    this.size--;
  }

  /** A copy, in no particular order. */
  values(): Value[] {
    return [...this.#values.filter((value) => value !== undefined), ...this.#overflow.values()];
  }
}
