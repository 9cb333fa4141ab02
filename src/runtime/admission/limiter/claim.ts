/** What a limiter keeps for each key and each call. These are its records, and it writes their fields. */
import type { Attempt } from '../../../../workers/attempt/attempt.js';
import type { Executor } from '../../../../workers/attempt/executor.js';
import type { Line } from '../../../../workers/util/fair-queue.js';
import type { Linked } from '../../../../workers/util/linked-list.js';
import type { Ranked } from '../../../../workers/util/priority-queue.js';
import type { Breaker } from '../breaker.js';
import type { Applicant } from '../stage.js';
import { Quota } from './quota.js';

/** A lane that whatever a call waits for has to be in, or deeper. `lifts` is how often its level has come from another's. */
export interface Floor {
  readonly level: number;
  readonly lifts: number;
}

/** A call, as a limiter sees it. */
export interface Limited extends Applicant, Floor {
  readonly key: string | undefined;
  readonly sticky: boolean;
  /** That of a deduplicated call has the `work` that it waits for. */
  readonly executor: Executor & { readonly work?: Limited | undefined };
  readonly attempt: Attempt | undefined;
  readonly children: Iterable<Limited> | undefined;
  claim: Claim | undefined;
  /** The calls that may be waiting for it: its ancestors, and any that share its work or theirs. */
  waiters(): Limited[];
  /** Has it and its descendants wait for workers no higher up than `floor`. */
  lift(floor: Floor): void;
}

/** `calls`, their descendants, the work that any of them shares, and so on down. The set may be added to meanwhile. */
export function* awaitedBy(calls: Set<Limited>): Generator<Limited> {
  for (const call of calls) {
    yield call;
    for (const child of call.children ?? []) calls.add(child);
    if (call.executor.work) calls.add(call.executor.work);
  }
}

/** A limiter, as whoever comes upon one of its claims sees it. */
export interface ClaimKeeper {
  /** The calls that have what a held-back call needs. */
  holders(): Iterable<Limited>;
  /** Looks at who waits for `claim`, if it is held back. False if they would wait for ever. */
  reconsider(claim: Claim): boolean;
}

/** It lasts while it has `users`: calls, permits that have not come back, and failures that its breaker remembers. */
export class KeyState extends Quota {
  name: string | undefined = undefined;
  users = 0;
  /** Its calls that count against `maxQueue`. */
  queued = 0;
  /** First attempts that are held back. */
  calls: Line<Claim> | undefined = undefined;
  /** Retries are apart, as they have the key's place and must not wait behind a call that wants it. */
  retries: Line<Claim> | undefined = undefined;
  breaker: Breaker | undefined = undefined;
  /** A sticky call that has been let through, and has not started. More would only take the task's places to wait behind it. */
  awaitingWorker: Claim | undefined = undefined;

  override allows(hasPlace = false): boolean {
    return !this.awaitingWorker && super.allows(hasPlace);
  }

  override willAllow(hasPlace = false): boolean {
    return !this.awaitingWorker && super.willAllow(hasPlace);
  }
}

export class Claim implements Ranked, Linked<Claim> {
  priority = 0;
  order = 0;
  heapIndex = -1;
  previous: Claim | undefined = undefined;
  next: Claim | undefined = undefined;
  /** The attempt that is held back. */
  attempt: Attempt | undefined = undefined;
  /** Whether it counts against its key's `maxQueue`. */
  queued = false;
  /** It keeps this between attempts, so that its key's next call cannot overtake it. */
  hasKeyPlace = false;
  /** It gives this up between attempts, so that its backoff does not hold up other keys. */
  hasTaskPlace = false;
  /** Whether it has permits for an attempt that has not started. */
  hasPermits = false;

  constructor(
    readonly call: Limited,
    readonly limiter: ClaimKeeper,
    readonly task: Quota,
    readonly key: KeyState,
  ) {}
}
