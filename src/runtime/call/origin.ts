import type { WorkerChild } from '../../../workers/attempt/attempt.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import type { Brief, News } from '../../../workers/attempt/job.js';
import { definedHere, type Definition } from '../../../workers/task/definition.js';
import type { Metadata } from '../../../workers/task/execution.js';
import type { TaskPolicy } from '../../../workers/task/policy.js';
import type { SpanRef } from '../../../workers/util/spans.js';
import { asPlumbing, ROLES, type Role } from '../routing/role.js';
import type { Route } from '../routing/route.js';
import type { CallRecord } from './record.js';

/**
 * Where a call comes from. `mayWait` says whether it and its descendants may wait for an actor's restart: they may not
 * while they hold up the supervisor that would see to it.
 */
export type Origin<Parent> =
  | { readonly kind: 'top' }
  /** An in-process child of the tree has made it. It is `late` while that starts or stops. */
  | { readonly kind: 'service'; readonly late: boolean; mayWait(): boolean }
  /** It is at the top of a run. */
  | { readonly kind: 'run'; readonly record: CallRecord }
  | { readonly kind: 'child'; readonly parent: Parent }
  | { readonly kind: 'worker-child'; readonly parent: Parent; readonly child: WorkerChild }
  /** It is a child in the tree, which `stop()` does not drain. It may have a `pool` to itself. `actor` is its path, if it is one. */
  | {
      readonly kind: 'resident';
      readonly pool: Executor | undefined;
      readonly actor?: string;
      /** Given the news of one that is not reported. */
      announce?(news: News): void;
      mayWait(): boolean;
    }
  /** It calls a method of an actor. `name` is `PATH.METHOD`. */
  | { readonly kind: 'method'; readonly name: string; readonly path: string; readonly sender: Sender }
  /** It is an attempt of another supervisor's call. */
  | { readonly kind: 'adopted'; readonly brief: Brief }
  /** It is for the one worker that `executor` stands for. The broadcast may have waited for a reload since it was made. */
  | { readonly kind: 'broadcast'; readonly executor: Executor; readonly madeAt: number }
  /** It is the work that deduplicated `callers` wait for. It has the `brief` and the number of the first. */
  | {
      readonly kind: 'shared';
      readonly brief: Brief;
      readonly number: number;
      readonly topLevel: boolean;
      callers(): Iterable<Parent>;
      announce(news: News): void;
      annotate(fields: object): void;
    };

/** Whoever calls an actor. */
export interface Sender {
  readonly mayWait: boolean;
  /** Whether, while it waits, so may a worker that runs actors' descendants. */
  readonly holdsActorsLane?: boolean;
  readonly metadata?: Metadata;
  /** The span that it is under. Left out, that is whichever is active on this thread. */
  readonly span?: SpanRef | null;
  /** If so, the result is passed on unopened. */
  readonly inWorker?: boolean;
  /** Whether it has failed since, so that a call of its that has not begun is better not made. */
  gaveUp?(): boolean;
}

export const TOP = { kind: 'top' } as const;

export function parentOf<Parent>(origin: Origin<Parent>): Parent | undefined {
  return origin.kind === 'child' || origin.kind === 'worker-child' ? origin.parent : undefined;
}

export function isTopLevel(origin: Origin<unknown>): boolean {
  return origin.kind === 'shared' ? origin.topLevel : !parentOf(origin) && origin.kind !== 'adopted';
}

/** What a call with no parent inherits. */
export function metadataOf(origin: Origin<unknown>): Metadata | undefined {
  if (origin.kind === 'method') return origin.sender.metadata;
  return origin.kind === 'shared' ? origin.brief.metadata : undefined;
}

export function mayWait(origin: Origin<{ readonly mayWait: boolean }>): boolean {
  if (origin.kind === 'shared') return [...origin.callers()].every((caller) => caller.mayWait);
  return origin.kind === 'service' || origin.kind === 'resident' ? origin.mayWait() : true;
}

export function roleOf(origin: Origin<unknown>, { traits }: Definition): Role {
  return traits.hidden ? asPlumbing(usualRole(origin)) : usualRole(origin);
}

function usualRole(origin: Origin<unknown>): Role {
  switch (origin.kind) {
    case 'top':
    case 'run':
      return ROLES.top;
    case 'service':
      return origin.late ? ROLES.late : ROLES.top;
    case 'worker-child':
      return origin.child.stays ? ROLES.simpleWorkerChild : ROLES.workerChild;
    case 'shared':
      return ROLES.child;
    default:
      return ROLES[origin.kind];
  }
}

export function executorOf(origin: Origin<unknown>, { executor, verdict }: Route): Executor {
  if (origin.kind === 'resident' && origin.pool) return origin.pool;
  if (origin.kind === 'broadcast') return origin.executor;
  if (executor || origin.kind !== 'worker-child') return executor!;
  const { child } = origin;
  return {
    isolation: verdict.isolation,
    crossing: undefined,
    width: () => 32,
    submit: (attempt) => child.runLocally(attempt),
  };
}

/** A task that a worker has called comes without its functions, but this thread may have defined it too. */
export function describerOf(
  { policy, address }: Definition,
  origin: Origin<unknown>,
): TaskPolicy['describe'] {
  if (origin.kind !== 'worker-child') return policy.describe;
  // The input of one that stays has not come.
  return origin.child.stays ? undefined : definedHere.get(address.key)?.deref()?.describe;
}

/** The span that it was called under, or undefined for whichever is active on this thread. */
export function remoteSpanOf(origin: Origin<unknown>): SpanRef | null | undefined {
  if (origin.kind === 'worker-child') return origin.child.span;
  if (origin.kind === 'method') return origin.sender.span;
  return origin.kind === 'adopted' || origin.kind === 'shared' ? origin.brief.span : undefined;
}

/** Whether its caller is in a worker of this supervisor's, where its result goes on to. */
export function isFromWorker(origin: Origin<unknown>): boolean {
  return origin.kind === 'worker-child' || (origin.kind === 'method' && origin.sender.inWorker === true);
}
