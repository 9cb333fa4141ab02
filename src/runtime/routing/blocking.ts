import { createHook, executionAsyncResource } from 'node:async_hooks';
import { now } from '../../../supervisor/base/clock.js';
import { realTimer, soon, type Timer } from '../../../supervisor/base/timers.js';
import type { Attempt } from '../../../workers/attempt/attempt.js';
import { contexts, type Context } from '../../../workers/context/context.js';
import type { Meter } from '../../../workers/inline/executor.js';
import { RunDelay } from './run-delay.js';

/** A blocked attempt adds 1 to its task's score and a clean one takes a little off, so a rare pause never adds up. */
const HABITUAL = 2.5;
const FORGIVEN = 0.05;
/** The hook taxes every `await` in the process, so a sample is short and followed by a longer rest. */
const SAMPLE_MS = 2000;
const FIRST_SAMPLES = 5;
const MOST_NAMES = 1000;

interface History {
  score: number;
  habitual: boolean;
  samples: number;
  nextSampleAt: number;
}

interface Sample {
  readonly attempt: Attempt;
  readonly history: History;
  readonly began: number;
  /** How long it has held the event loop in the present turn. */
  heldMs: number;
  /** The run delay when that turn began. */
  delayMs: number;
  blocked: boolean;
}

/**
 * Notices in-process tasks that block the event loop. The part before the first `await` is always timed. The
 * rest is timed with async hooks, for a sample of attempts and for every attempt of a suspect.
 */
export class BlockingMeter implements Meter {
  readonly #histories = new Map<string, History>();
  readonly #samples = new Map<Context, Sample>();
  readonly #owners = new WeakMap<object, Sample>();
  /** The callback that is being timed. */
  #open: { sample: Sample; id: number; since: number } | undefined;
  readonly #delay = new RunDelay();
  /** The run delay when the latest body began. */
  #delayMs = 0;
  #starting: Sample | undefined;
  #expiry: Timer | undefined;

  readonly #hook = createHook({
    init: (_id, type, _trigger, resource) => {
      const sample = this.#samples.get(contexts.getStore()!);
      // A child's own time is not its parent's.
      if (sample && type !== 'overtree.call') this.#owners.set(resource, sample);
    },
    before: (id) => {
      const sample = this.#owners.get(executionAsyncResource());
      if (!sample || this.#open) return;
      if (sample.heldMs === 0) sample.delayMs = this.#delay.before(now());
      this.#open = { sample, id, since: now() };
    },
    after: (id) => {
      if (this.#open?.id === id) this.#close();
    },
  });

  /** @param onBlocked Told of each attempt that has held the event loop for over `blockMs`, and if its task often has. */
  constructor(
    private readonly blockMs: number,
    private readonly onBlocked: (attempt: Attempt, ms: number, habitual: boolean) => void,
  ) {}

  begin(attempt: Attempt, context: Context, at: number): void {
    // The callback that starts other tasks is not blamed for them.
    if (this.#open) this.#close();
    const history = isWatched(attempt) ? this.#historyOf(attempt.name) : undefined;
    this.#starting = undefined;
    this.#delayMs = this.#delay.before(at);
    if (!history || history.habitual || (at < history.nextSampleAt && history.score === 0)) return;
    history.nextSampleAt = ++history.samples < FIRST_SAMPLES ? 0 : at + 10 * SAMPLE_MS;
    this.#starting = { attempt, history, began: at, heldMs: 0, delayMs: this.#delayMs, blocked: false };
    this.#samples.set(context, this.#starting);
    this.#hook.enable();
    if (!this.#expiry) this.#expiry = this.#sweepSoon();
  }

  yielded(attempt: Attempt, ms: number): void {
    const sample = this.#starting;
    this.#starting = undefined;
    if (sample?.attempt === attempt) this.#held(sample, ms);
    else if (this.#isTooLong(ms, this.#delayMs) && isWatched(attempt))
      this.#blocked(attempt, this.#historyOf(attempt.name), ms);
  }

  ended(context: Context): void {
    if (this.#samples.size === 0) return;
    const sample = this.#samples.get(context);
    if (!sample) return;
    if (this.#open?.sample === sample) this.#close();
    this.#endSample(context, sample);
  }

  /** On a busy machine any task can take long. Time spent waiting for a CPU, since `delayMs` was read, is not its own. */
  #isTooLong(ms: number, delayMs: number): boolean {
    const { blockMs } = this;
    return ms > blockMs && ms - (this.#delay.read() - delayMs) > blockMs;
  }

  #close(): void {
    const { sample, since } = this.#open!;
    this.#open = undefined;
    this.#held(sample, now() - since);
  }

  #held(sample: Sample, ms: number): void {
    if (sample.blocked || !sample.attempt.live) return;
    const first = sample.heldMs === 0;
    sample.heldMs += ms;
    if (this.#isTooLong(sample.heldMs, sample.delayMs)) {
      sample.blocked = true;
      this.#blocked(sample.attempt, sample.history, sample.heldMs);
    } else if (first) {
      // Made outside the task's context, or it would be timed as the task's own and make another.
      contexts.run(undefined as never, () => soon(() => (sample.heldMs = 0)));
    }
  }

  #blocked(attempt: Attempt, history: History | undefined, ms: number): void {
    if (history && ++history.score >= HABITUAL) history.habitual = true;
    this.onBlocked(attempt, ms, history?.habitual ?? false);
  }

  #endSample(context: Context, { history, blocked, began }: Sample): void {
    this.#samples.delete(context);
    const at = now();
    if (!blocked) history.score = Math.max(0, history.score - FORGIVEN);
    if (history.samples >= FIRST_SAMPLES) history.nextSampleAt = at + Math.max(250, 10 * (at - began));
    if (this.#samples.size > 0) return;
    this.#hook.disable();
    this.#open = undefined;
  }

  #sweepSoon(): Timer {
    return realTimer(SAMPLE_MS / 2, () => {
      for (const [context, sample] of this.#samples)
        if (now() - sample.began >= SAMPLE_MS) this.#endSample(context, sample);
      this.#expiry = this.#samples.size > 0 ? this.#sweepSoon() : undefined;
    }).unref();
  }

  #historyOf(name: string): History | undefined {
    let history = this.#histories.get(name);
    if (history || this.#histories.size >= MOST_NAMES) return history;
    this.#histories.set(name, (history = { score: 0, habitual: false, samples: 0, nextSampleAt: 0 }));
    return history;
  }
}

function isWatched({ job }: Attempt): boolean {
  const { hidden, paced } = job.task.traits;
  return !hidden && !paced;
}
