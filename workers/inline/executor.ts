import { now } from '../../supervisor/base/clock.js';
import { toError } from '../../supervisor/base/errors.js';
import type { Attempt, AttemptQueue, Placement } from '../attempt/attempt.js';
import type { Executor } from '../attempt/executor.js';
import { Context } from '../context/context.js';
import { openInput } from '../context/streamed.js';
import { cloning } from '../streams/cloning.js';
import { TaskOutput } from '../streams/task-output.js';
import { queueFull, wouldNotLoad } from '../task/errors.js';
import { FairQueue } from '../util/fair-queue.js';
import type { Prepared, Resources } from '../task/resources.js';
import { Ending, runTask, type Finisher } from '../attempt/runner.js';
import { TimeSlice } from '../util/time-slice.js';
import { disownNamesakes, NO_CLASSES } from '../values/error-classes.js';
import { cannotCross, pack, unpack, type Crossing } from '../values/values.js';

const MAX_QUEUE = 1_000_000;
const SETUP_TIMEOUT = 30_000;
/** In-process tasks mostly wait for I/O, so a `map` keeps a fair number going. */
const WIDTH = 32;

/** Measures how long in-process tasks hold the event loop. */
export interface Meter {
  /** Called before a body starts. */
  begin(attempt: Attempt, context: Context, at: number): void;
  /** The body has returned, or reached its first `await`, after `ms`. */
  yielded(attempt: Attempt, ms: number): void;
  /** The body has ended. Its result has not been reported yet. */
  ended(context: Context): void;
}

/**
 * Runs attempts on the supervisor's own thread. They start in order of priority, never before `submit` has
 * returned. Standing in for a pool, it clones their values as a worker would, which is serial debug mode.
 */
export class InlineExecutor implements Executor, AttemptQueue {
  readonly isolation = 'inline';
  readonly crossing: Crossing | undefined;
  /** How results come back. */
  readonly #back: Crossing | undefined;
  readonly #queue = new FairQueue<Attempt>();
  readonly #drain = (): void => {
    for (let at = now(); this.#queue.size > 0;) {
      if (!this.#slice.allows(at)) return;
      at = this.#begin(this.#queue.pop()!, at);
    }
    this.#draining = false;
  };
  readonly #slice = new TimeSlice(this.#drain);
  #draining = false;
  #heldBack = 0;

  constructor(
    private readonly resources: Resources,
    pool: Executor | undefined,
    private readonly meter?: Meter,
  ) {
    this.crossing = pool?.crossing && { ...pool.crossing, remote: false };
    this.#back = this.crossing && { ...this.crossing, mostHeap: (pool?.maxResultMb ?? Infinity) * 2 ** 20 };
  }

  width(): number {
    return WIDTH;
  }

  refusal({ name, job }: Attempt): Error | undefined {
    const hasRoom = this.#queue.size + this.#heldBack < MAX_QUEUE;
    return hasRoom || !job.topLevel ? undefined : queueFull(name, 'inline', MAX_QUEUE);
  }

  holdBack(change: number): void {
    this.#heldBack += change;
  }

  submit(attempt: Attempt): void {
    attempt.enqueue(this);
  }

  push(attempt: Attempt): void {
    this.#queue.push(attempt);
    if (this.#draining) return;
    this.#draining = true;
    void Promise.resolve().then(this.#drain);
  }

  abort(attempt: Attempt): void {
    this.#queue.remove(attempt);
    attempt.gone();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  /** Starts an attempt at time `at`, and returns the time at which it gave the thread back. */
  #begin(attempt: Attempt, at: number): number {
    const prepared = this.resources.ready(attempt.job.task);
    if (!prepared) {
      this.resources.prepareWithin(attempt.job.task, SETUP_TIMEOUT).then(
        () => attempt.live && attempt.requeue(),
        (error: unknown) => attempt.fail('crashed', wouldNotLoad(attempt.name, toError(error))),
      );
      return at;
    }

    const run = new InlineRun(attempt, this.#back);
    attempt.job.stopIfDue();
    attempt.started(at);
    // A listener of `task.start` may have cancelled it.
    if (!attempt.live) return now();
    attempt.place(run);
    return run.start(prepared, this.meter);
  }
}

class InlineRun implements Placement, Finisher {
  readonly output: TaskOutput | undefined;
  readonly #context: Context;
  #began = 0;
  /** When the body first gave the thread back; 0 until it has. */
  #yielded = 0;
  #meter: Meter | undefined;
  #errors = NO_CLASSES;

  constructor(
    private readonly attempt: Attempt,
    private readonly crossing: Crossing | undefined,
  ) {
    this.#context = new Context(attempt.job.uplink);
    this.output = attempt.job.yields ? new TaskOutput(attempt.name) : undefined;
  }

  start(prepared: Prepared, meter: Meter | undefined): number {
    const { attempt, crossing, output } = this;
    const { job } = attempt;
    const input = crossing ? openInput(job.packed, job, crossing) : job.input;
    if (output) job.uplink.streams.connect(crossing ? cloning(output, job.name, crossing) : output);
    this.#meter = meter;
    this.#errors = prepared.body.errors ?? NO_CLASSES;
    this.#began = attempt.restartClock();
    meter?.begin(attempt, this.#context, this.#began);
    job.uplink.enter(() => runTask(prepared, input, this.#context, this));
    if (this.#yielded === 0) {
      this.#yield(now());
      attempt.watch();
    }
    return this.#yielded;
  }

  finish(ending: Ending, value: unknown): void {
    const at = now();
    if (this.#yielded === 0) this.#yield(at);
    this.#meter?.ended(this.#context);
    if (this.crossing) {
      const threw = ending === Ending.Threw;
      if (threw) disownNamesakes(value, this.#errors);
      try {
        value = unpack(pack(value, this.crossing));
      } catch (thrown) {
        [ending, value] = [
          Ending.BadOutput,
          cannotCross(this.attempt.name, threw ? 'error' : 'result', thrown),
        ];
      }
    }
    this.attempt.finished(ending, value, at - this.#began);
  }

  abort(_: Attempt, reason: Error): void {
    this.#context.abort(reason);
  }

  kill(attempt: Attempt): void {
    this.#context.end();
    attempt.abandon();
  }

  #yield(at: number): void {
    this.#yielded = at;
    this.#meter?.yielded(this.attempt, at - this.#began);
  }
}
