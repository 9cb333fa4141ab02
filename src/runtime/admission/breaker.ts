import { SlidingWindow } from '../../../supervisor/base/sliding-window.js';
import { policyNow } from '../../../supervisor/base/clock.js';
import { formatDuration } from '../../../supervisor/base/duration.js';
import { fieldOf, messageOf, SupervisorError } from '../../../supervisor/base/errors.js';
import type { Outcome } from '../../../workers/task/execution.js';
import type { BreakerSettings } from '../../../workers/task/limits.js';
import type { Applicant, Stage } from './stage.js';

/** The circuit breaker of one task, or of one of its keys. */
export class Breaker implements Stage {
  readonly guardsWork = true;
  readonly #budget: SlidingWindow;
  /** Undefined while it is closed. */
  #openedAt: number | undefined;
  #probe: Applicant | undefined;
  #lastError: Error | undefined;

  constructor(
    readonly task: string,
    private readonly options: BreakerSettings,
    private readonly of?: { readonly key: string | undefined },
  ) {
    this.#budget = new SlidingWindow(options.failures - 1, options.period);
  }

  get state(): 'closed' | 'open' | 'half-open' {
    if (this.#openedAt === undefined) return 'closed';
    return policyNow() - this.#openedAt < this.options.cooldown ? 'open' : 'half-open';
  }

  enter(call: Applicant): true | SupervisorError {
    const { state, task } = this;
    if (state === 'half-open') this.#probe ??= call;
    if (state === 'closed' || this.#probe === call) return true;
    const { failures, period, cooldown } = this.options;
    const message =
      `Task "${task}" was refused: ${this.of ? 'the breaker of its key' : 'its breaker'} opened after ${failures} failed calls within ${formatDuration(period)}, ` +
      `and lets one through after a cooldown of ${formatDuration(cooldown)}. Last error: ${messageOf(this.#lastError!)}`;
    return new SupervisorError('ERR_CIRCUIT_OPEN', message, {
      task,
      key: this.of?.key,
      cause: this.#lastError,
    });
  }

  /** A call that was cancelled, never ran or died of another's fault says nothing about the task's health. */
  settled(call: Applicant, { status, error, attempts }: Outcome): void {
    const probed = this.#probe === call;
    if (probed) this.#probe = undefined;
    const bystander = status === 'crashed' && fieldOf(error, 'reason') === 'bystander';
    if (status === 'cancelled' || attempts === 0 || bystander || (this.#openedAt !== undefined && !probed))
      return;
    if (status === 'ok') return void (this.#openedAt = undefined);
    this.#lastError = error;
    if (!probed && this.#budget.charge(policyNow())) return;
    this.#openedAt = policyNow();
    this.#budget.reset();
  }
}
