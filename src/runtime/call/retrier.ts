import { backoffDelay } from '../../../supervisor/base/backoff.js';
import { startTimer } from '../../../supervisor/base/clock.js';
import type { Timer } from '../../../supervisor/base/timers.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import type { FailureStatus } from '../../../workers/task/execution.js';
import type { Retry, RetryOn } from '../../../workers/task/policy.js';
import type { Mishap } from '../observe/failures.js';
import type { Position } from './position.js';

const ABANDONED_WAIT_MS = 1000;
/** What a call and its error take. `maxQueue` does not count those that wait here, so this bounds their number. */
const OWN_BYTES = 2048;

export interface RetriedCall {
  /** Whether none of its code, or its children's, is running. */
  readonly quiet: boolean;
  /** How much of that code could not be stopped, and is still running. */
  readonly abandoned: number;
  /** Its input waits here as it would in the executor's queue, and counts there. */
  readonly packed: { readonly size: number };
  readonly executor: Pick<Executor, 'queuedBytes'>;
  /** It has been decided that the attempt which failed is not the last. */
  willRetry(mishap: Mishap): void;
  retry(): void;
  settle(status: FailureStatus, error: Error): void;
}

/** The gap between a failed attempt and the next. That starts when the backoff has passed and the call is quiet. */
export class Retrier {
  #phase: 'deciding' | 'backing off' | 'due' | 'over' = 'deciding';
  #timer: Timer | undefined;

  constructor(
    private readonly call: RetriedCall,
    private readonly position: Position,
    private readonly retry: Retry,
    private readonly mishap: Mishap,
  ) {
    call.executor.queuedBytes?.add(call.packed.size + OWN_BYTES);
  }

  consider(): void {
    const { on } = this.retry;
    const { status, error } = this.mishap;
    if (this.position.record?.excuses(status, error)) return this.giveUp();
    if (typeof on !== 'function') return this.#decide(on.includes(status as RetryOn));
    new Promise<boolean>((resolve) => resolve(on(error))).then(
      (again) => this.#decide(again),
      (err: unknown) => {
        const { execution } = this.position;
        this.position.log({
          level: 'error',
          fields: { err, execution },
          message: `The retry.on function of task "${execution.name}" threw.`,
        });
        this.#decide(false);
      },
    );
  }

  /** Call when some of the call's code has stopped. */
  proceed(): void {
    const { call } = this;
    if (this.#phase !== 'due' || !call.quiet) return;
    this.#timer?.close();
    // A second copy must not overlap an abandoned descendant, but one often goes with its worker a moment later.
    if (call.abandoned > 0) return void (this.#timer = startTimer(ABANDONED_WAIT_MS, () => this.giveUp()));
    this.cancel();
    call.retry();
  }

  giveUp(): void {
    if (this.#phase !== 'over') this.call.settle(this.mishap.status, this.mishap.error);
  }

  cancel(): void {
    if (this.#phase !== 'over') this.call.executor.queuedBytes?.remove(this.call.packed.size + OWN_BYTES);
    this.#phase = 'over';
    this.#timer?.close();
  }

  #decide(again: boolean): void {
    const { position, mishap } = this;
    if (this.#phase !== 'deciding') return;
    if (!again) return this.giveUp();
    const delayMs = backoffDelay(this.retry.backoff, position.attempt);
    this.#phase = 'backing off';
    this.#timer = startTimer(position.record?.willRetry(position.attempt + 1, delayMs) ?? delayMs, () => {
      this.#phase = 'due';
      this.proceed();
    });
    const { error, place } = mishap;
    this.call.willRetry(mishap);
    position.announce({ type: 'task.retry', attempt: position.attempt + 1, error, delayMs, ...place });
  }
}
