import type { TaskContext } from '../../../workers/context/context.js';

/** Good for the whole life of one object. `signal` aborts when it is asked to stop. */
export interface ActorContext extends Pick<
  TaskContext,
  'signal' | 'log' | 'run' | 'spawn' | 'stream' | 'map' | 'collect' | 'actor' | 'exec'
> {
  /** The key that the object is for. It is empty if the actor is not keyed. */
  readonly key: string;
  /** What was last given to `save` at this path and key, before any restart too. Undefined if nothing was. */
  readonly saved: unknown;
  /** Resolves once `state` is in the supervisor's journal. If it cannot be stored, the object is replaced. */
  readonly save: (state: unknown) => Promise<void>;
}
