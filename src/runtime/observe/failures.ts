import { recordOf, startOf } from '../../../supervisor/base/error-record.js';
import { fieldOf, SupervisorError } from '../../../supervisor/base/errors.js';
import { isCrash, type TreeEvent } from '../../../supervisor/child.js';
import type { Execution, FailureStatus, Seat } from '../../../workers/task/execution.js';
import { FailureGroups, type Occurrence } from './failure-groups.js';

const MOST_LATEST = 20;

/** A call that has failed. */
export interface Failure extends Occurrence {
  readonly at: number;
  readonly id: string;
}

/** A call or an attempt that has failed, as the runtime has it. */
export interface Mishap {
  readonly execution: Execution;
  readonly status: FailureStatus;
  readonly error: Error;
  /** What its own task's `describe` says. */
  readonly about: unknown;
  readonly place: Partial<Seat> | undefined;
}

/** What a supervisor remembers of its failures. Cancels are none. */
export class Failures {
  /** Of calls, newest first. */
  readonly latest: Failure[] = [];
  readonly groups = new FailureGroups();

  callFailed(mishap: Mishap): void {
    this.latest.unshift({ at: Date.now(), ...this.#group(mishap, false) });
    this.latest.length = Math.min(this.latest.length, MOST_LATEST);
  }

  attemptRetried(mishap: Mishap): void {
    this.#group(mishap, true);
  }

  childExited({ path, reason, error }: TreeEvent & { type: 'child.exit' }): void {
    if (!error || !isCrash(reason)) return;
    const { worker, pool, activity } =
      error instanceof SupervisorError ? error : ({} as Partial<SupervisorError>);
    const crash = {
      name: startOf(path),
      status: 'crashed',
      id: undefined,
      ...recordOf(error),
      worker,
      pool,
      activity,
    } as const;
    this.groups.add('child', crash, error, fieldOf(error, 'about'), false);
  }

  #group({ execution: { id, name }, status, error, about, place }: Mishap, retried: boolean) {
    const activity = error instanceof SupervisorError ? error.activity : undefined;
    const failure = {
      id,
      name,
      status,
      ...recordOf(error),
      worker: place?.worker,
      pool: place?.pool,
      activity,
    };
    this.groups.add('task', failure, error, about ?? fieldOf(error, 'about'), retried);
    return failure;
  }
}
