import { Stint } from '../../supervisor/base/stint.js';
import { nextTick, soon } from '../../supervisor/base/timers.js';
import type { Attempt, AttemptQueue } from '../attempt/attempt.js';
import type { Job } from '../attempt/job.js';
import type { Definition } from '../task/definition.js';
import { wouldNotLoad } from '../task/errors.js';
import { choose } from './choose.js';
import { usableCpus } from './cpus.js';
import { LaneQueue, type SlotQueue } from './lane-queue.js';
import { isOverloaded, isTooLate, WaitingWork } from './shedding.js';
import type { TaskStats } from './worker/measures/task-stats.js';
import type { Worker } from './worker/worker.js';

/** What a lane gets from its pool. */
export interface LaneSupply {
  statsOf(task: Definition): TaskStats;
  /** Gives `lane` as many as it can of the `wanted` workers. */
  staff(lane: Lane, wanted: number): void;
  /** Whether workers cannot be started just now. */
  cannotStart(): boolean;
  /** The error for a task that no worker can be started for, while that is so. */
  noWorker(task: string): Error | undefined;
}

/**
 * A pool's queue and workers for one level of nesting. A parent waits only for children in deeper lanes, so
 * no number of waiting parents can starve them.
 *
 * A worker that is held up gives its slot to another, and stands aside. No more than `size` do, and what they hold
 * still counts against the lane's places.
 */
export class Lane implements AttemptQueue {
  /** In the order of their slots. Replaced on change, never mutated: a worker may leave while the lane goes through them. */
  workers: readonly Worker[] = [];
  readonly aside = new Set<Worker>();
  readonly #stint = new Stint();
  readonly #queue: LaneQueue;
  readonly #work = new WaitingWork();
  /** A newcomer takes one that sticky attempts wait for, or else the lowest that is free. */
  readonly #slots: (Worker | undefined)[] = [];
  #awake = false;
  #paused = false;

  /** It has up to `size` workers, with so many `places` each. */
  constructor(
    private size: number,
    private readonly places: number,
    private readonly supply: LaneSupply,
  ) {
    this.#queue = new LaneQueue(size);
  }

  /** How many attempts no worker has been given. */
  get queued(): number {
    return this.#queue.size;
  }

  /** How many attempts have to wait for a worker to become free, as opposed to start. */
  get waiting(): number {
    let outstanding = this.#queue.size;
    for (const { tickets, loader } of [...this.workers, ...this.aside]) {
      outstanding += loader.waiting;
      for (const attempt of tickets.own()) if (attempt.live) outstanding++;
    }
    return outstanding - this.size * this.places;
  }

  get empty(): boolean {
    return this.#queue.size + this.workers.length + this.aside.size === 0;
  }

  add(worker: Worker): void {
    this.aside.delete(worker);
    const free = this.#vacancies()[0] ?? this.#slots.findIndex((holder) => !holder);
    this.#fill(free < 0 ? this.#slots.length : free, worker);
    if (worker.state === 'ready') this.wake();
  }

  remove(worker: Worker): void {
    if (!this.aside.delete(worker)) this.#fill(this.#slots.indexOf(worker), undefined);
    this.wake();
  }

  /** `successor` takes the slot of `worker`, which stands aside until it has finished. */
  replace(worker: Worker, successor: Worker): void {
    this.#fill(this.#slots.indexOf(worker), successor);
    this.aside.add(worker);
    this.wake();
  }

  /** Returns the workers that have lost their slots. They stand aside until they have finished. */
  resize(size: number): Worker[] {
    const surplus = this.#slots.splice(size).filter((worker) => worker !== undefined);
    this.size = size;
    this.workers = this.workers.filter((worker) => !surplus.includes(worker));
    for (const worker of surplus) this.aside.add(worker);
    this.#queue.resize(size);
    this.wake();
    return surplus;
  }

  push(attempt: Attempt): void {
    const { job } = attempt;
    this.#queue.push(attempt);
    if (job.dueAt !== Infinity && job.key === undefined) {
      const { times } = this.supply.statsOf(job.task);
      if (isOverloaded(job, times)) this.#work.add(attempt, times.recent.usual);
    }
    this.wake();
  }

  /** The usual run time of `job`, if it would only wait here to be shed. One with a key need not wait behind the others. */
  foresee(job: Job): number | undefined {
    if (job.key !== undefined) return undefined;
    const { times } = this.supply.statsOf(job.task);
    if (!isOverloaded(job, times)) return undefined;
    // Every worker may be free just now.
    const waitMs = this.#work.msAhead(job.policy.priority) / (this.size * this.places) - times.recent.usual;
    if (waitMs <= 0 || !isTooLate(job, times, waitMs)) return undefined;
    times.missed();
    return times.recent.usual;
  }

  withdraw(attempt: Attempt): boolean {
    this.#work.remove(attempt);
    return this.#queue.remove(attempt);
  }

  abort(attempt: Attempt): void {
    const { dueAt, task } = attempt.job;
    this.supply.statsOf(task).times.stopped(dueAt);
    this.withdraw(attempt);
    attempt.gone();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  hasMoreUrgent(attempt: Attempt): boolean {
    return (this.#queue.next()?.turn?.priority ?? -Infinity) > attempt.priority && !attempt.job.sticky;
  }

  /** Hands out work once the running code has finished, so that all it submits goes in one batch. */
  wake(): void {
    if (this.#awake || this.#queue.size === 0) return;
    this.#awake = true;
    nextTick(this.#dispatch);
  }

  #fill(slot: number, worker: Worker | undefined): void {
    this.#slots[slot] = worker;
    this.workers = this.#slots.filter((each) => each !== undefined);
  }

  readonly #dispatch = (): void => {
    if (this.#paused) return void (this.#awake = false);
    const queue = this.#queue;
    const first = queue.next();
    if (first) for (const worker of this.#candidates(first)) worker.tickets.yieldTo(first.turn!.priority);
    // Something of the same priority that is still being recalled from a process may be overtaken.
    const served = this.workers;
    const sticky = queue.size > queue.unplaced;
    this.#awake = false;
    this.#stint.restart();
    this.#serve();
    let outstanding = queue.unplaced;
    for (const worker of this.workers) outstanding += worker.load;
    for (const worker of served) worker.flush(outstanding < usableCpus());

    // A worker that has room on paper may be taking nothing: it is stalled, or loading another task.
    const refused = queue.size > 0 && !this.#awake && !this.#paused && this.#room() > 0;
    if (refused) for (const worker of this.workers) if (worker.heldUp) this.#setAside(worker);
    const short = refused && queue.unplaced > 0 && this.workers.every(({ state }) => state !== 'starting');
    const more = Math.max(Number(short), queue.size > queue.unplaced ? this.#vacancies().length : 0);
    // What waits for one worker in particular is no reason to start another.
    const shared = queue.unplaced > 0 || !sticky ? Math.ceil(outstanding / this.places) : 0;
    this.supply.staff(this, Math.max(shared, this.workers.length + more));
    if (this.workers.length === 0) this.#giveUp();
  };

  #serve(): void {
    const queue = this.#queue;
    let room = this.#room();
    /** The slots whose workers could not take the attempt whose turn it was. They are kept free for it. */
    let passed: Set<number> | undefined;
    for (let next = queue.next(); next && !this.#pause(); next = queue.next(passed)) {
      const attempt = next.peek()!;
      const { job } = attempt;
      const stats = this.supply.statsOf(job.task);
      const hasRoom = room > 0 || this.places === 1;
      const worker = hasRoom ? choose(attempt, stats, this.#candidates(next, stats, passed)) : undefined;
      if (!worker && !this.#cannotLoad(stats)) {
        if (next.slot === undefined) return;
        (passed ??= new Set()).add(next.slot);
        continue;
      }
      this.#pop(next);
      if (!worker) attempt.fail('crashed', wouldNotLoad(attempt.name, stats.error!));
      else if (job.dueAt !== Infinity && queue.size >= Math.max(1, room) && isTooLate(job, stats.times)) {
        stats.times.missed();
        job.shed(stats.times.recent.usual);
      } else {
        worker.take(attempt, stats);
        if (attempt.live) room--;
      }
    }
  }

  /** The workers that may take the first of `queue`. A sticky attempt takes any, if its own cannot start or cannot load its task. */
  #candidates({ slot }: SlotQueue, stats?: TaskStats, passed?: Set<number>): readonly Worker[] {
    if (slot !== undefined) {
      const own = this.#slots[slot];
      const usable = own ? !stats?.resting || own.loader.has(stats) : !this.supply.cannotStart();
      if (usable) return own ? [own] : [];
    }
    return passed ? this.workers.filter((worker) => !passed.has(this.#slots.indexOf(worker))) : this.workers;
  }

  /** The empty slots that sticky attempts are waiting for. */
  #vacancies(): number[] {
    return this.#queue.wantedSlots.filter((slot) => !this.#slots[slot]);
  }

  #pop(queue: SlotQueue): Attempt {
    const attempt = this.#queue.pop(queue);
    this.#work.remove(attempt);
    return attempt;
  }

  /** How many more attempts could be running. What a silent worker holds is being taken back. */
  #room(): number {
    const { size, places } = this;
    let room = size * places;
    for (const { tickets, loader, silent } of this.workers)
      if (!silent) room -= Math.min(places, tickets.places + loader.waiting);
    for (const { tickets, loader, silent } of this.aside)
      if (!silent) room -= loader.waiting + tickets.own().filter(({ live }) => live).length;
    return room;
  }

  /** Failing a long queue takes long. If it is time to pause, this sees that the lane goes on later. */
  #pause(): boolean {
    if (!this.#stint.spent()) return false;
    if (!this.#paused) soon(() => ((this.#paused = false), this.wake()));
    return (this.#paused = true);
  }

  #setAside(worker: Worker): void {
    if (this.workers.length < this.size) return;
    const heldUp = [...this.aside].filter((other) => other.heldUp);
    if (heldUp.length >= this.size) {
      // Of two loads that nobody wants, the older has had its chance, unless they are of the same task.
      const [oldest] = heldUp.filter(isDeserted);
      const same = heldUp.some(({ loader }) => loader.loading === worker.loader.loading);
      if (isDeserted(worker) && (same || !oldest)) return worker.retire();
      if (!oldest) return;
      oldest.retire();
    }
    this.#fill(this.#slots.indexOf(worker), undefined);
    this.aside.add(worker);
  }

  #cannotLoad(stats: TaskStats): boolean {
    return stats.resting && !this.workers.some((worker) => worker.loader.has(stats));
  }

  /** Fails those that are waiting now, if no worker can be started for them. */
  #giveUp(): void {
    const queue = this.#queue;
    for (let left = queue.size; left > 0 && queue.size > 0; left--) {
      const next = queue.next()!;
      const error = this.supply.noWorker(next.peek()!.name);
      if (!error || this.#pause()) return;
      this.#pop(next).fail('crashed', error);
    }
  }
}

function isDeserted({ loader, load }: Worker): boolean {
  return loader.deserted && load === 0;
}
