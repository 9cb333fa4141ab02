import type { Standing } from '../admission/admission.js';

/** What follows from the kind of a call. Everything that treats the kinds differently asks this, and not the kind. */
export interface Role extends Standing {
  /** Whether the supervisor's default limits and priority apply. They would end a child that is meant to run for ever. */
  readonly usesDefaults: boolean;
  readonly retriesByDefault: boolean;
  /** Whether the supervisor's default place, default hints and `classify` function have a say. */
  readonly classified: boolean;
  /** Whether it has events, statistics and a span. */
  readonly reported: boolean;
  /** Its parent is in a worker, where a simple child runs too. With `'found simple'` that worker has classified it. */
  readonly fromWorker: false | true | 'found simple';
  /** The lane that it takes if it has no parent. */
  readonly level: number;
}

/** Actors' descendants get lanes of their own, as a task that waits for an actor may hold any other. */
export const ACTOR_LEVEL = 1_000_000;
/** So does a child that has come through a cluster, as its parent may hold a worker here. Its depth is added to this. */
export const ADOPTED_LEVEL = ACTOR_LEVEL / 2;
/** And a stream, as its reader may be waiting for a call that needs a worker. */
export const STREAM_LEVEL = 1000;

const top: Role = {
  usesDefaults: true,
  retriesByDefault: true,
  ownsRetries: true,
  keyed: true,
  classified: true,
  reported: true,
  admittedUntil: 'closing',
  fromWorker: false,
  level: 0,
};
const child: Role = { ...top, retriesByDefault: false, admittedUntil: 'draining' };
const resident: Role = { ...child, usesDefaults: false, keyed: false };

export const ROLES = {
  top,
  /** From a service that is starting or stopping. Its `stop` runs after the drain, and may have something to flush. */
  late: { ...top, admittedUntil: 'draining' },
  child,
  workerChild: { ...child, fromWorker: true },
  simpleWorkerChild: { ...child, fromWorker: 'found simple' },
  resident,
  actor: { ...resident, classified: false, reported: false, level: ACTOR_LEVEL },
  method: { ...resident, classified: false, admittedUntil: 'stopped' },
  adopted: { ...top, usesDefaults: false, retriesByDefault: false, ownsRetries: false, keyed: false },
  broadcast: { ...top, keyed: false },
} as const satisfies Record<string, Role>;

/** `role`, for a task that has the `hidden` trait. */
export function asPlumbing(role: Role): Role {
  return role === resident
    ? ROLES.actor
    : { ...role, usesDefaults: false, classified: false, reported: false };
}
