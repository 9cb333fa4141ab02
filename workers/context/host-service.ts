/** A host service is code on the supervisor's thread that an attempt can call from anywhere, and that outlives a kill. */
import type { Execution, Metadata } from '../task/execution.js';
import { singleton } from '../util/singleton.js';
import type { TaskLogger } from './log.js';

/** Values that a subpath stores with a run beside its outcomes, such as what a model call has cost. */
export interface Notes {
  /** Those that the call and its descendants have added so far, before any restart too. */
  all(): readonly unknown[];
  /** It must be small. It is stored before any outcome that follows it. */
  add(value: unknown): void;
}

/** The attempt that has called a host service. It is the same object for all of that attempt's calls. */
export interface ServiceCaller {
  /** Aborts when the attempt ends, however that comes about. */
  readonly signal: AbortSignal;
  readonly execution: Execution;
  readonly metadata: Metadata;
  /** Set in a run. */
  readonly notes?: Notes | undefined;
  readonly log: TaskLogger;
  /** Emits an event as the attempt's own. Does nothing once that has ended. */
  emit(name: string, data: unknown): void;
  /** Has `fields` copied onto whichever error ends the call. Does nothing once the attempt has ended. */
  annotate(fields: object): void;
}

/** A service's `Symbol.asyncDispose` is called when its supervisor stops, after all its calls have ended. */
export type ServiceHandlers = Record<string, (input: never, caller: ServiceCaller) => unknown> &
  Partial<AsyncDisposable>;

export interface ServiceDefinition {
  /** Called once for each supervisor, on the first call. */
  readonly create: () => ServiceHandlers;
  /** How long a handler may go on once its caller has ended, before it is abandoned. */
  readonly grace: number;
}

/** The services that this thread has defined, by name. */
export const definedServices = singleton('services', () => new Map<string, ServiceDefinition>());
