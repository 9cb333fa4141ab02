import { now } from '../../supervisor/base/clock.js';
import { textOf } from '../../supervisor/base/errors.js';
import { misuse } from '../../supervisor/base/options.js';
import { Ending, runTask, type Finisher } from '../attempt/runner.js';
import { Context } from '../context/context.js';
import type { Control, Observer } from '../context/dispatch.js';
import type { Notice, Request, Uplink } from '../context/uplink.js';
import { TaskOutput } from '../streams/task-output.js';
import type { Definition } from '../task/definition.js';
import type { Execution, Metadata, RunBrief } from '../task/execution.js';
import { checkPlacement, type CallPolicy } from '../task/policy.js';
import type { Prepared } from '../task/resources.js';
import { LinkedList } from '../util/linked-list.js';
import type { SpanRef } from '../util/spans.js';
import { captureStack, userFrames } from '../util/user-frames.js';
import { disownNamesakes, NO_CLASSES, restoreClasses } from '../values/error-classes.js';
import type { Receiver } from '../values/streams.js';
import { cannotCross, NOTHING, pack, unpack, type Packed } from '../values/values.js';
import type { ReceivedBrief } from '../wire/brief.js';
import { ChildCall, type Parent } from './child-call.js';
import type { Connection } from './connection.js';
import { MethodCalls, type MethodRunner } from './method-calls.js';
import { AttemptPrograms } from './hooks/programs.js';
import type { OpenRequests } from './requests.js';

/** What an attempt needs of its worker. */
export interface AttemptRunner extends MethodRunner {
  readonly connection: Connection;
  readonly requests: OpenRequests;
  /** Whether the host has flagged the ticket as aborted. */
  isAborted(ticket: number): boolean;
  /** Calls `work` under the span that the host has opened for `ticket`. */
  underSpan(span: SpanRef, ticket: number, work: () => void): void;
  /** The tickets to come are for `calls`. */
  serve(calls: MethodCalls): void;
  /** The worker is to start no more tasks. */
  retire(): void;
}

/** What sets an attempt apart that runs in its parent's worker. */
export interface Local {
  readonly call: ChildCall;
  /** Whether anyone on the host listens for its result. Its parent gets the value itself. */
  readonly sendsResult: boolean;
}

/** One attempt in a worker: the context's uplink, made of frames. */
export class GuestAttempt implements Uplink, Parent, Finisher, Receiver {
  readonly attempt: number;
  readonly context: Context;
  readonly output: TaskOutput | undefined;
  /** The classes that its task lists. */
  errors = NO_CLASSES;
  /** Those that have not settled. */
  #children: LinkedList<ChildCall> | undefined;
  #births = 0;
  #unsettled = 0;
  #programs: AttemptPrograms | undefined;
  /** Set once it has turned out to be an actor. */
  #methods: MethodCalls | undefined;
  #execution: Execution | undefined;
  #began = 0;

  constructor(
    private readonly runner: AttemptRunner,
    readonly ticket: number,
    readonly name: string,
    private readonly number: number,
    private readonly brief: ReceivedBrief,
    readonly mayBeRetried: boolean,
    yields: boolean,
    private readonly local?: Local,
  ) {
    this.attempt = brief.attempt;
    this.context = new Context(this);
    this.output = yields ? new TaskOutput(name) : undefined;
  }

  /** The ticket to blame for what its code does to the worker. An actor's calls share its fate, so there it is all. */
  get culprit(): number {
    return this.local?.call.parent.culprit ?? (this.#methods ? 0 : this.ticket);
  }

  /** Its own, and those of the attempts that its code also runs for: its ancestors here, or an actor's present call. */
  get tickets(): number[] {
    const { ticket } = this;
    return [ticket, ...(this.local?.call.parent.tickets ?? this.#methods?.tickets ?? [])];
  }

  get execution(): Execution {
    const { idPrefix } = this.runner.connection.settings;
    return (this.#execution ??= this.brief.executionOf(this.name, idPrefix + this.number));
  }

  get metadata(): Metadata {
    return this.brief.metadata;
  }

  get idempotencyKey(): string | undefined {
    return this.brief.idempotencyKey;
  }

  get runBrief(): RunBrief | undefined {
    return this.brief.runBrief;
  }

  get hasJournal(): boolean {
    return this.runner.connection.settings.hasJournal;
  }

  get serial(): boolean {
    return this.runner.connection.settings.serial;
  }

  /** Undefined once it has been told to stop: what starts then is often another's, from a queue that has moved on. */
  get programs(): AttemptPrograms | undefined {
    return this.context.live ? (this.#programs ??= new AttemptPrograms()) : undefined;
  }

  /** Starts it on an input from the host, and releases that. */
  open(task: Prepared, packed: Packed, at: number): void {
    let input: unknown;
    try {
      input = unpack(packed, this);
    } catch (thrown) {
      return this.finish(Ending.BadOutput, cannotCross(this.name, 'input', thrown));
    } finally {
      packed.release();
    }
    this.start(task, input, at);
  }

  receive(index: number): object {
    return this.runner.connection.receive(
      this.name,
      this.ticket,
      index,
      this.execution.parentId,
      this.context.waits,
    );
  }

  start(task: Prepared, input: unknown, at: number): void {
    this.errors = task.body.errors ?? NO_CLASSES;
    this.#began = at;
    const { span } = this.brief;
    if (span) this.runner.underSpan(span, this.ticket, () => runTask(task, input, this.context, this));
    else runTask(task, input, this.context, this);
  }

  finish(ending: Ending, value: unknown): void {
    const { runner, ticket } = this;
    const at = now();
    const runMs = this.#began > 0 ? at - this.#began : 0;
    const programs = this.#programs;
    const cutShort = programs && (this.context.aborted || this.abortPending());
    if (!programs || !(cutShort || (ending === Ending.Threw && this.mayBeRetried)))
      return this.#report(ending, value, runMs, at);
    // The host takes its result to mean that all of it has stopped.
    runner.connection.toHost.finishing(ticket, runMs);
    if (programs.inUse) runner.retire();
    void programs.end().then(() => this.#report(ending, value, runMs, now()));
  }

  /** The host has given up waiting for it, and cannot kill its worker. */
  abandon(): void {
    void this.#programs?.end();
  }

  abort(reason: Error): void {
    const { context } = this;
    // It takes a turn of the event loop to get here, so the task is waiting.
    if (context.live && textOf(reason, 'code') === 'ERR_TASK_TIMEOUT')
      this.runner.connection.toHost.stopping(this.ticket, undefined, context.checks);
    this.#methods?.close();
    context.abort(reason);
    // The host has cancelled those that it knows of. It ignores the ones that were still on their way.
    this.#orphanChildren(reason);
  }

  abortPending(): boolean {
    return this.runner.isAborted(this.ticket) || (this.local?.call.parent.abortPending() ?? false);
  }

  stoppingAtCheck(): void {
    const stack = userFrames(captureStack());
    if (!stack) return;
    for (const ticket of this.tickets) this.runner.connection.toHost.stopping(ticket, stack, false);
  }

  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control {
    checkPlacement(task, options);
    const { connection, requests } = this.runner;
    const child = new ChildCall(
      connection,
      this,
      requests.nextNumber(),
      ++this.#births,
      task,
      input,
      options,
      observer,
    );
    requests.addChild(child);
    (this.#children ??= new LinkedList()).append(child);
    child.submit(++this.#unsettled);
    return child;
  }

  childSettled(child: ChildCall): void {
    this.#unsettled--;
    this.#children!.remove(child);
    this.runner.requests.removeChild(child);
  }

  notify(notice: Notice): void {
    const { ticket, name } = this;
    const { connection } = this.runner;
    switch (notice.type) {
      case 'event':
        return connection.toHost.notify(
          ticket,
          notice,
          connection.pack(name, 'event', notice.value, connection.results),
        );
      case 'fields':
        return connection.toHost.notify(ticket, notice, pack(notice.value, connection.lenient));
      case 'wait':
      case 'reading':
        return connection.toHost.notify(ticket, notice, NOTHING);
      case 'log':
        return connection.log(ticket, notice.value);
      case 'reply':
        // An actor's first says that it has been created.
        return this.#methods ? this.#methods.reply(notice.value) : this.#serve();
    }
  }

  request(request: Request): Promise<unknown> {
    if (request.type === 'receive' && this.#methods) return this.#methods.receive();
    const { connection, requests } = this.runner;
    const number = requests.nextQuestion(this);
    const value = connection.pack(
      this.name,
      request.type === 'journal' ? 'step' : 'arguments',
      request.value,
      connection.values,
      request.type === 'actor',
    );
    connection.toHost.ask(this.ticket, number, request, value);
    const answer = requests.expect(number, this, value.streams);
    // The journal's answers must not be put off, or they would be out of order with children's outcomes.
    if (this.errors.length === 0 || request.type === 'journal') return answer;
    return answer.catch((error: unknown) => {
      restoreClasses(error, this.errors);
      throw error;
    });
  }

  get(path: string): never {
    throw misuse(
      `Task "${this.name}" runs in a worker, where get("${path}") cannot reach the supervisor's objects. ` +
        "Call it from a child task that has a module and isolation: 'inline'.",
    );
  }

  #report(ending: Ending, value: unknown, runMs: number, at: number): void {
    const { runner, ticket, name, local } = this;
    const { connection } = runner;
    const threw = ending === Ending.Threw;
    if (threw) disownNamesakes(value, this.errors);
    if (local && !this.runBrief) {
      local.call.keep(ending, value);
      const copy = ending !== Ending.Returned || local.sendsResult ? value : undefined;
      connection.finished(ticket, name, ending, copy, runMs, threw ? connection.values : connection.lenient);
    } else connection.finished(ticket, name, ending, value, runMs);
    runner.requests.forget(this);
    if (this.#children?.first) this.#orphanChildren(new Error('Its parent has ended.'));
    runner.finished(ticket, runMs, at);
  }

  #serve(): void {
    const { runner } = this;
    runner.serve((this.#methods = new MethodCalls(this.name, this.execution.id, runner.connection, runner)));
    runner.connection.toHost.serving(this.ticket);
  }

  #orphanChildren(reason: Error): void {
    for (let child; (child = this.#children?.first);) child.orphan(reason);
  }
}
