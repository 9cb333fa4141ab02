import type { Executor } from '../../../workers/attempt/executor.js';
import type { Verdict } from '../../../workers/task/classify.js';
import type { Policy, Retry } from '../../../workers/task/policy.js';
import { DEFAULT_WINDOW, type Window } from '../../../workers/values/streams.js';
import type { Limiter } from '../admission/limiter/limiter.js';
import type { Stage } from '../admission/stage.js';
import type { Role } from './role.js';

/** A call's policy, with nothing left unsaid. */
export interface Terms {
  readonly timeout: number;
  readonly deadline: number;
  readonly slowAfter: number;
  readonly grace: number;
  readonly priority: number;
  readonly retry: Retry | undefined;
  readonly highWaterMark: Window;
  readonly stallTimeout: number;
}

export const DEFAULT_TERMS: Terms = {
  timeout: Infinity,
  deadline: Infinity,
  slowAfter: Infinity,
  grace: 200,
  priority: 0,
  retry: undefined,
  highWaterMark: DEFAULT_WINDOW,
  stallTimeout: 60_000,
};

/** What is decided about a call when it is submitted. Calls that are alike share one. */
export interface Route {
  readonly role: Role;
  readonly verdict: Verdict;
  /** Undefined if it runs in its parent's worker. */
  readonly executor: Executor | undefined;
  /** Those of a call that sets none itself. */
  readonly terms: Terms;
  readonly stages: readonly Stage[];
  /** The one among them that each attempt passes on its way to the executor. */
  readonly limiter: Limiter | undefined;
  readonly depth: number;
  /** Which of a pool's lanes it belongs in: one deeper than that of any ancestor that holds a worker. */
  readonly level: number;
  /** Whether its place was chosen for it, not left to the classifier. */
  readonly pinned: boolean;
  /** Whether it is, or descends from, an attempt that runs here for another supervisor. */
  readonly onNode: boolean;
}

/** `terms`, overridden by whatever `policy` sets. */
export function amend(terms: Terms, policy: Policy): Terms {
  const { timeout, deadline, slowAfter, grace, priority, retry, highWaterMark, stallTimeout } = policy;
  if (
    (timeout ?? deadline ?? slowAfter ?? grace ?? priority ?? retry ?? highWaterMark ?? stallTimeout) ===
    undefined
  )
    return terms;
  return {
    timeout: timeout ?? terms.timeout,
    deadline: deadline ?? terms.deadline,
    slowAfter: slowAfter ?? terms.slowAfter,
    grace: grace ?? terms.grace,
    priority: priority ?? terms.priority,
    retry: retry ?? terms.retry,
    highWaterMark: highWaterMark ?? terms.highWaterMark,
    stallTimeout: stallTimeout ?? terms.stallTimeout,
  };
}
