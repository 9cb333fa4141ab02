import { MessageChannel } from 'node:worker_threads';
import { now } from '../../../supervisor/base/clock.js';
import { deferred, type Deferred } from '../../../supervisor/base/deferred.js';
import type { Execution } from '../../../workers/task/execution.js';
import { cancelAll, type Cancellable } from '../../../workers/util/cancel-all.js';
import { LinkedList, type Linked } from '../../../workers/util/linked-list.js';
import type { Origin } from './origin.js';
import type { Position } from './position.js';

export interface LiveCall<Call> extends Linked<Call>, Cancellable {
  hasten(): void;
  whenReleased(callback: () => void): void;
}

/** The top-level calls that are not over, and the code that could not be stopped. Work keeps the process alive. */
export class LiveCalls<Call extends LiveCall<Call>> {
  /** In each list, those that have started are at the front. */
  readonly calls = new LinkedList<Call>();
  /** The children in the tree that are tasks or actors. */
  readonly residents = new LinkedList<Call>();
  /** The calls of actors. They are admitted to the last, so a drain cannot wait for there to be none. */
  readonly methods = new LinkedList<Call>();
  /** The work of deduplicated calls. It ends with its callers, so a drain waits for it only if it waits for one of them. */
  readonly shared = new LinkedList<Call>();
  /** Attempts, and handlers of host services. */
  readonly abandoned = new Map<object, { readonly execution: Execution; readonly since: number }>();
  /** Workers and their pipes hold nothing open: this port does, for all of them. */
  readonly #keepAlive = new MessageChannel().port1;
  readonly #holds = new Set<string>();
  #drained: Deferred<void> | undefined;

  constructor() {
    this.#keepAlive.unref();
  }

  /** The list that a top-level call is about to join. */
  listFor({ kind }: Origin<unknown>): LinkedList<Call> {
    if (kind === 'resident') return this.residents;
    if (kind === 'method') return this.methods;
    if (kind === 'shared') return this.shared;
    if (!this.calls.first) this.#keepAlive.ref();
    return this.calls;
  }

  /** A call has left `list`. */
  left(list: LinkedList<Call>): void {
    if (list !== this.calls || list.first) return;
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

  /** Resolves when the calls of actors that have been made so far are over. */
  async methodsAnswered(): Promise<void> {
    await Promise.all(
      [...this.methods].map((call) => new Promise<void>((resolve) => call.whenReleased(resolve))),
    );
  }

  /** `kill` gives them no grace. The calls of actors end with their actors, and shared work with its callers. */
  async cancelAll(reason: Error, kill: boolean): Promise<void> {
    await cancelAll([...this.residents, ...this.calls].reverse(), reason, (call) => {
      call.cancel(reason);
      if (kill) call.hasten();
    });
  }

  /** `work`, of the call `name`, has outlived its grace and cannot be killed. */
  abandon(work: object, name: string, position: Position): void {
    const { execution } = position;
    const message = `Task "${name}" was told to stop and has not. It cannot be killed where it runs, and is abandoned.`;
    this.abandoned.set(work, { execution, since: now() });
    position.log({ level: 'warn', fields: { execution }, message });
  }

  /** Whether `work`, which has now stopped, had been abandoned. */
  recover(work: object): boolean {
    return this.abandoned.size > 0 && this.abandoned.delete(work);
  }

  close(): void {
    this.#keepAlive.close();
  }
}
