import type { Span } from '@opentelemetry/api';
import type { Attempt } from '../../../workers/attempt/attempt.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import type { HostUplink, Job, News } from '../../../workers/attempt/job.js';
import type { Control, Observer } from '../../../workers/context/dispatch.js';
import { RUNTIME, type Notice, type Request } from '../../../workers/context/uplink.js';
import type { Definition } from '../../../workers/task/definition.js';
import type { Execution, Metadata, TaskEvent } from '../../../workers/task/execution.js';
import type { Key } from '../../../workers/task/keys.js';
import type { CallPolicy } from '../../../workers/task/policy.js';
import { packAs, unpack } from '../../../workers/values/values.js';
import { Execs } from '../programs/execs.js';
import { Inbox } from './inbox.js';
import { holdsActorsLane, type ActorLevels, type Nested } from './levels.js';
import type { Sender } from './origin.js';
import type { Position } from './position.js';
import { ServiceCalls, type HandlerListener, type ServiceFinder } from './service-calls.js';
import { CallStreams } from './streams.js';

/** What running code can reach of its supervisor. */
export interface Reach extends ActorLevels {
  readonly serial: boolean;
  /** What a subpath may use of the runtime. */
  readonly shared: unknown;
  readonly services: ServiceFinder;
  /** The value of an in-process child of the tree. */
  get(path: string): unknown;
  callActor(
    path: string,
    key: Key | undefined,
    method: string,
    args: unknown,
    sender: Sender,
  ): Promise<unknown>;
  /** Has the actor at `path` give back the calls that have not started, as the sender of one has given up. */
  recallFromActor(path: string): void;
}

/** What running code can reach of its own call. */
export interface UplinkedCall extends HandlerListener, Nested, Pick<Job, 'packed' | 'policy'> {
  readonly id: string;
  readonly parent: UplinkedCall | undefined;
  readonly uplink: CallUplink;
  /** The latest, until it is gone. */
  readonly attempt: Attempt | undefined;
  /** Whether it may wait for an actor's restart. */
  readonly mayWait: boolean;
  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control;
  /** Stops it, or an ancestor, if a timer that has had no turn would have. */
  checkTimers(): void;
}

/** Where the notices and requests of one call's attempts arrive, wherever those run. */
export class CallUplink implements HostUplink {
  #inbox: Inbox | undefined;
  #streams: CallStreams | undefined;
  /** Those of the latest attempt that made any. */
  #serviceCalls: ServiceCalls | undefined;
  #execs: Execs | undefined;
  /** The actors that the present attempt has called, and whether it has failed since. */
  #actorCalls: { readonly paths: Set<string>; failed: boolean } | undefined;

  constructor(
    private readonly position: Position,
    private readonly executor: Executor,
    private readonly reach: Reach,
    private readonly call: UplinkedCall,
  ) {}

  get [RUNTIME](): unknown {
    return this.reach.shared;
  }

  get serial(): boolean {
    return this.reach.serial;
  }

  get execution(): Execution {
    return this.position.execution;
  }

  get attempt(): number {
    return this.position.attempt;
  }

  get metadata(): Metadata {
    return this.position.metadata;
  }

  get openSpan(): Span | undefined {
    return this.position.trace?.span;
  }

  /** Whether a host service or a program is still at work for it. */
  get busy(): boolean {
    return (this.#serviceCalls?.busy ?? false) || (this.#execs?.busy ?? false);
  }

  /** The paths of the actors that its present attempt has called. */
  get calledActors(): Iterable<string> {
    return this.#actorCalls?.paths ?? [];
  }

  get inbox(): Inbox {
    return (this.#inbox ??= new Inbox(this.execution.name, this.executor));
  }

  get streams(): CallStreams {
    return (this.#streams ??= new CallStreams(this.call));
  }

  /** Whether its streams have gone too far for a retry. */
  get committed(): boolean {
    return this.#streams?.committed ?? false;
  }

  closeOutput(): void {
    this.#streams?.closeOutput();
  }

  wants(type: TaskEvent['type']): boolean {
    return this.position.wants(type);
  }

  announce(news: News): void {
    this.position.announce(news);
  }

  enter(work: () => void): void {
    this.position.enter(work);
  }

  notify(notice: Notice): void {
    const { position } = this;
    if (notice.type === 'log') return position.log(notice.value);
    if (notice.type === 'fields') return position.annotate(notice.value);
    if (notice.type === 'reading') return this.#commitBelow(notice.maker);
    if (notice.type === 'wait') return this.call.attempt?.waited(notice);
    if (notice.type !== 'event') return;
    // In serial mode, what would have come from a worker is cloned as if it had.
    const crossing = this.serial && this.executor.crossing;
    const data = crossing
      ? unpack(packAs(this.execution.name, 'event', notice.value, crossing))
      : notice.value;
    position.announce({ type: 'task.event', name: notice.name, data });
  }

  request(request: Request): Promise<unknown> {
    const { position, reach } = this;
    switch (request.type) {
      case 'receive':
        return this.inbox.take();
      case 'actor':
        // A body on this thread has a context of its own, which tells streamed input who is handing it on.
        if (this.executor.isolation === 'inline') return this.#callActor(request);
        return position.asCaller(() => this.#callActor(request));
      case 'exec':
        return (this.#execs ??= new Execs((program) => this.call.stopped(program))).request(request);
      case 'host':
        this.#serviceCalls ??= new ServiceCalls(position, reach.services, reach.shared, this.call);
        return this.#serviceCalls.call(request);
    }
  }

  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control {
    return this.call.submit(task, input, options, observer);
  }

  get(path: string): unknown {
    return this.reach.get(path);
  }

  abortPending(): boolean {
    this.call.checkTimers();
    return false;
  }

  /** The present attempt has ended, with `error` unless it returned. */
  attemptEnded(error: Error | undefined): void {
    this.#inbox?.dropReaders();
    this.#streams?.closeInputs(() => this.#reasonOf(error));
    this.#serviceCalls?.end(this.#reasonOf(error));
    void this.#execs?.end(this.#reasonOf(error));
    const actorCalls = this.#actorCalls;
    if (!actorCalls || !error) return;
    actorCalls.failed = true;
    for (const path of actorCalls.paths) this.reach.recallFromActor(path);
  }

  /** Another attempt begins. Nothing of the last is running. */
  reset(): void {
    this.#serviceCalls = this.#execs = this.#actorCalls = undefined;
  }

  hasten(): void {
    this.#serviceCalls?.hasten();
  }

  #reasonOf(error: Error | undefined): Error {
    return error ?? new Error(`Task "${this.execution.name}" has returned.`);
  }

  /** An input that is passed by reference may have come down through several calls, none of which can have it again. */
  #commitBelow(maker: string | undefined): void {
    let call: UplinkedCall | undefined = this.call;
    for (; call && call.id !== maker; call = call.parent) call.uplink.streams.commit();
  }

  #callActor({ path, key, method, span, value }: Request & { type: 'actor' }): Promise<unknown> {
    const { position } = this;
    const calls = (this.#actorCalls ??= { paths: new Set(), failed: false });
    calls.paths.add(path);
    const sender: Sender = {
      mayWait: this.call.mayWait,
      holdsActorsLane: holdsActorsLane(this.call, this.reach),
      metadata: position.metadata,
      span: span ?? position.span,
      inWorker: this.executor.isolation !== 'inline',
      gaveUp: () => calls.failed,
    };
    return this.reach.callActor(path, key, method, value, sender).catch((error: Error) => {
      position.restoreClasses(error);
      throw error;
    });
  }
}
