import { AsyncResource } from 'node:async_hooks';
import type { Emitter } from '../../../supervisor/base/emitter.js';
import type { Brief, Job, News } from '../../../workers/attempt/job.js';
import { contexts } from '../../../workers/context/context.js';
import type { Observer } from '../../../workers/context/dispatch.js';
import type { LogRecord } from '../../../workers/context/log.js';
import type { Definition } from '../../../workers/task/definition.js';
import { childId, NO_METADATA, success, topLevelExecution } from '../../../workers/task/execution.js';
import type {
  Execution,
  Metadata,
  Outcome,
  Place,
  RunBrief,
  Seat,
  Status,
  TaskEvent,
} from '../../../workers/task/execution.js';
import { underSpan, type SpanRef } from '../../../workers/util/spans.js';
import { NO_CLASSES, restoreClasses, type ErrorClass } from '../../../workers/values/error-classes.js';
import type { SupervisorEvent } from '../observe/events.js';
import type { Logs } from '../observe/logs.js';
import { emitForMethod } from '../observe/method-events.js';
import { Trace } from '../observe/tracing.js';
import { isFromWorker, metadataOf, parentOf, remoteSpanOf, type Origin } from './origin.js';
import type { CallRecord } from './record.js';

/** What is above every task tree. */
export interface Audience {
  /** A top-level execution's id is this followed by the call's number. */
  readonly idPrefix: string;
  readonly errors: readonly ErrorClass[];
  readonly events: Pick<Emitter<SupervisorEvent>, 'wants' | 'emit'>;
  readonly logs: Pick<Logs, 'write'>;
}

const capture = (): AsyncResource => new AsyncResource('overtree.call');

/** Without the task that is running here: a task that submits its own successor would chain them all up for ever. */
function captureCaller(): AsyncResource {
  return contexts.getStore() ? contexts.run(undefined as never, capture) : capture();
}

/** A call's place in its task tree: who it is, and how its news reaches its ancestors and the supervisor. */
export class Position implements Brief {
  readonly metadata: Metadata;
  attempt = 1;
  /** Set if there is a tracer provider. */
  trace: Trace | undefined = undefined;
  /** Set in a run. */
  readonly record: CallRecord | undefined;
  private readonly parent: Position | undefined;
  /** Whether a handle on it or on an ancestor wants its events. */
  readonly #watched: boolean;
  /** The caller's AsyncLocalStorage stores. */
  readonly #caller = captureCaller();
  /** How many children the present attempt has made, if it is on this thread. */
  #births = 0;
  /** To be copied onto whichever error ends the call. */
  #annotations: object | undefined;
  #id: string | undefined;
  #execution: Execution | undefined;

  /** @param reported False for plumbing, which has no events. */
  constructor(
    private readonly audience: Audience,
    readonly number: number,
    private readonly task: Definition,
    { metadata, path }: { readonly metadata?: Metadata; readonly path?: string },
    private readonly observer: Observer,
    private readonly origin: Origin<{ readonly brief: Position }>,
    private readonly reported: boolean,
  ) {
    const parent = (this.parent = parentOf(origin)?.brief);
    const inherited = parent?.metadata ?? metadataOf(origin) ?? NO_METADATA;
    this.metadata = metadata ? Object.freeze({ ...inherited, ...metadata }) : inherited;
    this.#watched = observer.event !== undefined || (parent !== undefined && parent.#watched);
    this.record =
      origin.kind === 'run' ? origin.record : path === undefined ? undefined : parent!.record!.child(path);
    if (this.record) this.attempt = this.record.attempt;
    if (parent) {
      const index = origin.kind === 'worker-child' ? origin.child.index : ++parent.#births;
      this.#id = childId(parent.id, parent.attempt, index);
    } else if (origin.kind === 'adopted' || origin.kind === 'shared') {
      this.attempt = origin.brief.attempt;
      this.#execution = origin.brief.execution;
      this.#id = this.#execution.id;
    }
  }

  get id(): string {
    return (this.#id ??= this.audience.idPrefix + this.number);
  }

  get execution(): Execution {
    if (this.#execution) return this.#execution;
    const { id } = this;
    const { name } = this.task.address;
    const above = this.parent?.execution;
    return (this.#execution = above
      ? { id, name, parentId: above.id, chain: [...above.chain, name], depth: above.depth + 1 }
      : topLevelExecution(id, name));
  }

  get idempotencyKey(): string | undefined {
    const { record, origin } = this;
    return record ? record.idempotencyKey : 'brief' in origin ? origin.brief.idempotencyKey : undefined;
  }

  get runBrief(): RunBrief | undefined {
    return this.record?.brief;
  }

  get span(): SpanRef | null {
    return this.trace?.ref ?? null;
  }

  /** Its own handle does not count as a listener here, as the worker that has the handle gets the result anyway. */
  get resultFor(): Job['resultFor'] {
    if (!isFromWorker(this.origin) || this.record) return 'host';
    const overheard =
      (this.parent !== undefined && this.parent.#watched) || this.audience.events.wants('task.end');
    return overheard ? 'both' : 'worker';
  }

  /** Call where it is submitted, as that is where its spans find their parent. */
  startTracing(isolation: Place, pool: string | undefined): void {
    const { origin } = this;
    const where = { isolation, pool, actor: origin.kind === 'method' ? origin.path : undefined };
    this.trace = new Trace(remoteSpanOf(origin), this.parent?.trace, where);
  }

  /** Opens the span of the attempt that is about to be queued. */
  beginSpan(): void {
    if (this.reported) this.trace?.begin(this.task, this.id, this.attempt);
  }

  nextAttempt(): void {
    this.attempt++;
    this.#births = 0;
  }

  /** Calls `work` in the caller's asynchronous context. */
  asCaller<Result>(work: () => Result): Result {
    return this.#caller.runInAsyncScope(work);
  }

  /** The same, under the attempt's span. */
  enter(work: () => void): void {
    const span = this.trace && (this.trace.span ?? this.trace.ref);
    this.asCaller(span ? () => underSpan(span, work) : work);
  }

  /** Gives `error` back any class that is listed by this task, by an ancestor or by the supervisor. */
  restoreClasses(error: Error): void {
    const classes = [...(this.task.policy.errors ?? NO_CLASSES)];
    for (let above = this.parent; above; above = above.parent)
      classes.push(...(above.task.policy.errors ?? NO_CLASSES));
    restoreClasses(error, [...classes, ...this.audience.errors]);
  }

  /** Whether an event of this type would be heard. */
  wants(type: TaskEvent['type']): boolean {
    return this.#watched || this.audience.events.wants(type);
  }

  /** Gives an event to its own handle, to those of its ancestors, and to the supervisor's listeners. */
  announce(news: News): void {
    const { origin } = this;
    if (this.reported) {
      const event = this.eventOf(news);
      const { events } = this.audience;
      this.tellHandles(event);
      this.asCaller(() => (origin.kind === 'method' ? emitForMethod(events, event) : events.emit(event)));
    } else if ('announce' in origin) origin.announce!(news);
    // Plumbing speaks for the task that it serves.
    else if (news.type === 'task.event') this.parent?.announce(news);
  }

  eventOf(news: News): TaskEvent {
    const { execution, metadata } = this;
    return Object.assign({ type: news.type, at: Date.now(), execution, metadata }, news);
  }

  tellHandles(event: TaskEvent): void {
    this.observer.event?.(event);
    for (let above = this.parent; above && above.#watched; above = above.parent)
      above.observer.event?.(event);
  }

  log(record: LogRecord): void {
    this.observer.logged?.(record);
    for (let above = this.parent; above; above = above.parent) above.observer.logged?.(record);
    this.asCaller(() => this.audience.logs.write(record));
  }

  annotate(fields: object): void {
    if (this.origin.kind === 'shared') return this.origin.annotate(fields);
    if (!this.reported) return this.parent?.annotate(fields);
    this.#annotations = { ...this.#annotations, ...fields };
    this.observer.annotated?.(fields);
  }

  /** `value` is the error, unless the status is `'ok'`. That gets what the call has been annotated with. */
  outcome(
    status: Status,
    value: unknown,
    attempts: number,
    durationMs: number,
    isolation: Place,
    seat: Partial<Seat> | undefined,
  ): Outcome {
    const { id } = this;
    if (status === 'ok') return success(id, value, attempts, durationMs, isolation, seat);
    const error = value as Error;
    for (const [key, field] of Object.entries(this.#annotations ?? {})) Reflect.set(error, key, field);
    return { id, status, error, attempts, durationMs, isolation, ...seat };
  }
}
