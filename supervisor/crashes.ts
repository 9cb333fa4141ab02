import { recordOf, startOf, type ErrorRecord } from './base/error-record.js';
import { textOf } from './base/errors.js';
import type { ChildPlan } from './spec.js';

/** Crashes that are no further apart than this count as being in a row. */
export const IN_A_ROW_MS = 300_000;

/** The last time that a child crashed, or failed to start. */
export interface Crash extends ErrorRecord {
  readonly at: number;
  /** The worker that the error names, if it names one. */
  readonly worker: string | undefined;
  /** How many times it has crashed in all. */
  readonly count: number;
  /** How many of those came in a row, each within five minutes of the one before. */
  readonly inARow: number;
}

/** By plan, since a declared child's plan outlasts the restarts of its supervisor, and a deleted child's goes with it. */
const crashes = new WeakMap<ChildPlan, Crash>();

export function noteCrash(plan: ChildPlan, error: Error, at: number): void {
  const last = crashes.get(plan);
  const worker = textOf(error, 'worker');
  crashes.set(plan, {
    at,
    ...recordOf(error),
    worker: worker && startOf(worker),
    count: (last?.count ?? 0) + 1,
    inARow: last && at - last.at <= IN_A_ROW_MS ? last.inARow + 1 : 1,
  });
}

export function lastCrashOf(plan: ChildPlan): Crash | undefined {
  return crashes.get(plan);
}
