import { AsyncResource } from 'node:async_hooks';
import type { Span } from '@opentelemetry/api';
import {
  childId,
  NO_METADATA,
  topLevelExecution,
  type Execution,
  type Metadata,
  type TaskEvent,
} from '../../../workers/task/execution.js';
import type { Executor } from '../../../workers/attempt/attempt.js';
import { contexts } from '../../../workers/context/context.js';
import type { Control, Observer } from '../../../workers/context/dispatch.js';
import type { CallPolicy } from '../../../workers/task/policy.js';
import type { ChildRequest } from '../../../workers/wire/protocol.js';
import type { LogRecord } from '../../../workers/context/log.js';
import { underSpan, type SpanRef } from '../../../workers/util/spans.js';
import type { Definition } from '../../../workers/task/definition.js';
import { NO_CLASSES, restoreClasses } from '../../../workers/values/error-classes.js';
import { packAs, unpack } from '../../../workers/values/values.js';
import type { Call } from './call.js';
import { RUNTIME } from '../keys.js';
import type { LinkedList } from '../../../workers/util/linked-list.js';
import type { Origin } from './origin.js';
import type { Runtime } from '../runtime.js';
import type { Trace } from '../observe/tracing.js';

type Particulars<Event> = Event extends unknown ? Omit<Event, 'at' | 'execution' | 'metadata'> : never;

/** Without the task that is running here: a task that submits its own successor would chain them all up for ever. */
function captureCaller(): AsyncResource {
  const capture = (): AsyncResource => new AsyncResource('overtree.call');
  return contexts.getStore() ? contexts.run(undefined as never, capture) : capture();
}

/** A call's place in its task tree: who it is, and how its context reaches its ancestors and the supervisor. */
export class TaskNode {
  readonly number: number;
  readonly parent: Call | undefined;
  readonly depth: number;
  readonly metadata: Metadata;
  /** Starts at 1. */
  attempt: number;
  /** Those that have not settled, or whose code is still running. */
  children: LinkedList<Call> | undefined;
  /** How many children the present attempt has made, if it is on this thread. */
  protected births = 0;
  /** Whether a handle on it or on an ancestor wants its events. */
  protected readonly watched: boolean;
  /** The caller's AsyncLocalStorage stores. */
  protected readonly caller = captureCaller();
  /** To be copied onto whichever error ends the call. */
  protected annotations: object | undefined;
  protected trace: Trace | undefined;
  #id: string | undefined;
  #execution: Execution | undefined;

  constructor(
    protected readonly runtime: Runtime,
    readonly task: Definition,
    metadata: Metadata | undefined,
    protected readonly observer: Observer,
    origin: Origin | undefined,
  ) {
    const parent = (this.parent = origin?.parent);
    const adopted = origin?.adopted;
    const inherited = parent?.metadata ?? NO_METADATA;
    this.number = ++runtime.submitted;
    this.attempt = adopted?.attempt ?? 1;
    this.depth = adopted?.execution.depth ?? (parent ? parent.depth + 1 : 0);
    this.metadata = metadata ? Object.freeze({ ...inherited, ...metadata }) : inherited;
    this.watched = observer.event !== undefined || (parent?.watched ?? false);
    this.#execution = adopted?.execution;
    this.#id =
      adopted?.execution.id ?? origin?.id ?? (parent && childId(parent.id, parent.attempt, ++parent.births));
  }

  get [RUNTIME](): Runtime {
    return this.runtime;
  }

  get name(): string {
    return this.task.address.name;
  }

  get id(): string {
    return (this.#id ??= this.runtime.idPrefix + this.number);
  }

  get execution(): Execution {
    const { id, name, parent, depth } = this;
    return (this.#execution ??= parent
      ? { id, name, parentId: parent.id, chain: [...parent.execution.chain, name], depth }
      : topLevelExecution(id, name));
  }

  get span(): SpanRef | null {
    return this.trace?.ref ?? null;
  }

  get openSpan(): Span | undefined {
    return this.trace?.span;
  }

  enter(work: () => void): void {
    const span = this.trace && (this.trace.span ?? this.trace.ref);
    this.caller.runInAsyncScope(span ? () => underSpan(span, work) : work);
  }

  /** Gives `error` back any class that is listed by this task, by an ancestor or by the supervisor. */
  protected restoreClasses(error: Error): void {
    const classes = [...(this.task.policy.errors ?? NO_CLASSES)];
    for (let node = this.parent; node; node = node.parent)
      classes.push(...(node.task.policy.errors ?? NO_CLASSES));
    restoreClasses(error, [...classes, ...this.runtime.errors]);
  }

  /** Whether an event of this type would be heard. */
  wants(type: TaskEvent['type']): boolean {
    return this.watched || this.runtime.events.wants(type);
  }

  /** Gives an event to its own handle, to those of its ancestors, and to the supervisor's listeners. */
  announce(particulars: Particulars<TaskEvent>): void {
    if (this.task.traits.hidden) return;
    const { type } = particulars;
    const event = Object.assign(
      { type, at: Date.now(), execution: this.execution, metadata: this.metadata },
      particulars,
    );
    this.observer.event?.(event);
    for (let node = this.parent; node?.watched; node = node.parent) node.observer.event?.(event);
    this.caller.runInAsyncScope(() => this.runtime.events.emit(event));
  }

  emit(this: Call, name: string, data: unknown): void {
    // In serial mode, what would have come from a worker is cloned as if it had.
    const { crossing } = this.route.executor;
    if (crossing && this.runtime.serial) data = unpack(packAs(this.name, 'event', data, crossing));
    // Plumbing speaks for the task that it serves.
    if (this.task.traits.hidden) this.parent?.emit(name, data);
    else this.announce({ type: 'task.event', name, data });
  }

  log(record: LogRecord): void {
    this.observer.logged?.(record);
    for (let node = this.parent; node; node = node.parent) node.observer.logged?.(record);
    this.caller.runInAsyncScope(() => this.runtime.logs.write(record));
  }

  reply(message: unknown): void {
    this.observer.replied?.(message);
  }

  get serial(): boolean {
    return this.runtime.serial;
  }

  submit(this: Call, task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control {
    return this.runtime.open(task, input, options, observer, { parent: this });
  }

  submitFromWorker(
    this: Call,
    request: ChildRequest,
    input: unknown,
    observer: Observer,
    local: Executor,
  ): Control {
    const { id, address, traits, taskPolicy, callPolicy, span, unpackable } = request;
    const task = { address, traits, policy: taskPolicy, body: undefined };
    return this.caller.runInAsyncScope(() =>
      this.runtime.open(task, input, callPolicy, observer, { parent: this, id, local, span, unpackable }),
    );
  }

  annotate(fields: object): void {
    if (this.task.traits.hidden) return this.parent?.annotate(fields);
    this.annotations = { ...this.annotations, ...fields };
    this.observer.annotated?.(fields);
  }

  callActor(this: Call, path: string, method: string, args: unknown): Promise<unknown> {
    const { current, root } = this;
    const sender = { patient: root.origin?.patient?.() ?? true, gaveUp: () => current?.failed === true };
    return this.runtime.tree.actors.call(path, method, args, sender).catch((error: Error) => {
      this.restoreClasses(error);
      throw error;
    });
  }

  get(path: string): unknown {
    return this.runtime.tree.directory.get(path);
  }
}
