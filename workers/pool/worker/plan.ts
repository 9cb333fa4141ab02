import type { PoolHost } from '../../attempt/executor.js';
import { BY_BYTES, BY_THREAD, type Crossing } from '../../values/values.js';
import { likenessOfHost } from '../../wire/likeness.js';
import type { GuestSettings } from '../../wire/protocol.js';
import type { LinkSettings } from '../link/link.js';
import { defaultResultMb } from './heap.js';
import { sharingOf, type Sharing } from './sharing.js';
import { LookBudget } from './sightings.js';

/** A `maxQueueMb` that was set low for the sake of inputs should not cost a busy task its children's results. */
const LEAST_UNREAD_MB = 256;

/** The options of a pool that bear on each of its workers. */
export interface WorkerSettings extends LinkSettings {
  /** The pool's. */
  readonly name: string;
  readonly isolation: 'thread' | 'process';
  /** The path of the child in the tree that has the pool to itself, if one has. */
  readonly owner?: string;
  readonly concurrency: number;
  readonly startTimeout: number;
  readonly idleTimeout: number;
  readonly maxTasks: number;
  readonly maxQueueMb: number;
  readonly maxResultMb?: number;
}

/** What all the workers of one pool are made from. */
export class WorkerPlan {
  readonly sharing: Sharing;
  readonly crossing: Crossing;
  readonly looks = new LookBudget();

  constructor(
    readonly settings: WorkerSettings,
    readonly host: PoolHost,
  ) {
    this.sharing = sharingOf(settings.concurrency);
    this.crossing = settings.isolation === 'thread' ? BY_THREAD : BY_BYTES;
  }

  get maxResultMb(): number {
    return this.settings.maxResultMb ?? defaultResultMb();
  }

  /** How much of the answers to its tasks may wait for a worker that has stopped reading. */
  get unreadMb(): number {
    return Math.max(this.settings.maxQueueMb, LEAST_UNREAD_MB);
  }

  /** What the worker itself is told. */
  guestSettings(mark: string): GuestSettings {
    const { isolation, concurrency, startTimeout, workerData } = this.settings;
    const { idPrefix, serial, hasJournal, maxDescendants, childRules, serialized } = this.host;
    const { maxResultMb } = this;
    return {
      idPrefix,
      serial,
      hasJournal,
      maxDescendants,
      mark,
      childRules,
      serialized,
      likeness: likenessOfHost(),
      concurrency,
      startTimeout,
      maxResultMb,
      maxValueMb: Math.max(maxResultMb, defaultResultMb()),
      ...(isolation === 'process' && { workerData }),
    };
  }
}
