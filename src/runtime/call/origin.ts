import type { Executor } from '../../../workers/attempt/attempt.js';
import type { SpanRef } from '../../../workers/util/spans.js';
import type { Definition } from '../../../workers/task/definition.js';
import type { Brief } from '../../../workers/wire/protocol.js';
import type { Call } from './call.js';

/** Where a call comes from, if it is not a plain top-level one. */
export interface Origin {
  readonly parent?: Call;
  /** Given by a parent in a worker. */
  readonly id?: string;
  /** Runs it in the worker of its parent, which asked for it. */
  readonly local?: Executor;
  /** Why its input did not come from that worker. */
  readonly unpackable?: Error;
  /** The span that it was called under, in another thread. */
  readonly span?: SpanRef | null;
  /** It is a child in the tree, which `stop()` does not drain. */
  readonly resident?: boolean;
  /** A worker of its own. */
  readonly executor?: Executor;
  /** Admitted even while the supervisor stops. */
  readonly late?: boolean;
  /** Whether it and its descendants may wait for an actor's restart: not while they hold up a supervisor. */
  readonly patient?: () => boolean;
  /** It is an attempt of another supervisor's call. */
  readonly adopted?: Brief;
}

/** Actors' descendants get lanes of their own, as a task that waits for an actor may hold any other. */
const ACTOR_LEVEL = 1_000_000;

/** Which of a pool's lanes a call belongs in: one deeper than that of any ancestor that holds a worker. */
export function levelOf(origin: Origin | undefined, task: Definition): number {
  const parent = origin?.parent;
  if (parent) return parent.level + Number(parent.route.executor.crossing !== undefined);
  return origin?.resident && task.traits.hidden ? ACTOR_LEVEL : 0;
}
