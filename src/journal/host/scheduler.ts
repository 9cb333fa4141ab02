import { now } from '../../../supervisor/base/clock.js';
import type { Definition } from '../../extension.js';
import type { Outcome, RunStatus, TaskEvent } from '../../index.js';
import { HeldRun, type Call, type Holder } from '../run/held-run.js';
import type { Claim } from '../store/holds.js';

const MOST_CLAIMED = 100;
/** How long a run on its last resume has the host to itself, among such runs, unless it makes progress sooner. */
const TRIAL_MS = 10_000;

export interface RunListener {
  changed(uid: string, epoch: number, status: RunStatus, outcome?: Outcome): void;
  event(uid: string, event: TaskEvent): void;
  /** There may be runs to claim sooner than was thought. */
  nudge(): void;
}

/** The runs that this host holds, and how it comes by more. `claim` and `audit` must not overlap. */
export class Scheduler {
  /** Whether it takes runs. */
  taking = false;
  /** By `uid`. */
  readonly #held = new Map<string, HeldRun>();
  /** Those that are being stored as this host's. */
  readonly #reserved = new Set<string>();
  readonly #holder: Holder;
  /** Whether runs may be queued, which a new one must not overtake. */
  #behind = false;
  #trial: { readonly uid: string; readonly until: number } | undefined;

  constructor(
    parts: Omit<Holder, 'event' | 'progressed' | 'left'> & { readonly db: { readonly present: boolean } },
    private readonly tasks: ReadonlyMap<string, Definition>,
    private readonly concurrency: number,
    private readonly listener: RunListener,
    private readonly isPresent = () => parts.db.present,
  ) {
    this.#holder = {
      ...parts,
      event: ({ uid }, event) => listener.event(uid, event),
      progressed: ({ uid }) => this.#acquit(uid),
      left: (claim, status, outcome) => this.#left(claim, status, outcome),
    };
  }

  find(uid: string): HeldRun | undefined {
    return this.#held.get(uid);
  }

  /** Keeps a place for a new run, if it need not queue. Call `fill` once it is known whether that was stored. */
  reserve(uid: string): boolean {
    this.#behind ||= this.#room <= 0;
    if (!this.#behind) this.#reserved.add(uid);
    return !this.#behind;
  }

  /** Begins the run that a place was kept for, after its starter has had its handle. With no run, gives the place up. */
  fill(uid: string, run?: { readonly claim: Claim; readonly call: Call }): (() => void) | undefined {
    this.#reserved.delete(uid);
    if (!run) return undefined;
    const held = this.#hold(run.claim);
    return () => held.begin(run.call);
  }

  /** Takes the runs that are due, as far as there is room. Gives the date at which there may be more. */
  async claim(): Promise<number> {
    const { holds, limits } = this.#holder;
    if (this.#room <= 0) return Infinity;
    const nextWake = await holds.nextWake();
    const limit = Math.min(this.#room, MOST_CLAIMED);
    this.#behind = nextWake <= Date.now();
    if (!this.#behind) return nextWake;
    if (limit <= 0) return Infinity;

    // A run that kills its host takes the others with it, so those that would be given up after one more death go one by one.
    const last = limits.maxResumes === 0 || limits.maxResumes === Infinity ? -1 : limits.maxResumes;
    const claims = await holds.claim(limit, '<>', last);
    if (claims.length < limit && now() >= (this.#trial?.until ?? 0)) {
      const [suspect] = await holds.claim(1, '=', last);
      if (suspect) claims.push(suspect);
      this.#trial = suspect && { uid: suspect.uid, until: now() + TRIAL_MS };
    }
    this.#behind = claims.length === limit;
    // If it has begun to stop meanwhile, they are given back with the rest.
    if (this.taking) for (const claim of claims) void this.#hold(claim).resume();
    return claims.length > 0 ? 0 : Infinity;
  }

  /** Compares what it holds with what the database says that it does. */
  async audit(): Promise<void> {
    const { holds } = this.#holder;
    const before = [...this.#held.values()];
    const reserved = new Set(this.#reserved);
    const rows = new Map((await holds.held()).map((row) => [row.uid, row]));
    for (const run of before) {
      const row = rows.get(run.claim.uid);
      if (row?.epoch !== run.claim.epoch) run.lost();
      else if (row.signals > run.waits.seen) run.signalled();
      if (row?.epoch === run.claim.epoch) rows.delete(row.uid);
    }
    // A write whose answer was lost may have made these its own.
    for (const row of rows.values())
      if (!this.#held.has(row.uid) && !reserved.has(row.uid) && !this.#reserved.has(row.uid))
        await holds.release(row, Date.now());
  }

  /** It takes no more, and those that it has leave as soon as they wait. */
  drain(): void {
    this.taking = false;
    for (const { waits } of this.#held.values()) waits.hurry();
  }

  dropAll(reason: Error): void {
    this.taking = false;
    for (const run of [...this.#held.values()]) run.drop(reason);
  }

  get #room(): number {
    return this.taking && this.isPresent() ? this.concurrency - this.#held.size - this.#reserved.size : 0;
  }

  #hold(claim: Claim): HeldRun {
    const { uid, epoch, task } = claim;
    this.#held.get(uid)?.drop(new Error(`Run "${claim.id}" has changed hands.`));
    const run = new HeldRun(claim, this.tasks.get(task)!, this.#holder);
    this.#held.set(uid, run);
    this.listener.changed(uid, epoch, 'running');
    return run;
  }

  #acquit(uid: string): void {
    if (this.#trial?.uid !== uid) return;
    this.#trial = undefined;
    this.listener.nudge();
  }

  #left({ uid, epoch }: Claim, status: RunStatus | undefined, outcome: Outcome | undefined): void {
    const wasFull = this.#room <= 0;
    this.#held.delete(uid);
    this.#acquit(uid);
    if (status) this.listener.changed(uid, epoch + 1, status, outcome);
    if (wasFull || this.#behind || !outcome) this.listener.nudge();
  }
}
