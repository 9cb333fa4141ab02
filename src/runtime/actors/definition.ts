import { invalidOption } from '../../../supervisor/base/options.js';
import { ACTOR, type Definition } from '../../../workers/task/definition.js';

/** What `defineActor` keeps under `ACTOR`. Another copy of the package may read it, so its shape stays. */
export interface ActorDefinition {
  /** Its life, as a task that never returns. */
  readonly task: Definition;
  readonly isolation: 'thread' | 'process';
  readonly timeout: number;
  readonly slowAfter?: number;
  readonly memoryMb: number | undefined;
  readonly maxQueue: number;
  /** Missing if it comes from a copy of the package whose actors cannot be. */
  readonly mayBeKeyed?: boolean;
}

export function actorDefinition(value: unknown, name: string): ActorDefinition {
  const actor = (value as { [ACTOR]?: ActorDefinition } | null)?.[ACTOR];
  if (!actor) throw invalidOption(name, 'an actor made by defineActor()', value);
  return actor;
}
