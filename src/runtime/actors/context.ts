import type { TaskContext } from '../../../workers/context/context.js';

/** Good for the whole life of one object. `signal` aborts when it is asked to stop. */
export interface ActorContext extends Pick<
  TaskContext,
  'signal' | 'log' | 'run' | 'spawn' | 'stream' | 'map' | 'collect' | 'actor' | 'exec'
> {
  /** The key that the object is for. It is empty if the actor is not keyed. */
  readonly key: string;
}
