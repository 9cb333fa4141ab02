import { backoffDelay, type Backoff } from './base/backoff.js';
import type { Clock } from './base/clock.js';
import { deferred, ignore } from './base/deferred.js';
import { messageOf, SupervisorError, toError } from './base/errors.js';
import { noteCrash } from './crashes.js';
import type { ChildKind, ChildPlan, Incarnation, Launch } from './spec.js';
import { shouldRestart, type Exit } from './strategy.js';
import { settlesWithin } from './base/wait.js';

export type ChildState = 'running' | 'restarting' | 'stopped';

export interface ChildInfo {
  readonly id: string;
  readonly path: string;
  readonly kind: ChildKind;
  readonly state: ChildState;
  /** How many times it has started again under this incarnation of its supervisor. */
  readonly restarts: number;
  /** Of a program, while it is running. */
  readonly pid?: number;
}

/** `'abandoned'`: an in-process child whose `stop` outlasted its `shutdown`. */
export type ExitReason = 'exited' | 'crashed' | 'start_failed' | 'stopped' | 'killed' | 'abandoned';

/** Whether an exit that has an error is a crash. A supervisor that gives up has `'exited'`, as in OTP. */
export function isCrash(reason: ExitReason): boolean {
  return reason === 'crashed' || reason === 'start_failed' || reason === 'exited';
}

export type TreeEvent =
  | { type: 'child.start'; at: number; path: string; restarts: number }
  | { type: 'child.exit'; at: number; path: string; reason: ExitReason; error?: Error }
  | { type: 'supervisor.giveUp'; at: number; path: string; child: string; error: Error };

/** What every supervisor in one tree shares. */
export interface Environment {
  readonly clock: Clock;
  emit(event: TreeEvent): void;
  /** A supervisor has become busy or finished a step, so a child's fate may be known. */
  changed(): void;
  /** A child could not be killed. It is still there until `gone` resolves. */
  abandon(path: string, gone: Promise<void>): void;
}

interface Life {
  readonly incarnation: Incarnation;
  readonly startedAt: number;
  /** Set once it has ended by itself. */
  exit: Exit | undefined;
}

/** A place in a supervisor's list, and whichever incarnation fills it. */
export class Child {
  /** Present from a successful start until its stop begins. */
  life: Life | undefined;
  /** The restart that it is waiting for. */
  pending: object | undefined;
  /** A supervisor child's tree, from before its boot to the end of its stop: its children look each other up then. */
  subtree: object | undefined;
  /** Why it last ended, until it next starts. */
  error: Error | undefined;
  #starts = 0;
  /** Restarts in a row. */
  #streak = 0;
  /** Cuts short the start or stop in progress. */
  #interrupt: (() => void) | undefined;

  constructor(
    readonly plan: ChildPlan,
    readonly path: string,
    private readonly launch: Launch,
    private readonly env: Environment,
  ) {}

  get state(): ChildState {
    if (!this.life) return this.pending ? 'restarting' : 'stopped';
    if (!this.life.exit) return 'running';
    return shouldRestart(this.plan.restart, this.life.exit) ? 'restarting' : 'stopped';
  }

  get info(): ChildInfo {
    const { id, kind } = this.plan;
    const pid = this.life?.exit ? undefined : this.life?.incarnation.pid;
    const restarts = Math.max(0, this.#starts - 1);
    return { id, path: this.path, kind, state: this.state, restarts, ...(pid !== undefined && { pid }) };
  }

  /** Rejects with `ERR_CHILD_START`. `onExit` is called at most once, and never before this resolves. */
  async start(onExit: (life: Life, exit: Exit) => void): Promise<void> {
    let life: Life | undefined = undefined;
    let early: Exit | undefined;
    const exit = (how: Exit): void => {
      if (!life) early ??= how;
      else if (!life.exit && this.life === life) onExit(life, (life.exit = how));
    };

    const incarnation = await this.#launch(exit);
    life = this.life = { incarnation, startedAt: this.env.clock.now(), exit: undefined };
    this.pending = this.error = undefined;
    this.env.emit({ type: 'child.start', at: Date.now(), path: this.path, restarts: this.#starts++ });
    if (early) exit(early);
  }

  /** Ends the current incarnation, or cleans up after one that has exited. Never rejects. */
  async stop(shutdown = this.plan.shutdown): Promise<void> {
    const { life } = this;
    if (!life) return;
    this.life = undefined;
    const { exit, incarnation } = life;
    if (exit) this.#exited(exit.kind === 'clean' ? 'exited' : 'crashed', exit.error);

    let failure: Error | undefined;
    let finished = false;
    const stopped = incarnation
      .stop()
      .catch((error: unknown) => void (failure = toError(error)))
      .finally(() => (finished = true));
    const interrupted = deferred();
    this.#interrupt = interrupted.resolve;
    // Something that can be killed gets no time at all from a shutdown of 0.
    if (shutdown > 0 || !incarnation.kill) {
      await settlesWithin(Promise.race([stopped, interrupted.promise]), shutdown, this.env.clock);
    }
    this.#interrupt = undefined;

    if (finished) {
      if (!exit || failure) this.#exited('stopped', failure);
    } else if (incarnation.kill) {
      await incarnation.kill();
      if (!exit) this.#exited('killed', undefined);
    } else {
      this.env.abandon(this.path, stopped);
      this.#exited('abandoned', undefined);
      await incarnation.abandon?.();
    }
  }

  /** Stops it on request. That is no trouble, whatever went before. */
  async terminate(): Promise<void> {
    this.callOffRestart();
    await this.stop();
    this.error = undefined;
  }

  /** It waits for the restart that `token` stands for, and no longer for any other. */
  awaitRestart(token: object = {}): object {
    return (this.pending = token);
  }

  callOffRestart(): void {
    this.pending = undefined;
  }

  /** `life` has exited. If it had lasted, the backoff starts over. */
  noteExit({ startedAt }: Life): void {
    const { backoff } = this.plan;
    if (backoff && this.env.clock.now() - startedAt > backoff.max) this.#streak = 0;
  }

  /** How long to wait before one more restart in a row. */
  nextDelay(backoff: Backoff): number {
    return backoffDelay(backoff, ++this.#streak);
  }

  /** `tree` is its subtree, until the returned function is called or another takes its place. */
  holdSubtree(tree: object): () => void {
    this.subtree = tree;
    return () => {
      if (this.subtree === tree) this.subtree = undefined;
    };
  }

  /** Stops waiting for a start or a stop that is in progress. */
  interrupt(): void {
    this.#interrupt?.();
  }

  async #launch(exit: (how: Exit) => void): Promise<Incarnation> {
    const killed = new AbortController();
    const interrupted = deferred<never>();
    const launching = this.launch({ path: this.path, signal: killed.signal, exit });
    this.#interrupt = () => {
      killed.abort();
      interrupted.reject(
        new SupervisorError('ERR_STOPPED', 'Its supervisor was killed while it was starting.'),
      );
    };
    try {
      return await Promise.race([launching, interrupted.promise]);
    } catch (thrown) {
      // A start that succeeds after all still gets its stop.
      if (killed.signal.aborted)
        this.env.abandon(this.path, launching.then((late) => late.stop()).catch(ignore));
      const cause = toError(thrown);
      this.#exited('start_failed', cause);
      throw new SupervisorError(
        'ERR_CHILD_START',
        `Child "${this.path}" failed to start: ${messageOf(cause)}`,
        {
          path: this.path,
          cause,
        },
      );
    } finally {
      this.#interrupt = undefined;
    }
  }

  #exited(reason: ExitReason, error: Error | undefined): void {
    const at = Date.now();
    this.error = error ?? this.error;
    if (error && isCrash(reason)) noteCrash(this.plan, error, at);
    this.env.emit({ type: 'child.exit', at, path: this.path, reason, ...(error && { error }) });
  }
}
