import type { Span } from '@opentelemetry/api';
import { isError } from '../../../supervisor/base/errors.js';
import { misuse } from '../../../supervisor/base/options.js';
import type { Attempt } from '../../../workers/attempt/attempt.js';
import type { Executor } from '../../../workers/attempt/executor.js';
import type { HostUplink, Job, News } from '../../../workers/attempt/job.js';
import type { Control, Observer } from '../../../workers/context/dispatch.js';
import type { JournalRequest, Kept } from '../../../workers/context/replay/protocol.js';
import type { SignalRequest } from '../../../workers/context/waiting.js';
import { RUNTIME, type Notice, type Request } from '../../../workers/context/uplink.js';
import type { Definition } from '../../../workers/task/definition.js';
import type { Execution, Metadata, RunBrief, TaskEvent } from '../../../workers/task/execution.js';
import type { Key } from '../../../workers/task/keys.js';
import type { CallPolicy } from '../../../workers/task/policy.js';
import { packAs, unpack, unseal } from '../../../workers/values/values.js';
import { Execs } from '../programs/execs.js';
import { Inbox } from './inbox.js';
import { holdsActorsLane, type ActorLevels, type Nested } from './levels.js';
import type { Origin, Sender } from './origin.js';
import type { SavedStates } from './record.js';
import type { Position } from './position.js';
import { ServiceCalls, type HandlerListener, type ServiceFinder } from './service-calls.js';
import { Signals } from './signals.js';
import { CallStreams } from './streams.js';

/** Why no handle can signal the task trees that begin in these ways. */
const UNREACHABLE: Partial<Record<Origin<unknown>['kind'], string>> = {
  adopted: 'it runs on a node of a Redis pool, which signals do not reach. Wait in its parent.',
  shared: 'its work is shared through "dedupe", so no one handle stands for it. Wait in its parent.',
  resident: 'it is, or descends from, a child in the tree, which has no handle. Use an actor.',
};

/** What running code can reach of its supervisor. */
export interface Reach extends ActorLevels {
  readonly serial: boolean;
  /** What a subpath may use of the runtime. */
  readonly shared: unknown;
  readonly services: ServiceFinder;
  /** Set if there is a journal. */
  readonly savedStates: SavedStates | undefined;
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
  readonly origin: { readonly kind: Origin<unknown>['kind'] };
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
  /** Those of its whole task tree, once it has used them. */
  #signals: Signals | undefined;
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

  get idempotencyKey(): string | undefined {
    return this.position.idempotencyKey;
  }

  get runBrief(): RunBrief | undefined {
    return this.position.runBrief;
  }

  get hasJournal(): boolean {
    return this.reach.savedStates !== undefined;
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

  /** A message from its handle, which is a signal if it has a name. */
  put(message: unknown, signal: string | undefined): void {
    if (signal === undefined) return this.inbox.put(message);
    this.executor.checkSend?.(this.execution.name);
    this.#treeSignals.put(signal, message);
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
      case 'signal':
        return this.#awaitSignal(request);
      case 'journal':
        return this.#askJournal(request);
      case 'saved':
        if (request.version === undefined) return reach.savedStates!.load(this.call.actor!, request.key);
        return reach.savedStates!.save(this.call.actor!, request.key, request.version, unseal(request.value));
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
    this.#signals?.forget(this);
    this.position.record?.attemptEnded();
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

  get #treeSignals(): Signals {
    const { parent } = this.call;
    return (this.#signals ??= parent ? parent.uplink.#treeSignals : new Signals(this.execution.name));
  }

  #awaitSignal({ id, name }: SignalRequest): Promise<unknown> {
    if (name === undefined) return Promise.resolve(this.#treeSignals.withdraw(this, id));
    let top = this.call;
    while (top.parent) top = top.parent;
    const unreachable = UNREACHABLE[top.origin.kind];
    if (!unreachable) return this.#treeSignals.take(this, id, name);
    return Promise.reject(misuse(`Task "${this.execution.name}" cannot wait for a signal: ${unreachable}`));
  }

  async #askJournal(request: JournalRequest): Promise<unknown> {
    const answer = await this.position.record!.request(request);
    const { value } = Object(answer) as Partial<Kept>;
    if (isError(value)) this.position.restoreClasses(value);
    return answer;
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
