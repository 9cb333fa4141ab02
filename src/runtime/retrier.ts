import { backoffDelay } from '../../supervisor/backoff.js';
import { startTimer } from '../../supervisor/clock.js';
import type { FailureStatus } from '../../workers/execution.js';
import type { Retry, RetryOn } from '../../workers/policy.js';
import type { Call } from './call.js';

/** The gap between a failed attempt and the next. That starts when the backoff has passed and the call is quiet. */
export class Retrier {
  #phase: 'deciding' | 'backing off' | 'due' | 'over' = 'deciding';
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly call: Call,
    private readonly retry: Retry,
    private readonly status: FailureStatus,
    private readonly error: Error,
    private readonly onRetry: () => void,
  ) {}

  consider(): void {
    const { on } = this.retry;
    if (typeof on !== 'function') return this.#decide(on.includes(this.status as RetryOn));
    new Promise<boolean>((resolve) => resolve(on(this.error))).then(
      (again) => this.#decide(again),
      (err: unknown) => {
        const { call } = this;
        call.log({
          level: 'error',
          fields: { err, execution: call.execution },
          message: `The retry.on function of task "${call.name}" threw.`,
        });
        this.#decide(false);
      },
    );
  }

  /** Call when the call has become quiet. */
  proceed(): void {
    const { call } = this;
    if (this.#phase === 'deciding' || this.#phase === 'over' || !call.quiet) return;
    // Its code is still running somewhere, and a second copy would overlap it.
    if (call.abandoned > 0) return call.settle(this.status, this.error);
    if (this.#phase !== 'due') return;
    this.#phase = 'over';
    this.onRetry();
    call.attempt++;
    call.tryOnce();
  }

  cancel(): void {
    this.#phase = 'over';
    clearTimeout(this.#timer);
  }

  #decide(again: boolean): void {
    const { call, error } = this;
    if (this.#phase !== 'deciding') return;
    if (!again || call.abandoned > 0) return call.settle(this.status, error);
    const delayMs = backoffDelay(this.retry.backoff, call.attempt);
    this.#phase = 'backing off';
    this.#timer = startTimer(delayMs, () => {
      this.#phase = 'due';
      this.proceed();
    });
    call.announce({ type: 'task.retry', attempt: call.attempt + 1, error, delayMs });
  }
}
