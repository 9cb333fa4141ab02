import { now } from '../../../supervisor/base/clock.js';
import { deferred, ignore, type Deferred } from '../../../supervisor/base/deferred.js';
import type { Attempt } from '../../../workers/attempt/attempt.js';
import type { Call } from './call.js';
import { LinkedList } from '../../../workers/util/linked-list.js';

/** The top-level calls that are not over, and the attempts that could not be stopped. Work keeps the process alive. */
export class LiveCalls {
  /** In each list, those that have started are at the front. */
  readonly calls = new LinkedList<Call>();
  /** The children in the tree that are tasks or actors. */
  readonly residents = new LinkedList<Call>();
  /** Since when. */
  readonly abandoned = new Map<Attempt, number>();
  /** Workers and their pipes hold nothing open: this timer does, for all of them. */
  readonly #keepAlive = setInterval(ignore, 2 ** 31 - 1).unref();
  readonly #holds = new Set<string>();
  #drained: Deferred<void> | undefined;

  listFor(call: Call): LinkedList<Call> {
    if (call.origin?.resident) return this.residents;
    if (!this.calls.first) this.#keepAlive.ref();
    return this.calls;
  }

  /** A call has left its list. */
  left(): void {
    if (this.calls.first) return;
    if (this.#holds.size === 0) this.#keepAlive.unref();
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  /** Keeps the process alive for a `reason` other than calls, or stops doing so. */
  hold(reason: string, held: boolean): void {
    this.#holds[held ? 'add' : 'delete'](reason);
    this.#keepAlive[this.#holds.size > 0 || this.calls.first ? 'ref' : 'unref']();
  }

  async drained(): Promise<void> {
    if (this.calls.first) await (this.#drained ??= deferred()).promise;
  }

  /** `kill` gives them no grace. */
  cancelAll(reason: Error, kill: boolean): void {
    for (const call of [...this.residents, ...this.calls].reverse()) {
      call.cancel(reason);
      if (kill) call.hasten();
    }
  }

  abandon(attempt: Attempt): void {
    const { name, job } = attempt;
    this.abandoned.set(attempt, now());
    const message = `Task "${name}" was told to stop and has not. It cannot be killed where it runs, and is abandoned.`;
    job.log({ level: 'warn', fields: { execution: job.execution }, message });
  }

  /** Whether `attempt`, which has now stopped, had been abandoned. */
  recover(attempt: Attempt): boolean {
    return this.abandoned.size > 0 && this.abandoned.delete(attempt);
  }

  close(): void {
    clearInterval(this.#keepAlive);
  }
}
