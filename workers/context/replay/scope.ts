import { AsyncLocalStorage } from 'node:async_hooks';
import { startTimer } from '../../../supervisor/base/clock.js';
import { ignore } from '../../../supervisor/base/deferred.js';
import { toError } from '../../../supervisor/base/errors.js';
import type { Timer } from '../../../supervisor/base/timers.js';
import type { Status } from '../../task/execution.js';
import { packToStore } from '../../values/values.js';
import { aboutPath, likenessOf, type ChildKind } from './identity.js';
import { Idleness, type Rest, type Step } from './idleness.js';
import type { Arrival, Ask, JournalRequest, Kept, Past, Standing, Wake } from './protocol.js';
import { Turns } from './turns.js';
import { Wakings } from './wakings.js';

/**
 * An attempt whose wake is ahead of an ancestor's has this long to become idle and leave. It is not held for longer, as its
 * work may depend on that wake, and the ancestor waits for the work.
 */
const HOLD_MS = 1000;

/** A child that runs in-process inherits this too, so it says whose step it is. */
const steps = new AsyncLocalStorage<{ readonly scope: Scope; readonly step: Step }>();

/** Where a child stands in its run. */
export interface Slot extends Step {
  /** Among the outcomes that were stored before this attempt. Undefined if its own is not one of them. */
  readonly position: number | undefined;
  /** Set for a task that had left to wait before this attempt. */
  readonly away: Standing | undefined;
}

/** Why an attempt is over. One that has `'left'` to wait will run again, and must not hear of it. */
export interface End {
  readonly how: 'returned' | 'stopped' | 'left';
  readonly reason: Error;
}

/** What the children of one attempt in a run have in common, whatever their kind: names, turns, and the way to the journal. */
export class Scope {
  readonly idleness: Idleness;
  readonly turns: Turns;
  readonly wakings = new Wakings((callback) => this.inTurn(callback));
  end: End | undefined = undefined;
  readonly #ask: Ask;
  readonly #positions: Map<string, number>;
  readonly #away: Map<string, Standing>;
  readonly #counts = new Map<string, number>();
  readonly #onEnd = new Set<(end: End) => void>();
  #patienceMs: number;

  constructor(ask: Ask, { ended, away }: Past, patienceMs: number, leave: (wake: Wake) => void) {
    this.#ask = ask;
    this.#positions = new Map(ended.map((path, position) => [path, position]));
    this.#away = new Map(away);
    this.turns = new Turns(ended.length);
    this.#patienceMs = patienceMs;
    this.idleness = new Idleness((wake, nextAt) => {
      if (!this.end && nextAt - Date.now() > this.#patienceMs) leave(wake);
    });
  }

  /** The step whose function is running here. */
  get step(): Step | undefined {
    const store = steps.getStore();
    return store?.scope === this ? store.step : undefined;
  }

  /** The slot of the next child of this kind and name that has such an `input`. */
  slotFor(kind: ChildKind, name: string, input?: unknown): Slot {
    const within = this.step;
    const likeness = (within?.path ? `${within.path}/` : '') + likenessOf(kind, name, input);
    const count = this.#counts.get(likeness) ?? 0;
    this.#counts.set(likeness, count + 1);
    const path = `${likeness}:${count}`;
    return { path, within, position: this.#positions.get(path), away: this.#away.get(path) };
  }

  /** Runs a step's function. The children that it makes are the step's own. */
  inside<Result>(step: Step, work: () => Result): Result {
    return steps.run({ scope: this, step }, work);
  }

  /** Calls `deliver` in the turn of an outcome that has just been stored. */
  inTurn(deliver: () => void): void {
    const done = this.idleness.work();
    this.turns.add(undefined, () => (deliver(), done()));
  }

  /** Gives a recorded outcome in its turn. It is read only then, so that large ones do not pile up. */
  replay({ path, position }: Slot, deliver: (kept: Kept) => void): void {
    const done = this.idleness.work();
    const read = (resolve: () => void): void => {
      if (this.end) return resolve();
      const finish = (kept: Kept): void => (deliver(kept), done(), resolve());
      this.ask<Kept>({ type: 'journal', op: 'read', path }, finish, (error) => finish(unstored(error)));
    };
    this.turns.add(position, () => new Promise<void>(read));
  }

  /** Stores an outcome, and gives it in its turn. For a value that cannot reach the host, the reason is stored instead. */
  keep(path: string, status: Status, value: unknown, deliver: (kept: Kept) => void): void {
    const done = this.idleness.work();
    const finish = (kept: Kept): void => (this.inTurn(() => deliver(kept)), done());
    const request = { type: 'journal', op: 'keep', path } as const;
    this.ask<Kept>({ ...request, status, value }, finish, (error) =>
      this.ask<Kept>({ ...request, status: 'error', value: whyNot(path, value) ?? error }, finish, () =>
        finish(unstored(error)),
      ),
    );
  }

  /** Calls back when the wake of `rest` has come, unless the returned function is called first. */
  rest(rest: Rest, callback: (cameAt: number) => void): () => void {
    let getUp: (() => void) | undefined = this.idleness.rest(rest);
    let hold: Timer | undefined;
    const callOff = (): void => {
      hold?.close();
      getUp?.();
      getUp = undefined;
    };
    const arrived = ({ cameAt, isAhead }: Arrival): void => {
      const wake = (): void => (callOff(), callback(cameAt));
      if (!isAhead) return wake();
      hold = startTimer(HOLD_MS, wake);
      Object.assign(rest, { held: true });
      this.idleness.review();
    };
    const answered = (arrival: Arrival | undefined): void => {
      if (!getUp) return;
      if (arrival) return arrived(arrival);
      this.#patienceMs = -Infinity;
      this.idleness.review();
      ask();
    };
    const ask = (): void => {
      const patient = Number.isFinite(this.#patienceMs);
      this.ask({ type: 'journal', op: 'until', wake: rest.wake, patient }, answered, ignore);
    };
    ask();
    return callOff;
  }

  /**
   * Nothing is called once the attempt is over. An answer is heard one promise after it has come, and so is a child's
   * outcome, which keeps the two in the order in which they were stored.
   */
  ask<Answer>(
    request: JournalRequest,
    answered: (answer: Answer) => void,
    failed: (error: Error) => void,
  ): void {
    if (this.end) return;
    const fail = (thrown: unknown): unknown => this.end ?? failed(toError(thrown));
    try {
      this.#ask(request).then((answer) => this.end ?? answered(answer as Answer), fail);
    } catch (thrown) {
      fail(thrown);
    }
  }

  /** Returns the way to call that off. */
  whenOver(callback: (end: End) => void): () => void {
    this.#onEnd.add(callback);
    return () => this.#onEnd.delete(callback);
  }

  close(end: End): void {
    if (this.end) return;
    this.end = end;
    this.wakings.close();
    for (const callback of [...this.#onEnd]) callback(end);
    this.#onEnd.clear();
  }
}

/** In the journal's words, and not in those of the way to the host. */
function whyNot(path: string, value: unknown): unknown {
  try {
    return packToStore(aboutPath(path).name, 'result', value).release();
  } catch (error) {
    return error;
  }
}

function unstored(error: Error): Kept {
  return { status: 'error', value: error, attempts: 0 };
}
