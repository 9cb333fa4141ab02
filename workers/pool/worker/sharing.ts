/** How the tasks of one worker share it. A pool's `concurrency` decides. */
export interface Sharing {
  /** How many may run at once. */
  readonly places: number;
  /** Whether short tasks are sent to wait behind the one that is running. */
  readonly sendsAhead: boolean;
  /** Whether it may load one task while it runs another. */
  readonly loadsWhileBusy: boolean;
  /** Whether it is replaced as soon as it begins to retire, because it may take long to empty. */
  readonly replacedEarly: boolean;
  /** The grace of a task that has thrown where nothing could catch it. Undefined for the task's own. */
  readonly crashGrace: number | undefined;
}

const EXCLUSIVE: Sharing = {
  places: 1,
  sendsAhead: true,
  loadsWhileBusy: false,
  replacedEarly: false,
  crashGrace: 0,
};

export function sharingOf(concurrency: number): Sharing {
  if (concurrency === 1) return EXCLUSIVE;
  // A shared worker cannot simply be killed, so there a task gets its grace to stop in.
  return {
    places: concurrency,
    sendsAhead: false,
    loadsWhileBusy: true,
    replacedEarly: true,
    crashGrace: undefined,
  };
}
