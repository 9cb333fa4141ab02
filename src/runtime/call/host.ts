import type { Observer } from '../../../workers/context/dispatch.js';
import type { Definition } from '../../../workers/task/definition.js';
import type { CallPolicy } from '../../../workers/task/policy.js';
import type { Stats } from '../observe/stats.js';
import type { Deadlines } from './deadline.js';
import type { LiveCall, LiveCalls } from './live-calls.js';
import type { Origin } from './origin.js';
import type { Audience } from './position.js';
import type { Reach } from './uplink.js';

/** What a call gets from its supervisor. */
export interface CallHost<Call extends LiveCall<Call>> {
  readonly audience: Audience;
  readonly reach: Reach;
  readonly stats: Stats;
  readonly live: LiveCalls<Call>;
  readonly deadlines: Deadlines;
  nextNumber(): number;
  /** Throws only for a mistake in the options, and not even then if the caller is in a worker. */
  open(task: Definition, input: unknown, options: CallPolicy, observer: Observer, origin: Origin<Call>): Call;
}
