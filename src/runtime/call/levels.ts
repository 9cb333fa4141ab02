/** Which of a pool's lanes a call belongs in. Its route says, unless it descends from an actor that has lanes of its own. */
import type { Executor } from '../../../workers/attempt/executor.js';
import { ACTOR_LEVEL } from '../routing/role.js';
import type { Route } from '../routing/route.js';

export interface Nested {
  readonly route: Route;
  readonly executor: Executor;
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
export function holdsActorsLane({ route, executor, actor }: Nested, actors: ActorLevels): boolean {
  if (actor === undefined) return false;
  // An actor's own worker is in no lane, but whoever waits for the actor may be.
  const below = route.level + Number(executor.crossing !== undefined);
  return below > ACTOR_LEVEL + 1 || actors.levelOfActor(actor) > 0;
}
