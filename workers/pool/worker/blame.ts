import { summaryOf } from '../../../supervisor/base/errors.js';
import { inStints } from '../../../supervisor/base/stint.js';
import type { Attempt } from '../../attempt/attempt.js';
import { crashed, describeDeath, noWorker, type Death, type Scene } from '../../task/errors.js';
import type { WorkerEvent } from '../../task/execution.js';
import { userFrames } from '../../util/user-frames.js';
import type { Sighting } from '../../wire/sighting.js';
import type { Tickets } from './tickets.js';

/** An attempt that has seen this many workers fail before they ran anything would only make more. */
const MOST_STRIKES = 5;

/** To those who shared it, a worker that we kill has died of another's fault. */
export const KILLED: Death = { reason: 'bystander' };

export type ExitReport = Omit<WorkerEvent & { type: 'worker.exit' }, 'type' | 'at' | 'pool' | 'worker'>;

type LastSeen = Pick<Sighting, 'tickets'> & { readonly stack: string };

/** Records why one worker is going, and decides what that means for each attempt that it held. */
export class Blame {
  /** What was wrong with it, in words. An attempt that would not stop is no fault of the worker's. */
  fault: Error | undefined = undefined;
  /** How it ends. The first cause wins. */
  #death: Death | undefined;
  /** Set if its end is the supervisor's own doing. */
  #dismissal: 'retired' | 'killed' | undefined;
  /** The attempt that it died in, or was killed for. */
  #culprit: Attempt | undefined;
  /** Where it was when its memory was running short. */
  #lastSeen: LastSeen | undefined;
  /** What the calls of an actor that has ended are told, whatever then becomes of its worker. */
  #actorsEnd: Error | undefined;
  /** Those whose callers have yet to be answered, and how. A shared worker may hold thousands. */
  readonly #unanswered = new Map<Attempt, (attempt: Attempt) => void>();

  constructor(
    private readonly tickets: Pick<Tickets, 'own' | 'hasStarted' | 'lastStarted' | 'resident'>,
    private readonly intake: { hasResultOf(attempt: Attempt): boolean },
    private readonly scene: Scene,
  ) {}

  /** The first fault wins. */
  suspect(fault: Error | undefined): void {
    this.fault ??= fault;
  }

  /** `overdue` is an attempt that has outlived its grace. An actor's worker is killed without waiting for that. */
  dismissed(how: 'retired' | 'killed', overdue?: Attempt): void {
    this.#dismissal = how;
    if (how === 'killed') this.#culprit ??= overdue ?? this.#running().find(({ reason }) => reason);
  }

  seen({ frames, tickets }: Sighting): void {
    const stack = userFrames(frames);
    if (stack) this.#lastSeen = { stack, tickets };
  }

  /** It has died by itself, or is about to. */
  died(death: Death, culprit: number): void {
    const what = describeDeath(death, this.scene).replace(/^./, (first) => first.toUpperCase());
    this.#death = death;
    this.#accuse(this.#lastSeenOf(death)?.tickets.findLast((ticket) => ticket > 0) ?? culprit);
    this.fault ??= new Error(what, death.cause && { cause: death.cause });
  }

  /** Task code threw where nothing could catch it. `culprit` is the ticket to blame, or 0 for all. */
  uncaught(cause: Error, culprit: number, grace: number | undefined): void {
    const death: Death = { reason: 'uncaught', cause };
    this.#death ??= death;
    this.#accuse(culprit);
    const blamed = this.#running().filter(({ ticket }) => culprit === 0 || ticket === culprit);
    void this.#answer(blamed, (attempt) =>
      attempt.stop('crashed', crashed(attempt.name, death, this.scene), grace),
    );
  }

  /** Answers the callers of those that are running. They are gone only when the worker has exited. */
  answerCallers(death: Death, culprit = 0): Promise<void> {
    const lost = this.#running(culprit).filter((attempt) => !this.intake.hasResultOf(attempt));
    return this.#answer(lost, (attempt) => {
      const fate = culprit === 0 || attempt.ticket === culprit ? death : KILLED;
      const seen = this.#lastSeenOf(fate);
      const stack = seen?.tickets.includes(attempt.ticket) ? seen.stack : undefined;
      attempt.stop('crashed', this.#actorsEnd ?? crashed(attempt.name, fate, this.scene, stack), Infinity);
    });
  }

  /** Its actor has ended with `error`, and so has any call of it that turns out to have started. */
  actorEnded(error: Error): void {
    this.#actorsEnd = error;
    void this.answerCallers(KILLED);
  }

  /** The fault, if nothing but a module that it was loading can have brought about `death`. */
  faultOfLoading(death: Death): Error | undefined {
    const fromOutside =
      death.reason === 'signal' && (death.signal === 'SIGKILL' || death.signal === 'SIGTERM');
    return death === KILLED || fromOutside || this.#running().length > 0 ? undefined : this.fault;
  }

  /** Returns an attempt that never started to its queue, if it can go there. `sent`: its input has left the host. */
  release(attempt: Attempt, sent: boolean): void {
    const { fault, scene } = this;
    const { name } = attempt;
    if (!attempt.live) return attempt.gone();
    if (sent && attempt.job.packed.moved) {
      // Its input went with the worker.
      const death = this.#death ?? { reason: 'uncaught', cause: fault };
      return attempt.fail('crashed', this.#actorsEnd ?? crashed(name, death, scene), true);
    }
    if (fault && this.tickets.lastStarted === 0 && attempt.strike() >= MOST_STRIKES)
      return attempt.fail('crashed', noWorker(name, scene.pool, fault));
    attempt.requeue();
  }

  report(wasReady: boolean): ExitReport {
    const { fault } = this;
    const death = this.#death;
    const error = fault && { error: fault };
    if (!wasReady && fault) return { reason: 'start_failed', ...error };
    const culprit = this.#culprit;
    const task = culprit && { execution: culprit.job.brief.execution };
    if (!death || death.reason === 'bystander') {
      const why = culprit?.reason && { detail: `${summaryOf(culprit.reason)} It did not stop when told to.` };
      return { reason: this.#dismissal ?? 'killed', ...task, ...why, ...error };
    }
    const { reason, exitCode, signal } = death;
    return {
      reason,
      ...(exitCode !== undefined && { exitCode }),
      ...(signal !== undefined && { signal }),
      ...task,
      ...error,
    };
  }

  #lastSeenOf({ reason }: Death): LastSeen | undefined {
    return reason === 'memory' ? this.#lastSeen : undefined;
  }

  /** With no `ticket` to go by, only an attempt that ran alone can be named. */
  #accuse(ticket: number): void {
    const running = this.#running(ticket);
    const [first] = running;
    if (first?.ticket === ticket || running.length === 1 || this.tickets.resident) this.#culprit ??= first;
  }

  /** An attempt that is already waiting for an answer keeps that one. It resolves when none is waiting. */
  #answer(attempts: Attempt[], answer: (attempt: Attempt) => void): Promise<void> {
    const unanswered = this.#unanswered;
    for (const attempt of attempts) {
      if (!attempt.live || unanswered.has(attempt)) continue;
      attempt.unwatch();
      unanswered.set(attempt, answer);
    }
    // Loops that overlap share the work: each takes the next entry that the map still has.
    return inStints(unanswered, ([attempt, itsAnswer]) => {
      unanswered.delete(attempt);
      if (attempt.live) itsAnswer(attempt);
    });
  }

  /**
   * Those whose bodies have begun, the `culprit` first. A child in its parent's worker is left out: it goes with its
   * parent. An actor comes after its call, so that the call is told what happened to itself.
   */
  #running(culprit = 0): Attempt[] {
    const { tickets } = this;
    const rank = (attempt: Attempt): number =>
      attempt === tickets.resident ? 2 : Number(attempt.ticket !== culprit);
    const running = tickets.own().filter((attempt) => tickets.hasStarted(attempt));
    return running.sort((a, b) => rank(a) - rank(b));
  }
}
