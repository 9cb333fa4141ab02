import { now } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import { aboutPath, cancelled, digestOf, leftToWait, timedOut, unseal, wakeOf } from '../../extension.js';
import type {
  CallRecord,
  FailureStatus,
  JournalRequest,
  Kept,
  Notes,
  Past,
  RecordedCall,
  RunBrief,
  Wake,
} from '../../extension.js';
import type { Outcome, Status } from '../../index.js';
import { interrupted } from '../errors.js';
import { fromBytes, isIntact, toBytes, type Values } from '../store/values.js';
import { below, type Child } from './history.js';
import type { Ledger } from './ledger.js';
import { hadNoRoom, PUT_OFF_MS } from './no-room.js';
import { Timeline } from './timeline.js';
import type { Waits } from './waits.js';

/** A task that holds no worker, and has no timeout above it, stays through a wait this short. Its replay might take longer. */
const PATIENCE_MS = 1000;

/** What the records of one run's calls have in common. */
export interface RecordedRun {
  readonly ledger: Ledger;
  readonly waits: Waits;
  readonly values: Values;
  /** When its deadline began to count. */
  readonly triedAt: number;
  /** How this failure of something that began at time `since` may be the host's own doing, if it may. */
  excuseFor(status: Status, error: Error, since: number): string | undefined;
  /** Lets the run go, to be resumed. */
  giveBack(excuse: string): void;
  /** What it has stored cannot be read back. */
  fail(error: Error): void;
  /** Stores what has become of the run's own call. */
  finish(outcome: Outcome, done: (stored: Outcome | undefined) => void): void;
}

/** The journal's side of one call in a run. */
export class JournalRecord implements CallRecord {
  readonly attempt: number;
  readonly spentMs: number;
  busy = false;
  readonly #madeAt = now();
  readonly #timeline: Timeline;
  #call: RecordedCall | undefined;
  /** Whether to stay through a wait would hold a worker, or use up a timeout, here or above. */
  #restless: boolean;
  /** Set if it is to leave for a long backoff. */
  #retryAt: number | undefined;
  #retried = false;
  #key: string | undefined;

  constructor(
    private readonly run: RecordedRun,
    private readonly path = '',
    parent?: JournalRecord,
  ) {
    const past = this.#past;
    const wake = wakeIn(past);
    const since = path === '' ? run.triedAt : past?.since;
    this.attempt = past?.attempt ?? 1;
    this.spentMs = since === undefined ? 0 : Math.max(0, Date.now() - since);
    this.#restless = parent ? parent.#restless : false;
    this.#timeline = new Timeline(parent && parent.#timeline, wake && run.waits.cameAt(wake));
  }

  get idempotencyKey(): string {
    return (this.#key ??= digestOf([this.run.ledger.uid, this.path]));
  }

  get brief(): RunBrief {
    const once = this.#once;
    return {
      mustOpen: once || this.#retried || this.#past?.children !== undefined,
      // To leave would be to run again.
      patienceMs: once ? Infinity : this.#restless ? 0 : PATIENCE_MS,
    };
  }

  get notes(): Notes {
    return {
      all: () => (this.#past?.notes ?? []).map((bytes) => fromBytes(bytes, 'a note')),
      add: (value) => this.run.ledger.append(this.path, 'note', null, toBytes(value)),
    };
  }

  child(path: string): CallRecord {
    return new JournalRecord(this.run, below(this.path, path), this);
  }

  begin(call: RecordedCall): [FailureStatus, Error] | undefined {
    this.#call = call;
    this.#restless ||= call.policy.timeout !== Infinity || call.executor.isolation !== 'inline';
    const { deadline } = call.policy;
    if (this.#once && this.#past?.began) return ['crashed', interrupted(call.name)];
    if (this.#hasBegun && this.spentMs >= deadline)
      return ['timeout', timedOut(call.name, 'deadline', deadline)];
    return undefined;
  }

  /** An attempt says when it is about to begin, so that one that only ever queued may run after all. One outside the run cannot. */
  holdsBack(): boolean {
    const call = this.#call!;
    if (this.#retryAt !== undefined) {
      call.settle('cancelled', leftToWait(call.name, { at: this.#retryAt, signals: [] }));
      return true;
    }
    if (!this.#once || call.executor.recordsChildren !== false || this.#past?.began) return false;
    void this.run.ledger.write(this.path, 'began').then(() => call.proceed());
    return true;
  }

  async request(request: JournalRequest): Promise<unknown> {
    const { waits } = this.run;
    if (request.op === 'open') return this.#open();
    if (request.op === 'until') return waits.until(this.#timeline, request.wake, request.patient);
    const path = below(this.path, request.path);
    if (request.op === 'keep') return this.#keepStep(path, request.status, unseal(request.value));
    try {
      return await (request.op === 'read'
        ? this.#read(path)
        : waits.try(this.#call!.name, this.#timeline, { ...request, path }));
    } catch (error) {
      // The body must not take this for its child's outcome.
      this.run.fail(error as Error);
      return new Promise(ignore);
    }
  }

  attemptEnded(): void {
    this.run.waits.forget(this.#timeline);
  }

  excuses(status: FailureStatus, error: Error): boolean {
    // A resume would not call it again, and its own retry does.
    return !this.#once && this.run.excuseFor(status, error, this.#madeAt) !== undefined;
  }

  willRetry(attempt: number, delayMs: number): number {
    this.#retried = true;
    this.run.ledger.append(this.path, 'retried', attempt, null);
    if (this.#once || delayMs <= PATIENCE_MS) return delayMs;
    this.#retryAt = Date.now() + delayMs;
    return 0;
  }

  keep(given: Outcome, cutShort: boolean, tell: (outcome: Outcome) => void): void {
    const { run, path } = this;
    if (cutShort) return tell(given);
    // Each time that it has been called again, it has counted its attempts from nothing.
    const outcome = this.#putOff(given) ?? { ...given, attempts: given.attempts + this.attempt - 1 };
    this.busy = true;
    const done = (stored: Outcome | undefined): void => {
      this.busy = false;
      tell(stored ?? unstored(outcome, this.#call?.name ?? ''));
    };
    const wake = wakeOf(outcome);
    const since = wake && this.#wakeByDeadline(wake, outcome);
    if (!wake && outcome.error) this.#giveBackIfExcused(outcome.status, outcome.error);
    if (path === '') run.finish(outcome, done);
    else if (!wake) this.#keepOutcome(outcome, done);
    else
      run.ledger.append(path, 'left', since ?? null, toBytes(wake), (stored) =>
        done(stored ? outcome : undefined),
      );
  }

  get #past(): Child | undefined {
    return this.run.ledger.history.find(this.path);
  }

  /** Whether some of its work is on record. */
  get #hasBegun(): boolean {
    return this.attempt > 1 || this.#past?.children !== undefined;
  }

  /** A child that had been let in before is not refused for lack of room. It waits a moment, as a run does. */
  #putOff(outcome: Outcome): Outcome | undefined {
    if (this.path === '' || !hadNoRoom(outcome) || !this.#hasBegun) return undefined;
    const error = leftToWait(this.#call!.name, { at: Date.now() + PUT_OFF_MS, signals: [] });
    return { ...outcome, status: 'cancelled', value: undefined, error };
  }

  #giveBackIfExcused(status: Status, error: Error): void {
    const excuse = this.run.excuseFor(status, error, this.#madeAt);
    if (excuse) this.run.giveBack(excuse);
  }

  get #once(): boolean {
    return this.#call?.task.policy.rerun === false;
  }

  async #open(): Promise<Past> {
    const { ledger, waits } = this.run;
    if (this.#retried) await waits.tried();
    if (this.#once && !this.#past?.began) await ledger.write(this.path, 'began');
    else if (this.#retried)
      await new Promise<void>((resolve) => ledger.flush((stored) => stored && resolve()));
    const children = ledger.history.within(this.path);
    const ended = children.flatMap(([path, { outcome }]) => (outcome ? { path, seq: outcome.seq } : []));
    const away = children.flatMap(([path, child]) => {
      const wake = wakeIn(child);
      return wake ? { path, wake } : [];
    });
    return {
      ended: ended.sort((a, b) => a.seq - b.seq).map(({ path }) => path),
      away: away.map(({ path, wake }) => [path, waits.standing(this.#timeline, wake)]),
    };
  }

  async #read(path: string): Promise<Kept> {
    const { ledger } = this.run;
    const { outcome, provisional } = ledger.history.find(path)!;
    const entry = outcome!;
    return {
      status: entry.kind as Status,
      value: fromBytes(await ledger.valueOf(entry), `entry ${entry.seq} of a run`),
      attempts: entry.detail ?? 1,
      provisional,
    };
  }

  async #keepStep(path: string, given: Status, value: unknown): Promise<Kept> {
    const { run } = this;
    const { status, bytes, copy } = run.values.ofOutcome(aboutPath(path).name, given, value);
    if (status !== 'ok') this.#giveBackIfExcused(status, copy as Error);
    await run.ledger.write(path, status, null, bytes);
    // It may be a wait that has been aborted.
    this.#timeline.mark(path);
    return { status, value: copy, attempts: 1 };
  }

  #keepOutcome(outcome: Outcome, done: (stored: Outcome | undefined) => void): void {
    const { run, path } = this;
    const { value, error, ...common } = outcome;
    const { status, bytes, copy } = run.values.ofOutcome(
      aboutPath(path).name,
      outcome.status,
      error ?? value,
    );
    const stored = { ...common, status, [status === 'ok' ? 'value' : 'error']: copy } as Outcome;
    run.ledger.append(path, status, outcome.attempts, bytes, (isStored) =>
      done(isStored ? stored : undefined),
    );
  }

  /** A deadline goes on counting while a task waits, so it is a reason to wake. Gives when it began, if there is one. */
  #wakeByDeadline(wake: Wake, outcome: Outcome): number | undefined {
    const { deadline } = this.#call!.policy;
    if (deadline === Infinity) return undefined;
    const since = Date.now() - outcome.durationMs - this.spentMs;
    Object.assign(wake, { at: Math.min(wake.at, Math.ceil(since + deadline) + 1) });
    return since;
  }
}

/** What a task has left to wait for. A wake that is damaged is as good as none, as the task then finds out for itself. */
function wakeIn(child: Child | undefined): Wake | undefined {
  return child?.wake && isIntact(child.wake) ? (fromBytes(child.wake, 'a wake') as Wake) : undefined;
}

/** What is told in place of an outcome that will never be stored. */
function unstored(outcome: Outcome, task: string): Outcome {
  const { value: _, error, ...common } = outcome;
  if (error?.code === 'ERR_TASK_CANCELLED') return outcome;
  return { ...common, status: 'cancelled', error: cancelled(task, 'this host no longer holds its run.') };
}
