import type { Attempt, WorkerChild } from '../../../attempt/attempt.js';
import type { Control } from '../../../context/dispatch.js';
import type { Outcome, TaskEvent } from '../../../task/execution.js';
import { NO_OPTIONS, type CallPolicy } from '../../../task/policy.js';
import type { SpanRef } from '../../../util/spans.js';
import { NOTHING, pack, Sealed, type Packed } from '../../../values/values.js';
import type { ChildRequest } from '../../../wire/reports.js';
import type { FindStream } from '../../../wire/stream-link.js';
import type { ToWorker } from '../../../wire/to-worker.js';

/** The worker in which a child's parent runs. */
export interface ParentWorker {
  readonly toWorker: ToWorker;
  /** Packs `value` for `send`. It throws if the value cannot cross, or the worker has stopped reading. */
  deliver(task: string, what: string, value: unknown, send: (packed: Packed) => void): void;
  runLocally(attempt: Attempt, request: number): void;
  /** False if the event was dropped, because the worker has too many to read. */
  forwardEvent(request: number, event: TaskEvent): boolean;
  childSettled(request: number): void;
}

/** A child that a task in a worker has asked for. It follows the call, and tells that worker of it. */
export class RequestedChild implements WorkerChild {
  readonly index: number;
  readonly stays: boolean;
  readonly unpackable: Error | undefined;
  /** Set only if the parent has a handle on it. */
  readonly event: ((event: TaskEvent) => void) | undefined;
  #control: Control | undefined;
  /** Whether its result has stayed in the worker. */
  #keptThere = false;
  #dropped = 0;
  #verdict: ((retry: boolean) => void) | undefined;

  constructor(
    private readonly worker: ParentWorker,
    private readonly request: number,
    private readonly asked: ChildRequest,
    readonly span: SpanRef | null,
  ) {
    this.index = asked.index;
    this.stays = asked.stays;
    this.unpackable = asked.extras?.unpackable;
    this.event = asked.wantsEvents ? (event) => this.#forward(event) : undefined;
  }

  get output(): ReturnType<FindStream> {
    return { task: this.asked.task.address.name, source: this.#control!.output };
  }

  /** Makes the call. It may settle at once. */
  open(parent: Attempt, input: Packed): void {
    this.#control = parent.spawn(this, this.asked.task, new Sealed(input), this.#options());
  }

  cancel(reason: unknown): void {
    this.#control!.cancel(reason);
  }

  send(message: Packed, signal: string | undefined): void {
    this.#control!.send(new Sealed(message), signal);
  }

  /** What its `retry.on` function has said. */
  decide(retry: boolean): void {
    this.#verdict?.(retry);
  }

  runLocally(attempt: Attempt): void {
    // In a run its parent gets a copy of what was stored.
    this.#keptThere = attempt.job.brief.runBrief === undefined;
    this.worker.runLocally(attempt, this.request);
  }

  started(): void {
    if (this.asked.wantsStart) this.worker.toWorker.childStarted(this.request, this.#control!.width);
  }

  settled(outcome: Outcome): void {
    const { request, worker } = this;
    const { toWorker } = worker;
    worker.childSettled(request);
    if (!toWorker.open) return;
    this.#reportDropped();
    const ok = outcome.status === 'ok';
    const send = (packed: Packed): void =>
      ok ? toWorker.childReturned(request, outcome, packed) : toWorker.childFailed(request, packed);
    if (ok && this.#keptThere) return send(NOTHING);
    try {
      worker.deliver(this.asked.task.address.name, 'result', ok ? outcome.value : outcome, send);
    } catch (error) {
      toWorker.childFailed(request, pack({ ...outcome, status: 'error', value: undefined, error }));
    }
  }

  /** A `retry.on` function stays in the worker, so the host asks it there. */
  #options(): CallPolicy {
    const { options = NO_OPTIONS, asksRetry } = this.asked.extras ?? {};
    if (!asksRetry) return options;
    const on = (error: Error): Promise<boolean> =>
      new Promise((resolve) => {
        this.#verdict = resolve;
        this.worker.toWorker.mayRetry(this.request, error);
      });
    return { ...options, retry: { ...options.retry!, on } };
  }

  #forward(event: TaskEvent): void {
    // Its own value follows with the outcome, unless it never left that worker.
    if (event.type === 'task.end' && event.execution.id === this.#control?.id)
      event = { ...event, outcome: { ...event.outcome, value: undefined } };
    if (this.worker.forwardEvent(this.request, event)) this.#reportDropped();
    else this.#dropped++;
  }

  #reportDropped(): void {
    if (this.#dropped > 0) this.worker.toWorker.childEventsDropped(this.request, this.#dropped);
    this.#dropped = 0;
  }
}
