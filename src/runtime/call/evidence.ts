import { now } from '../../../supervisor/base/clock.js';
import { fieldOf, SupervisorError } from '../../../supervisor/base/errors.js';
import type { Attempt } from '../../../workers/attempt/attempt.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import type { Inquiry } from '../../../workers/attempt/inquiry.js';
import { describeInput, setAbout } from '../../../workers/task/about.js';
import { explainTimeout, type Overrun } from '../../../workers/task/errors.js';
import type { FailureStatus, Seat } from '../../../workers/task/execution.js';
import { ENDED_FIRST, evidenceOf, type Whereabouts } from '../../../workers/task/whereabouts.js';
import { Sealed, unpackCopy, type Packed } from '../../../workers/values/values.js';
import type { Mishap } from '../observe/failures.js';
import type { Route } from '../routing/route.js';
import type { Position } from './position.js';

/** What is read of the call. */
export interface Subject {
  readonly name: string;
  readonly state: string;
  /** Where its latest attempt ran. */
  readonly seat: Seat | undefined;
  readonly brief: Pick<Position, 'execution' | 'attempt' | 'announce'>;
  readonly route: Route;
  readonly executor: Pick<Executor, 'name' | 'isolation'>;
  readonly children: { readonly first: Subject | undefined } | undefined;
}

/** Says of a call in trouble which input it had, on which worker, and where in the code. Most calls never need one. */
export class CallEvidence {
  #describe: ((input: unknown) => unknown) | undefined;
  #snapshot: Packed | undefined;
  #input: unknown;
  #about: unknown;
  #inquiry: Inquiry | undefined;
  #inherited = false;

  constructor(private readonly call: Subject) {}

  /** `describe` will see the `snapshot` if it can, as the caller may change its own object. One that is moved is lost. */
  keepInput(describe: (input: unknown) => unknown, input: unknown, snapshot: Packed | undefined): void {
    if (snapshot && !snapshot.moved) this.#snapshot = snapshot;
    else if (input instanceof Sealed) return;
    else this.#input = input;
    this.#describe = describe;
  }

  /** The call ends with the `error` of work that it has shared, which has been described already. */
  inherit(error: Error): void {
    this.#inherited = true;
    this.#describe = undefined;
    this.#about = fieldOf(error, 'about');
  }

  /** What `describe` says. It is asked once. */
  get about(): unknown {
    const describe = this.#describe;
    if (!describe) return this.#about;
    this.#describe = undefined;
    return (this.#about = describeInput(describe, () =>
      this.#snapshot ? unpackCopy(this.#snapshot) : this.#input,
    ));
  }

  /** Its worker, or for a call that has reached none, the pool that it was meant for. */
  get place(): Partial<Seat> | undefined {
    const { seat, executor, route } = this.call;
    return (
      seat ?? (executor.isolation === 'inline' ? undefined : { pool: executor.name ?? route.verdict.pool })
    );
  }

  /** Whether an attempt has timed out, and its caller's answer waits to hear where it was. */
  get awaited(): boolean {
    return this.#inquiry !== undefined;
  }

  /** Has that answer go out now, with what is known. */
  cutShort(): void {
    this.#inquiry?.close();
  }

  announceSlow({ startedAt, seat }: Attempt, found: Whereabouts | undefined): void {
    const {
      about,
      call: { brief },
    } = this;
    brief.announce({
      type: 'task.slow',
      attempt: brief.attempt,
      runningMs: Math.round(now() - startedAt),
      ...seat,
      ...(found && evidenceOf(found)),
      ...(about !== undefined && { about }),
    });
  }

  /** The child that a parent is most likely waiting for. Ask before the children are cancelled. */
  get unfinishedChild(): Overrun['child'] {
    const child = this.call.children?.first;
    if (!child || child.state === 'settled' || !child.route.role.reported) return undefined;
    return { name: child.name, seat: child.seat };
  }

  /** Completes the error of an attempt that has run out of time, and calls back: at once, or within `ANSWER_MS`. */
  explain(error: Error, attempt: Attempt, child: Overrun['child'], callback: () => void): void {
    // A shed call has said why, and an actor ends with the error of its call.
    if (!(error instanceof SupervisorError) || error.shed || error.worker !== undefined) return callback();
    const { inquiry, seat } = attempt;
    const started = !Number.isNaN(attempt.startedAt);
    const finish = (): void => {
      const found = inquiry?.answer ?? (started && seat ? ENDED_FIRST : undefined);
      this.#inquiry = undefined;
      explainTimeout(error, { started, seat: found && seat, found, child });
      callback();
    };
    if (inquiry) (this.#inquiry = inquiry).whenClosed(finish);
    else finish();
  }

  /** Any error gets `about`. Only one that the runtime has raised for this task is told of its worker. */
  record(status: FailureStatus, error: Error): Mishap {
    const { place, call } = this;
    const about = status === 'cancelled' ? undefined : this.about;
    if (place && error instanceof SupervisorError && error.task === call.name && error.pool === undefined)
      for (const [key, id] of Object.entries(place)) Reflect.set(error, key, id);
    if (!this.#inherited) setAbout(error, about, call.brief.execution.id);
    return { execution: call.brief.execution, status, error, about, place };
  }
}
