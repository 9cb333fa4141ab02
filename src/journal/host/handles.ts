import { deferred, ignore, type Deferred } from '../../../supervisor/base/deferred.js';
import { EventLog } from '../../extension.js';
import type { Outcome, RunHandle, Runs, RunStatus, TaskEvent } from '../../index.js';
import { noSuchRun } from '../errors.js';
import { failure, readOutcome } from '../store/outcome.js';
import type { RunRow, RunTable } from '../store/runs.js';
import { hasEnded } from '../store/schema.js';

/** So many runs are asked about in one round. With more handles than that, they take turns. */
const MOST_POLLED = 5000;

/** What a handle does to its run. */
export interface Steering extends Pick<Runs, 'cancel' | 'signal'> {
  exists(uid: string): Promise<boolean>;
}

/** What this host knows of a run that someone has a handle on. */
class Sighting {
  readonly uid: string;
  readonly id: string;
  readonly task: string;
  status: RunStatus;
  /** That at which it had this status. News of an earlier one is stale. */
  epoch: number;
  outcome: Outcome | undefined = undefined;
  awaited: Deferred<Outcome> | undefined = undefined;
  log: EventLog | undefined = undefined;

  constructor({ uid, id, task, status, epoch }: RunRow) {
    this.uid = uid;
    this.id = id;
    this.task = task;
    this.status = status;
    this.epoch = epoch;
  }
}

/** Gives out handles, and keeps them up to date. A run whose handles have been dropped takes no memory here. */
export class Handles {
  /** Those that have no outcome yet, by `uid`. The ones that were asked about longest ago are first. */
  readonly #open = new Map<string, WeakRef<Sighting>>();
  /** Someone waits for these, perhaps without keeping a handle. */
  readonly #awaited = new Set<Sighting>();

  /** @param restore Gives the error of a run of that task its class. */
  constructor(
    private readonly table: Pick<RunTable, 'findAll' | 'outcomeOf'>,
    private readonly runs: Steering,
    private readonly restore: (task: string, error: Error) => void,
  ) {}

  /** A handle on the run. If that has ended, it resolves once its outcome has been read. */
  async of(row: RunRow): Promise<RunHandle> {
    let sighting = this.#find(row.uid);
    if (sighting) this.changed(row.uid, row.epoch, row.status);
    else this.#open.set(row.uid, new WeakRef((sighting = new Sighting(row))));
    if (hasEnded(row.status)) await this.#readOutcome(sighting);
    return new Handle(sighting, this.runs, this.#awaited);
  }

  /** A run that has ended keeps its old status until there is an `outcome`, which the next poll reads if need be. */
  changed(uid: string, epoch: number, status: RunStatus, outcome?: Outcome): void {
    const sighting = this.#find(uid);
    if (!sighting || epoch < sighting.epoch || (hasEnded(status) && !outcome)) return;
    Object.assign(sighting, { epoch, status });
    if (outcome) this.#settle(sighting, outcome);
  }

  event(uid: string, event: TaskEvent): void {
    this.#find(uid)?.log?.push(event);
  }

  /** Asks after the runs that are not `here`, which other hosts and tools may have changed. It forgets those with no handle. */
  async poll(isHere: (uid: string) => boolean): Promise<void> {
    const asked = new Map<string, Sighting>();
    for (const [uid, ref] of this.#open) {
      const sighting = ref.deref();
      if (!sighting) this.#open.delete(uid);
      else if (!isHere(uid) && asked.set(uid, sighting).size === MOST_POLLED) break;
    }
    if (asked.size === 0) return;
    for (const uid of asked.keys()) {
      const ref = this.#open.get(uid)!;
      this.#open.delete(uid);
      this.#open.set(uid, ref);
    }
    const rows = new Map((await this.table.findAll([...asked.keys()])).map((row) => [row.uid, row]));
    const reads = [...asked].map(async ([uid, sighting]) => {
      const row = rows.get(uid);
      if (!row) this.#settle(sighting, failure(sighting.id, 'rejected', noSuchRun(sighting.id)));
      else if (hasEnded(row.status)) await this.#readOutcome(sighting);
      else this.changed(uid, row.epoch, row.status);
    });
    await Promise.all(reads);
  }

  /** Whoever waits for a run is given `error`. */
  close(error: (runId: string) => Error): void {
    for (const ref of [...this.#open.values()]) {
      const sighting = ref.deref();
      if (sighting) this.#settle(sighting, failure(sighting.id, 'rejected', error(sighting.id)));
    }
  }

  #find(uid: string): Sighting | undefined {
    return this.#open.get(uid)?.deref();
  }

  async #readOutcome({ uid, id }: Sighting): Promise<void> {
    const row = await this.table.outcomeOf(uid);
    if (row) this.changed(uid, row.epoch, row.status, readOutcome(id, row.outcome));
  }

  #settle(sighting: Sighting, outcome: Outcome): void {
    if (sighting.outcome) return;
    if (outcome.error) this.restore(sighting.task, outcome.error);
    sighting.outcome = outcome;
    this.#open.delete(sighting.uid);
    this.#awaited.delete(sighting);
    sighting.awaited?.resolve(outcome);
    sighting.log?.close();
  }
}

class Handle implements RunHandle {
  readonly #sighting: Sighting;
  readonly #runs: Steering;
  readonly #awaited: Set<Sighting>;
  #result: Promise<unknown> | undefined;

  constructor(sighting: Sighting, runs: Steering, awaited: Set<Sighting>) {
    this.#sighting = sighting;
    this.#runs = runs;
    this.#awaited = awaited;
  }

  get id(): string {
    return this.#sighting.id;
  }

  get status(): RunStatus {
    return this.#sighting.status;
  }

  get outcome(): Promise<Outcome> {
    const sighting = this.#sighting;
    if (sighting.outcome) return Promise.resolve(sighting.outcome);
    this.#awaited.add(sighting);
    return (sighting.awaited ??= deferred()).promise;
  }

  get result(): Promise<unknown> {
    if (!this.#result) {
      this.#result = this.outcome.then(({ value, error }) => (error ? Promise.reject(error) : value));
      this.#result.catch(ignore);
    }
    return this.#result;
  }

  get cancel(): RunHandle['cancel'] {
    return async (reason) => void ((await this.#exists()) && (await this.#runs.cancel(this.id, reason)));
  }

  get signal(): RunHandle['signal'] {
    return async (name, value) => {
      if (!(await this.#exists())) throw noSuchRun(this.id);
      await this.#runs.signal(this.id, name, value);
    };
  }

  get events(): RunHandle['events'] {
    return () => {
      const sighting = this.#sighting;
      const log = (sighting.log ??= new EventLog());
      if (sighting.outcome) log.close();
      else this.#awaited.add(sighting);
      return log.read();
    };
  }

  /** Once it has ended it may have been deleted, and another run given its id. */
  async #exists(): Promise<boolean> {
    const { outcome, uid } = this.#sighting;
    return !outcome || this.#runs.exists(uid);
  }
}
