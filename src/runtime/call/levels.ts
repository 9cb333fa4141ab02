/**
 * Which of a pool's lanes a call belongs in. Its route says, unless it descends from an actor that has lanes of its own, or
 * it or an ancestor has been lifted: as a stream, or because a deeper call waits for it.
 */
import type { Executor } from '../../../workers/attempt/executor.js';
import type { Packed } from '../../../workers/values/values.js';
import { ACTOR_LEVEL, STREAM_LEVEL } from '../routing/role.js';
import type { Route } from '../routing/route.js';

export interface Nested {
  readonly route: Route;
  readonly executor: Executor;
  readonly level: number;
  /** The path of the actor that it is, or descends from. */
  readonly actor: string | undefined;
}

export interface ActorLevels {
  /** How much deeper than other actors' the lanes of this one's descendants are. */
  levelOfActor(path: string): number;
}

export function levelOfDescendant({ route, actor }: Nested, actors: ActorLevels): number {
  return route.level + (actor === undefined ? 0 : actors.levelOfActor(actor));
}

/** Whether, while `call` waits, so may a worker that runs actors' descendants. */
export function holdsActorsLane({ route, executor, actor, level }: Nested, actors: ActorLevels): boolean {
  if (actor === undefined) return level >= ACTOR_LEVEL;
  // An actor's own worker is in no lane, but whoever waits for the actor may be.
  const below = route.level + Number(executor.crossing !== undefined);
  return below > ACTOR_LEVEL + 1 || actors.levelOfActor(actor) > 0;
}

/** How much deeper than its route says a call is, and how many lifts have led to that. Descendants share in it. */
export interface Lift {
  readonly by: number;
  readonly count: number;
}

/** One stream may be the reader of another, which must not have taken its worker, or its children's. */
export function liftOfStream(input: Packed): Lift {
  return { by: STREAM_LEVEL * (input.streams ? 10 : 1), count: 0 };
}

interface Lifted {
  readonly parent: Lifted | undefined;
  readonly ownLift: Lift | undefined;
}

export function liftOf(call: Lifted | undefined, what: keyof Lift): number {
  let total = 0;
  for (; call; call = call.parent) total += call.ownLift?.[what] ?? 0;
  return total;
}
