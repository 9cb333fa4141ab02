import { now } from '../../../supervisor/base/clock.js';
import { SupervisorError } from '../../../supervisor/base/errors.js';
import type { Status } from '../../../workers/task/execution.js';
import { Failures, type Mishap } from './failures.js';
import { Times } from './times.js';
import { Trend } from './warnings.js';

/** Tasks with further names are counted together, as `OTHERS`. */
const MOST_NAMES = 1000;
const OTHERS = '(other)';

export type Counts = Record<Status | 'queued' | 'running' | 'retried', number>;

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

/** The figures of one task name. */
export class Tally {
  readonly counts = noCounts();
  readonly waitMs = new Times();
  readonly runMs = new Times();
  readonly trend = new Trend();

  submitted(at: number): void {
    this.trend.submitted(this.counts.queued++, at);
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
    if (to === 'ok') this.trend.succeeded();
  }
}

export class Stats {
  readonly tallies = new Map<string, Tally>();
  readonly failures = new Failures();
  /** For plumbing, which is not reported. */
  readonly unseen = new Tally();

  of(name: string): Tally {
    let tally = this.tallies.get(name);
    if (tally) return tally;
    if (this.tallies.size >= MOST_NAMES && name !== OTHERS) return this.of(OTHERS);
    this.tallies.set(name, (tally = new Tally()));
    return tally;
  }

  callFailed(mishap: Mishap): void {
    const { execution, status, error } = mishap;
    const ours = status !== 'error' && error instanceof SupervisorError;
    const shed = ours && (error.shed === true || error.code === 'ERR_QUEUE_FULL');
    this.of(execution.name).trend.failed(shed, now());
    this.failures.callFailed(mishap);
  }
}
