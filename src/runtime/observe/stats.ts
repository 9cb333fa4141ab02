import { fieldOf, isError, messageOf, textOf } from '../../../supervisor/base/errors.js';
import { ownCopy } from '../../../supervisor/base/own-copy.js';
import type { Execution, FailureStatus, Outcome, Status } from '../../../workers/task/execution.js';

/** Percentiles are of this many latest calls. */
const SAMPLES = 512;
/** Tasks with further names are counted together, as `OTHERS`. */
const MOST_NAMES = 1000;
const OTHERS = '(other)';
const MOST_FAILURES = 20;
const MOST_CHARACTERS = 500;

export type Counts = Record<Status | 'queued' | 'running' | 'retried', number>;
export type Percentiles = Record<'p50' | 'p95' | 'p99', number>;

export interface Failure {
  readonly at: number;
  readonly id: string;
  readonly name: string;
  readonly status: FailureStatus;
  readonly code: string | undefined;
  /** The error's message, then those of its causes. */
  readonly messages: readonly string[];
}

export function noCounts(): Counts {
  return {
    queued: 0,
    running: 0,
    retried: 0,
    ok: 0,
    error: 0,
    timeout: 0,
    cancelled: 0,
    crashed: 0,
    rejected: 0,
  };
}

function startOf(text: string): string {
  return ownCopy(text.slice(0, MOST_CHARACTERS));
}

class Samples {
  readonly #values = new Float32Array(SAMPLES);
  #count = 0;

  add(ms: number): void {
    this.#values[this.#count++ % SAMPLES] = ms;
  }

  percentiles(): Percentiles {
    const sorted = this.#values.slice(0, Math.min(this.#count, SAMPLES)).sort();
    const at = (share: number): number =>
      Math.max(0, Math.round(1000 * (sorted[Math.ceil(share * sorted.length) - 1] ?? 0)) / 1000);
    return { p50: at(0.5), p95: at(0.95), p99: at(0.99) };
  }
}

/** The figures of one task name. */
export class Tally {
  readonly counts = noCounts();
  readonly waitMs = new Samples();
  readonly runMs = new Samples();

  submitted(): void {
    this.counts.queued++;
  }

  /** `waitMs` is given for a first attempt. */
  started(waitMs: number | undefined): void {
    this.counts.queued--;
    this.counts.running++;
    if (waitMs !== undefined) this.waitMs.add(waitMs);
  }

  ran(runMs: number): void {
    this.runMs.add(runMs);
  }

  retried(): void {
    this.counts.retried++;
  }

  move(from: 'queued' | 'running', to: 'queued' | Status): void {
    this.counts[from]--;
    this.counts[to]++;
  }
}

export class Stats {
  readonly tallies = new Map<string, Tally>();
  /** The latest, newest first. Cancels are not failures. */
  readonly failures: Failure[] = [];
  /** For plumbing, which is not reported. */
  readonly unseen = new Tally();

  of(name: string): Tally {
    let tally = this.tallies.get(name);
    if (tally) return tally;
    if (this.tallies.size >= MOST_NAMES && name !== OTHERS) return this.of(OTHERS);
    this.tallies.set(name, (tally = new Tally()));
    return tally;
  }

  failed({ id, name }: Execution, { status, error }: Outcome): void {
    if (status === 'ok' || status === 'cancelled') return;
    const messages: string[] = [];
    for (
      let cause: unknown = error, depth = 0;
      isError(cause) && depth < 4;
      cause = fieldOf(cause, 'cause'), depth++
    ) {
      const message = startOf(messageOf(cause));
      if (!messages.some((outer) => outer.includes(message))) messages.push(message);
    }
    const code = textOf(error, 'code');
    this.failures.unshift({
      at: Date.now(),
      id,
      name,
      status,
      code: code && startOf(code),
      messages,
    });
    this.failures.length = Math.min(this.failures.length, MOST_FAILURES);
  }
}
