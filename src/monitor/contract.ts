/** What the diagnostic routes and the commands that call them agree on. */
import type { Activity } from '../index.js';

export const DEFAULT_PROFILE_SECONDS = 5;
const LONGEST_PROFILE_SECONDS = 60;
export const SECONDS_EXPECTED = `a number above 0 and at most ${LONGEST_PROFILE_SECONDS}`;

/** Holds the code of a refusal, which tells "no such worker" from the 404 of a server that has no such route. */
export const ERROR_HEADER = 'overtree-error';

/** The answer of `/workers/ID/stack`. */
export interface WorkerStack {
  readonly activity: Activity;
  readonly stack?: string;
  /** Why the worker could not be asked. */
  readonly reason?: string;
  readonly tasks: readonly {
    readonly id: string;
    readonly name: string;
    readonly runningMs: number;
    readonly about?: string;
  }[];
}

/** The length of a profile, or nothing if the text is not `SECONDS_EXPECTED`. */
export function parseSeconds(text: string): number | undefined {
  const seconds = /^\d*\.?\d+$/.test(text) ? Number(text) : 0;
  return seconds > 0 && seconds <= LONGEST_PROFILE_SECONDS ? seconds : undefined;
}

/** Such as `thread-1-20270105T093000Z.cpuprofile`. It is safe in a header, in a shell and on any file system. */
export function profileFileName(workerId: string, at: Date): string {
  const worker = workerId.match(/\w+/g)?.join('-').slice(-100).replace(/^-/, '') ?? 'worker';
  return `${worker}-${at.toISOString().replace(/[-:]|\.\d+/g, '')}.cpuprofile`;
}
