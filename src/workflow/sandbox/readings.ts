import { randomFillSync } from 'node:crypto';

/** All that one evaluation can learn from outside. Given the same readings and data, an expression has the same value. */
export interface Readings {
  /** What its clock says throughout, as `Date.now()` gives it. */
  readonly time: number;
  /** The four 32-bit words from which its random numbers follow. */
  readonly seed: readonly number[];
}

export function takeReadings(): Readings {
  return { time: Date.now(), seed: [...randomFillSync(new Int32Array(4))] };
}

/** An expression has asked for the time or a random number, and was given no readings. */
export class ReadingsWanted extends Error {}
