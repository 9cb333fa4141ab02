/** What the two ways of running a workflow have in common. */
import type { Outcome, Task } from '../../index.js';
import { partialResult } from '../../workflow/index.js';
import type { Reporter } from './progress.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
export type Signal = (typeof SIGNALS)[number];

export interface Job {
  readonly workflow: Task<unknown, object>;
  readonly input: unknown;
  readonly serial: boolean | undefined;
  readonly reporter: Reporter;
  readonly printState: (state: object) => Promise<void>;
}

/** How a job has ended. With no fields, all went well. */
export interface Verdict {
  readonly error?: Error;
  /** What the user can do about the error. */
  readonly advice?: string;
  /** Set if this cut the job short. */
  readonly signal?: Signal;
  /** A sentence, if the workflow finished but some of its items failed. */
  readonly failedItems?: string;
}

export function onSignal(listener: (signal: Signal) => void): void {
  // Once only: a second Ctrl-C ends the process at once, and the workers with it.
  for (const name of SIGNALS) process.once(name, () => listener(name));
}

/** Prints the final state, or else the state so far if there is any. */
export async function printOutcome({ printState }: Job, outcome: Outcome<object>): Promise<void> {
  const state = outcome.status === 'ok' ? outcome.value : (partialResult(outcome.error) ?? {});
  if (outcome.status === 'ok' || Object.keys(state).length > 0) await printState(state);
}
