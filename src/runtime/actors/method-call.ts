import type { Attempt } from '../../../workers/attempt/attempt.js';
import type { Observer } from '../../../workers/context/dispatch.js';
import type { TaskStats } from '../../../workers/pool/worker/measures/task-stats.js';
import type { Definition } from '../../../workers/task/definition.js';
import type { Outcome } from '../../../workers/task/execution.js';
import type { Packed } from '../../../workers/values/values.js';
import type { Call } from '../call/call.js';
import type { Sender } from '../call/origin.js';

/** One method of the actor at one path. */
export interface Method {
  /** What events, statistics and spans know it as. Its name is `ACTOR.METHOD`. */
  readonly task: Definition;
  readonly path: string;
  /** What errors know it as: `PATH.METHOD`. */
  readonly name: string;
  /** The method's own name. */
  readonly packedName: Packed;
  readonly stats: TaskStats;
  /** Told when a call of it has run past the timeout, or has been kept from having `started` for as long. */
  timedOut(error: Error, started: boolean): void;
}

/** The origin of a call of an actor's method, and whoever waits for it. */
export class MethodCall implements Observer {
  readonly kind = 'method';

  constructor(
    readonly method: Method,
    readonly sender: Sender,
    private readonly resolve: (value: unknown) => void,
    private readonly reject: (error: Error) => void,
  ) {}

  get name(): string {
    return this.method.name;
  }

  get path(): string {
    return this.method.path;
  }

  settled({ status, value, error, attempts }: Outcome): void {
    if (!error) return this.resolve(value);
    this.reject(error);
    if (status === 'timeout') this.method.timedOut(error, attempts > 0);
  }
}

/** Every attempt in a mailbox is of such a call. */
export function methodCallOf({ job }: Attempt): MethodCall {
  return (job as Call).origin as MethodCall;
}
