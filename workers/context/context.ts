import { AsyncLocalStorage } from 'node:async_hooks';
import { ignore } from '../../supervisor/base/deferred.js';
import { SupervisorError } from '../../supervisor/base/errors.js';
import type { LongDuration } from '../../supervisor/base/duration.js';
import { callback, text } from '../../supervisor/base/options.js';
import { methodProxy, type Caller } from './caller.js';
import { collect } from './collect.js';
import type { Execution, Metadata } from '../task/execution.js';
import type { Control, Dispatcher, Observer } from './dispatch.js';
import { execFor, type Exec } from './exec.js';
import { runOwned, spawn } from './handle.js';
import { taskLoggerOf, type TaskLogger } from './log.js';
import { map } from './map.js';
import type { Replay } from './replay/replay.js';
import { stream } from './stream.js';
import { signalOrder, sleepOrder, waitPlainly } from './waiting.js';
import type { SleepOptions, StepContext, WaitOptions, WaitOrder } from './waiting.js';
import { Waits } from '../streams/waits.js';
import type { CallPolicy } from '../task/policy.js';
import { activeSpan } from '../util/spans.js';
import { SharedUplink, type Request, type Uplink } from './uplink.js';
import { singleton } from '../util/singleton.js';
import type { Definition } from '../task/definition.js';

/** What a task's body can see and do. Its members may be destructured. */
export interface TaskContext<Resource = unknown> extends Caller {
  /** Aborted on a timeout or a cancel, with the error as its reason. */
  readonly signal: AbortSignal;
  /** Throws if the task should stop. In a worker it sees a cancel inside a loop that never yields. */
  readonly throwIfCancelled: () => void;
  readonly execution: Execution;
  /** Starts at 1. */
  readonly attempt: number;
  readonly metadata: Metadata;
  /** What `setup` returned. */
  readonly resource: Resource;
  /** Writes to the host's logger, with the execution attached. */
  readonly log: TaskLogger;
  /** Emits a `task.event`. Events reach listeners in order, before the result. */
  readonly emit: (name: string, data?: unknown) => void;
  /** The next message from `handle.send()`. Rejects if the task is told to stop. */
  readonly receive: <Message = unknown>() => Promise<Message>;
  /** Runs a program, with no shell. It and all that it starts die when it exits, or when the attempt ends. */
  readonly exec: Exec;
  /** In a run it is the same each time that this call is made, on any host. Elsewhere it is `execution.id`. */
  readonly idempotencyKey: string;
  /** Calls `work`. In a run its outcome is recorded, and is given without calling it when the body runs again. */
  readonly step: <Value>(
    name: string,
    work: (step: StepContext) => Value | PromiseLike<Value>,
  ) => Promise<Value>;
  /** Rejects if the task is told to stop. In a run it outlasts restarts, and holds no worker. */
  readonly sleep: (duration: LongDuration, options?: SleepOptions) => Promise<void>;
  /** The value of the next signal of this name, from `sup.runs.signal()`, or outside a run from `handle.signal()`. */
  readonly waitFor: <Value = unknown>(name: string, options?: WaitOptions) => Promise<Value>;
}

export const contexts = singleton('contexts', () => new AsyncLocalStorage<Context>());

/** The context of the task that is running here; `undefined` outside one, and once its attempt has ended. */
export function currentContext(): TaskContext | undefined {
  const context = contexts.getStore();
  return context?.ended ? undefined : context;
}

/** One per attempt. Most tasks touch none of it, so every member is made when it is first asked for. */
export class Context implements TaskContext, Dispatcher {
  readonly attempt: number;
  /** Whether the task has `throwIfCancelled` in hand. */
  checks = false;
  /** Set in a run, before the body begins. @internal */
  replay: Replay | undefined = undefined;
  readonly #uplink: Uplink;
  #ended = false;
  #threw = false;
  #steps = 0;
  #reason: Error | undefined;
  #controller: AbortController | undefined;
  #life: AbortController | undefined;
  #resource: unknown;
  /** How to reject each request that is waiting for its answer. */
  #waiting: Set<(reason: Error) => void> | undefined;
  #waits: Waits | undefined;

  constructor(uplink: Uplink) {
    this.#uplink = uplink;
    this.attempt = uplink.attempt;
  }

  /** For overtree's own code in a task's module. */
  get uplink(): SharedUplink {
    return new SharedUplink(this.#uplink);
  }

  /** The attempt that it belongs to. */
  get owner(): Uplink {
    return this.#uplink;
  }

  get resource(): unknown {
    return this.#resource;
  }

  get ended(): boolean {
    return this.#ended;
  }

  /** Whether it has been told to stop. */
  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  /** Whether the attempt still speaks for its call. */
  get live(): boolean {
    return !this.#ended && !this.#reason;
  }

  /** Its waits for its streams. */
  get waits(): Waits {
    this.#waits ??= new Waits((notice) => this.live && this.#uplink.notify(notice));
    if (!this.live) this.#waits.end(this.#reason);
    return this.#waits;
  }

  begin(resource: unknown): void {
    this.#resource = resource;
  }

  end(): void {
    this.#waits?.end();
    this.#ended = true;
    this.replay?.close({ how: 'returned', reason: this.#refusal('has ended') });
    this.#life?.abort(this.#refusal('has ended'));
  }

  abort(reason: Error): void {
    if (this.#reason) return;
    this.#reason = reason;
    this.replay?.close({ how: 'stopped', reason });
    this.#life?.abort(reason);
    // Within the context, so that a listener that throws is blamed on this task.
    if (this.#controller) contexts.run(this, () => this.#controller!.abort(reason));
    for (const reject of this.#waiting ?? []) reject(reason);
    if (this.#waits) contexts.run(this, () => this.#waits!.end(reason));
  }

  /** Waits for the host's answer, unless the attempt is over or is told to stop first. */
  ask(request: Request): Promise<unknown> {
    const answer = new Promise((resolve, reject) => {
      if (!this.live) throw this.#reason ?? this.#refusal('has ended');
      const waiting = (this.#waiting ??= new Set());
      const fail = (error: Error): void => {
        waiting.delete(fail);
        // An attempt that is over may well have stopped waiting.
        if (!this.live) answer.catch(ignore);
        reject(error);
      };
      this.#uplink.request(request).then((value) => (waiting.delete(fail), resolve(value)), fail);
      waiting.add(fail);
    });
    this.replay?.busyWith(answer);
    return answer;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      if (this.#reason) this.#controller.abort(this.#reason);
    }
    return this.#controller.signal;
  }

  get throwIfCancelled(): () => void {
    this.checks = true;
    return () => {
      if (!this.#reason && this.#uplink.abortPending()) this.abort(this.#refusal('was told to stop'));
      if (!this.#reason) return;
      if (!this.#threw && !this.#ended) this.#uplink.stoppingAtCheck?.();
      this.#threw = true;
      throw this.#reason;
    };
  }

  get execution(): Execution {
    return this.#uplink.execution;
  }

  get metadata(): Metadata {
    return this.#uplink.metadata;
  }

  get log(): TaskLogger {
    return taskLoggerOf(this, (record) => this.#uplink.notify({ type: 'log', value: record }));
  }

  get emit(): TaskContext['emit'] {
    return (name, data) => {
      text(name, 'name');
      if (this.live) this.#uplink.notify({ type: 'event', name, value: data });
    };
  }

  get receive(): TaskContext['receive'] {
    return () => this.ask({ type: 'receive' }) as Promise<never>;
  }

  get exec(): Exec {
    const exec = execFor(this);
    return this.replay?.exec(exec) ?? exec;
  }

  get idempotencyKey(): string {
    return this.#uplink.idempotencyKey ?? this.execution.id;
  }

  get step(): TaskContext['step'] {
    return (name, work) => {
      text(name, 'name');
      callback()(work, 'work');
      if (this.replay) return this.replay.step('step', name, undefined, work);
      return new Promise((resolve) =>
        resolve(work({ idempotencyKey: `${this.idempotencyKey}:${++this.#steps}` })),
      );
    };
  }

  get sleep(): TaskContext['sleep'] {
    return (duration, options) => this.#wait(() => sleepOrder(duration, options));
  }

  get waitFor(): TaskContext['waitFor'] {
    return (name, options) => this.#wait(() => signalOrder(name, options));
  }

  get serial(): boolean {
    return this.#uplink.serial;
  }

  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control {
    if (this.replay && this.live) return this.replay.submit(task, input, options, observer);
    // Once this attempt is over, a new child is born cancelled.
    const signal = this.live ? undefined : AbortSignal.abort(this.#reason ?? this.#refusal('has ended'));
    return this.#uplink.submit(task, input, signal ? { ...options, signal } : options, observer);
  }

  get run(): Caller['run'] {
    return (task, ...[input, options]) => runOwned(this, task, input, options) as Promise<never>;
  }

  get spawn(): Caller['spawn'] {
    return (task, ...[input, options]) => spawn(this, task, input, options) as never;
  }

  get stream(): Caller['stream'] {
    return (task, ...[input, options]) => stream(this, task, input, options) as never;
  }

  get map(): Caller['map'] {
    return (task, items, options) => map(this, task, items, options, this.#lifetime) as never;
  }

  get collect(): Caller['collect'] {
    const { replay } = this;
    const inRun: typeof collect = (handles, options) =>
      collect(handles, options, (...race) => replay!.endsWithin(...race));
    return (replay ? inRun : collect) as Caller['collect'];
  }

  get actor(): Caller['actor'] {
    return (path, key) =>
      methodProxy((method, args) => {
        const call = (): Promise<unknown> =>
          this.ask({ type: 'actor', path, key, method, span: activeSpan(), value: args });
        return this.replay?.callActor(`${path}.${method}`, [args, key?.toString()], call) ?? call();
      });
  }

  get get(): Caller['get'] {
    return (path) => this.#uplink.get(path) as never;
  }

  /** Like `signal`, but it also aborts when the body returns. */
  get #lifetime(): AbortSignal {
    if (!this.live) return AbortSignal.abort(this.#reason ?? this.#refusal('has ended'));
    return (this.#life ??= new AbortController()).signal;
  }

  #wait(order: () => WaitOrder): Promise<never> {
    try {
      return (this.replay?.wait(order()) ?? waitPlainly(order(), this, this.#lifetime)) as Promise<never>;
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  #refusal(what: string): SupervisorError {
    const { name } = this.execution;
    return new SupervisorError('ERR_TASK_CANCELLED', `Task "${name}" ${what}.`, { task: name });
  }
}
