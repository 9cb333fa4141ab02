import type { Profiler } from 'node:inspector';
import { afterPendingIo } from '../../../supervisor/base/clock.js';
import { deferred, type Deferred } from '../../../supervisor/base/deferred.js';
import { messageOf, SupervisorError, toError } from '../../../supervisor/base/errors.js';
import { realTimer } from '../../../supervisor/base/timers.js';
import { NO_ANSWER, unasked, type Whereabouts } from '../../task/whereabouts.js';
import { userFrames } from '../../util/user-frames.js';
import { sight, type InspectorReply, type Ownership } from '../../wire/sighting.js';
import type { InspectorSession, Link } from '../link/link.js';

const LOOK_PATIENCE_MS = 1000;
const MOST_TRIES = 5;
/** To start a profile, V8 goes through all the code that the worker has compiled. */
const PROFILE_PATIENCE_MS = 5000;

const ENDED = 'the worker ended first';
/** What a thread's inspector says when that is terminated under it. */
const CUT_SHORT = ['Execution was terminated', 'Internal error'];

export type Look = Whereabouts & Ownership;

/** Its message ends a sentence that says that the worker could not be asked. */
class Unanswered extends Error {}

/**
 * Questions for one worker that it answers even while it spins. A session is open only while there are any, and none
 * of them keeps the worker from being killed.
 */
export class Inspector {
  /** By the id of the request. A pause has one too, so that the worker's end cuts it short. */
  readonly #pending = new Map<number, Deferred<unknown>>();
  #session: InspectorSession | undefined;
  #users = 0;
  #requests = 0;
  #look: Promise<Look> | undefined;
  #profiling = false;
  #ended = false;

  constructor(
    private readonly worker: string,
    private readonly link: Pick<Link, 'inspect'>,
    /** Calls back once the worker's event loop has turned. */
    private readonly ping: (answered: () => void) => void,
  ) {}

  /** Whether a look is under way, which another would share. */
  get looking(): boolean {
    return this.#look !== undefined;
  }

  /** What the worker is doing. It never rejects. */
  look(): Promise<Look> {
    return (this.#look ??= this.#connected(() => this.#sight())
      .catch((error: unknown) => ({ ...unasked(reasonOf(error)), tickets: [] }))
      .finally(() => (this.#look = undefined)));
  }

  async profile(ms: number): Promise<Profiler.Profile> {
    const { worker } = this;
    if (this.#profiling)
      throw new SupervisorError(
        'ERR_LIMIT',
        `Worker ${worker} is already being profiled. Wait for that to end.`,
        { worker },
      );
    const post = (method: string): Promise<unknown> =>
      this.#post(`Profiler.${method}`, undefined, PROFILE_PATIENCE_MS);
    this.#profiling = true;
    try {
      return await this.#connected(async () => {
        // On a busy machine, Node now and then leaves a new process's first request unanswered.
        await this.#post('Profiler.enable', undefined, LOOK_PATIENCE_MS).catch((error: unknown) => {
          if (reasonOf(error) !== NO_ANSWER.reason) throw error;
          return post('enable');
        });
        await post('start');
        // The profiler cannot name a loop that V8 optimised while it ran, and would give its time to the caller.
        // Turning coverage on drops all optimised code, so the loop is optimised again, under the profiler's eyes.
        await Promise.all([post('startPreciseCoverage'), post('stopPreciseCoverage')]);
        await this.#pause(ms);
        const { profile } = (await post('stop')) as Profiler.StopReturnType;
        return profile;
      });
    } catch (error) {
      throw new SupervisorError(
        'ERR_NOT_INSPECTABLE',
        `Worker ${worker} could not be profiled: ${reasonOf(error)}.`,
        { worker },
      );
    } finally {
      this.#profiling = false;
    }
  }

  /** The worker has exited, or is stuck. */
  end(): void {
    this.#ended = true;
    for (const { reject } of this.#pending.values()) reject(new Unanswered(ENDED));
  }

  /**
   * With none of the user's frames on its stack, a worker is idle only if its event loop turns. Otherwise it was caught
   * between two promise callbacks, or in code of Node's, and is asked again.
   */
  async #sight(): Promise<Look> {
    const loop = { turns: false };
    this.ping(() => (loop.turns = true));
    for (let tries = 1; ; tries++) {
      const seen = await sight((method, params) => this.#post(method, params, LOOK_PATIENCE_MS));
      if (!seen) throw new Unanswered('it is still starting, or its stack is full');
      const stack = userFrames(seen.frames);
      if (!stack && !loop.turns) await this.#pause(1);
      if (!stack && loop.turns) return { ...seen, activity: 'waiting' };
      if (stack || tries === MOST_TRIES) return { ...seen, activity: 'computing', stack };
    }
  }

  #pause(ms: number): Promise<unknown> {
    return this.#expect(++this.#requests, ms, ({ resolve }) => resolve(undefined));
  }

  async #connected<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#session ??= this.link.inspect((reply) => this.#pending.get(reply.id)?.resolve(reply));
    this.#users++;
    try {
      return await work();
    } finally {
      if (--this.#users === 0) {
        this.#session.close();
        this.#session = undefined;
      }
    }
  }

  async #post(method: string, params: object | undefined, patience: number): Promise<unknown> {
    const id = ++this.#requests;
    const reply = this.#expect(id, patience, ({ reject }) => reject(new Unanswered(NO_ANSWER.reason)));
    // Only now, as the reply may interrupt the next line.
    this.#session!.send({ id, method, params });
    const { result, error } = (await reply) as InspectorReply;
    if (!error) return result;
    throw CUT_SHORT.some((words) => error.message.includes(words))
      ? new Unanswered(ENDED)
      : new Error(error.message);
  }

  async #expect(id: number, ms: number, expire: (answer: Deferred<unknown>) => void): Promise<unknown> {
    if (this.#ended) throw new Unanswered(ENDED);
    const answer = deferred<unknown>();
    const timer = realTimer(ms, () => afterPendingIo(() => expire(answer)));
    this.#pending.set(id, answer);
    try {
      return await answer.promise;
    } finally {
      timer.close();
      this.#pending.delete(id);
    }
  }
}

function reasonOf(error: unknown): string {
  if (error instanceof Unanswered) return error.message;
  return `Node's inspector cannot be used (${messageOf(toError(error))})`;
}
