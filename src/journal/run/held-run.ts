import { textOf, toError } from '../../../supervisor/base/errors.js';
import {
  parseCallOptions,
  wakeOf,
  type Control,
  type Definition,
  type JournalHost,
} from '../../extension.js';
import type { Outcome, RunStatus, Status, TaskEvent } from '../../index.js';
import { tooMany, tooManyResumes } from '../errors.js';
import type { Claim, HoldTable } from '../store/holds.js';
import { endingOf, failure } from '../store/outcome.js';
import { fromBytes, type Values } from '../store/values.js';
import { Ledger, type Storage } from './ledger.js';
import { hadNoRoom, PUT_OFF_MS } from './no-room.js';
import { JournalRecord, type RecordedRun } from './record.js';
import { Waits } from './waits.js';

/** What a run's own call is made with. */
export interface Call {
  readonly input: unknown;
  readonly options: unknown;
}

/** What a held run needs of its host. */
export interface Holder extends Storage {
  readonly host: JournalHost;
  readonly holds: HoldTable;
  readonly values: Values;
  readonly limits: { readonly maxChildren: number; readonly maxResumes: number };
  event(claim: Claim, event: TaskEvent): void;
  /** It has stored something. */
  progressed(claim: Claim): void;
  /** Called once, when this host no longer holds it. There is no `status` if that was not this host's doing. */
  left(claim: Claim, status: RunStatus | undefined, outcome?: Outcome): void;
}

/** A run from when this host takes it until it ends, leaves to wait, is given back, or is taken away. */
export class HeldRun implements RecordedRun {
  readonly ledger: Ledger;
  readonly waits: Waits;
  readonly values: Values;
  readonly triedAt: number;
  #control: Control | undefined;
  /** Set while the write that takes it out of this host's hands is being made. It is told what that has stored. */
  #leaving: ((stored: Outcome | undefined) => void) | undefined;
  #left = false;
  #hasNews = false;

  constructor(
    readonly claim: Claim,
    private readonly task: Definition,
    private readonly holder: Holder,
  ) {
    this.ledger = new Ledger(claim, holder, { lost: () => this.lost(), stored: () => this.#stored() });
    this.waits = new Waits(this.ledger, holder.values);
    this.values = holder.values;
    this.triedAt = claim.tried_at;
  }

  /** Begins a run that has just been stored. */
  begin({ input, options }: Call): void {
    const { claim, holder } = this;
    if (!this.ledger.live) return;
    const observer = {
      settled: () => void (this.#control = undefined),
      event: (event: TaskEvent) =>
        (event.type === 'task.end' && wakeOf(event.outcome)) || holder.event(claim, event),
    };
    try {
      this.#control = holder.host.call(
        this.task,
        input,
        parseCallOptions(options),
        observer,
        new JournalRecord(this),
      );
      if (this.#hasNews) this.signalled();
    } catch (error) {
      // Its options were good when it was started, but its pool may have gone since.
      this.fail(toError(error), 'rejected');
    }
  }

  /** Reads what is stored of it, and begins it again. */
  async resume(): Promise<void> {
    const { ledger, waits, claim } = this;
    const { maxResumes } = this.holder.limits;
    if (claim.resumes > maxResumes)
      return this.fail(tooManyResumes(claim.id, claim.task, maxResumes), 'crashed');
    const [stored] = await Promise.all([ledger.read((contents) => contents.call(claim.uid)), ledger.load()]);
    if (!stored) return this.lost();
    if (claim.signals > 0) await waits.refresh();
    try {
      const what = `the input of run "${claim.id}"`;
      this.begin({ input: fromBytes(stored.input, what), options: fromBytes(stored.options, what) });
    } catch (error) {
      this.fail(toError(error));
    }
  }

  /** It has been sent a signal. One that is still being read hears of it afterwards. */
  signalled(): void {
    if (this.#control) void this.waits.refresh();
    else this.#hasNews = true;
  }

  /** Its hold is no longer good. */
  lost(): void {
    // Its own last write ends the hold too.
    if (!this.#leaving)
      this.drop(new Error(`Run "${this.claim.id}" has been cancelled, or another host has taken it over.`));
  }

  /** Stops its calls for `reason`, and stores nothing more. */
  drop(reason: unknown): void {
    this.#stop(reason);
    this.#leave(undefined);
  }

  // What the records of its calls ask of it.

  excuseFor(status: Status, error: Error, since: number): string | undefined {
    const { holder, ledger } = this;
    // An actor that it has called may have failed to save.
    const wasRefused = textOf(error, 'code') === 'ERR_JOURNAL' && holder.db.troubledSince(since);
    if (wasRefused || (status === 'timeout' && ledger.heldUpSince(since))) return 'its journal is in trouble';
    return holder.host.isGivingUp() ? 'its supervisor has given up' : undefined;
  }

  giveBack(excuse: string): void {
    if (!this.ledger.live) return;
    this.#stop(new Error(`Run "${this.claim.id}" is left to be resumed, as ${excuse}.`));
    this.#release();
  }

  fail(error: Error, status: 'error' | 'crashed' | 'rejected' = 'error'): void {
    if (!this.ledger.live) return;
    this.#stop(error);
    this.#end(failure(this.claim.id, status, error));
  }

  finish(outcome: Outcome, done: (stored: Outcome | undefined) => void): void {
    const { ledger, holder, claim } = this;
    ledger.flush((stored) => {
      if (!stored) return done(undefined);
      const wake = wakeOf(outcome);
      const told = (): void => done(outcome);
      ledger.close();
      if (wake) this.#write(() => holder.holds.park(claim, wake, this.waits.seen), undefined, told);
      else if (hadNoRoom(outcome)) this.#release(told);
      else this.#end(outcome, done);
    });
  }

  #stored(): void {
    const { holder, claim, ledger } = this;
    const { maxChildren } = holder.limits;
    holder.progressed(claim);
    if (ledger.history.outcomes > maxChildren) this.fail(tooMany(claim.id, 'children', maxChildren));
  }

  /** The calls go first, so that none of them hears of a write that is called off. */
  #stop(reason: unknown): void {
    this.ledger.live = false;
    this.#control?.cancel(reason);
    this.ledger.close();
  }

  #release(done?: () => void): void {
    this.#write(() => this.holder.holds.release(this.claim, Date.now() + PUT_OFF_MS), undefined, done);
  }

  #end(given: Outcome, done?: (stored: Outcome | undefined) => void): void {
    const { claim, holder } = this;
    const durationMs = Date.now() - claim.started_at;
    const { ending, outcome } = endingOf(this.values, claim.task, { ...given, id: claim.id, durationMs });
    const asCall = (stored: Outcome | undefined): void =>
      done?.(
        stored &&
          ({ ...given, value: undefined, ...stored, id: given.id, durationMs: given.durationMs } as Outcome),
      );
    this.#write(() => holder.holds.end(claim, ending), outcome, asCall);
  }

  #write(
    write: () => Promise<RunStatus | undefined>,
    outcome: Outcome | undefined,
    done: (stored: Outcome | undefined) => void = () => {},
  ): void {
    this.#leaving = done;
    void this.holder.db
      .persist(write, () => !this.#left)
      .then((status) => this.#leave(status, status && outcome));
  }

  #leave(status: RunStatus | undefined, outcome?: Outcome): void {
    if (this.#left) return;
    this.#left = true;
    // In this order, so that the call's `task.end` is among the events of the run's handles.
    this.#leaving?.(outcome);
    this.holder.left(this.claim, status, outcome);
  }
}
