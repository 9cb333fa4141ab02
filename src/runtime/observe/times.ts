/** Percentiles are of this many latest calls. */
const SAMPLES = 512;

/** The upper ends of a histogram's buckets, in milliseconds. One more bucket takes the rest. */
export const BOUNDS: readonly number[] = [
  1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, 60_000, 600_000,
];

export type Percentiles = Record<'p50' | 'p95' | 'p99', number>;

export interface Histogram {
  /** Of each bucket alone. */
  readonly counts: readonly number[];
  readonly sumMs: number;
}

/** Durations, kept in two ways: the latest for percentiles, and all of them in buckets, which add up across instances. */
export class Times {
  readonly #latest = new Float32Array(SAMPLES);
  readonly #buckets = new Float64Array(BOUNDS.length + 1);
  #count = 0;
  #sumMs = 0;

  add(ms: number): void {
    // Two threads' clocks may differ by a hair.
    if (!(ms > 0)) ms = 0;
    let bucket = 0;
    while (bucket < BOUNDS.length && ms > BOUNDS[bucket]!) bucket++;
    this.#buckets[bucket]!++;
    this.#sumMs += ms;
    this.#latest[this.#count++ % SAMPLES] = ms;
  }

  percentiles(): Percentiles {
    const sorted = this.#latest.slice(0, Math.min(this.#count, SAMPLES)).sort();
    const at = (share: number): number =>
      Math.round(1000 * (sorted[Math.ceil(share * sorted.length) - 1] ?? 0)) / 1000;
    return { p50: at(0.5), p95: at(0.95), p99: at(0.99) };
  }

  histogram(): Histogram {
    return { counts: [...this.#buckets], sumMs: this.#sumMs };
  }
}
