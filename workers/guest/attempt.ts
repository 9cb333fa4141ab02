import { now } from '../../supervisor/base/clock.js';
import { misuse } from '../../supervisor/base/options.js';
import { Context, type Uplink } from '../context/context.js';
import type { Control, Observer } from '../context/dispatch.js';
import { NO_METADATA, topLevelExecution, type Execution, type Metadata } from '../task/execution.js';
import { behindBlob } from '../task/errors.js';
import type { LogRecord } from '../context/log.js';
import type { CallPolicy } from '../task/policy.js';
import type { Prepared } from '../task/resources.js';
import { Ending, runTask, type Finisher } from '../attempt/runner.js';
import { underSpan } from '../util/spans.js';
import type { Definition } from '../task/definition.js';
import { disownNamesakes, NO_CLASSES, restoreClasses } from '../values/error-classes.js';
import { ToHost, type Brief } from '../wire/protocol.js';
import { cannotCross, lend, pack, packAs, unpack, type Crossing, type Packed } from '../values/values.js';
import { ChildCall } from './child-call.js';
import type { Server } from './server.js';

/** A result this large takes long enough to cross that the host should know that the body has ended. */
const LARGE_BYTES = 16 * 1024;
/** A Blob is read only when the event loop turns, so a loop that emits them cannot be made to wait. */
const MOST_HELD_MB = 256;

/** One attempt in a worker: the context's uplink, made of frames. */
export class GuestAttempt implements Uplink, Finisher {
  readonly attempt: number;
  readonly metadata: Metadata;
  readonly context: Context;
  /** The children that have not settled. */
  children: Set<ChildCall> | undefined;
  childCount = 0;
  /** The classes that its task lists. */
  errors = NO_CLASSES;
  #execution: Execution | undefined;
  #began = 0;

  /** @param local Set for a child that runs in its parent's worker. */
  constructor(
    readonly server: Server,
    readonly ticket: number,
    readonly name: string,
    private readonly number: number,
    readonly brief: Brief | undefined,
    private readonly local?: ChildCall,
  ) {
    this.attempt = brief?.attempt ?? 1;
    this.metadata = brief?.metadata ?? NO_METADATA;
    this.context = new Context(this);
  }

  /** The attempt that holds the worker: this one, or the nearest ancestor that is not local. */
  get holder(): GuestAttempt {
    return this.local?.parent.holder ?? this;
  }

  get execution(): Execution {
    const { brief, server, number, name } = this;
    return (this.#execution ??= {
      ...topLevelExecution(server.settings.idPrefix + number, name),
      ...brief?.execution,
    });
  }

  get serial(): boolean {
    return this.server.settings.serial;
  }

  /** Starts it on an input from the host, and releases that. */
  open(task: Prepared, packed: Packed, at: number): void {
    let input: unknown;
    try {
      input = unpack(packed);
    } catch (thrown) {
      return this.finish(Ending.BadOutput, cannotCross(this.name, 'input', thrown));
    } finally {
      packed.release();
    }
    this.start(task, input, at);
  }

  start(task: Prepared, input: unknown, at: number): void {
    this.errors = task.body.errors ?? NO_CLASSES;
    this.#began = at;
    const span = this.brief?.span;
    if (span)
      underSpan(this.server.mirrorSpan?.(span, this.ticket) ?? span, () =>
        runTask(task, input, this.context, this),
      );
    else runTask(task, input, this.context, this);
  }

  finish(ending: Ending, value: unknown): void {
    const { server, ticket, local } = this;
    const { writer, crossings } = server;
    const at = now();
    const runMs = this.#began > 0 ? at - this.#began : 0;
    const threw = ending === Ending.Threw;
    if (threw) disownNamesakes(value, this.errors);
    let packed: Packed;
    try {
      // A local child's parent gets the value itself. The host's copy is only for listeners.
      local?.keep(ending, value);
      packed = lend(value, !local ? crossings.result : threw ? crossings.value : crossings.lenient);
    } catch (thrown) {
      ending = Ending.BadOutput;
      packed = pack(cannotCross(this.name, threw ? 'error' : 'result', thrown));
    }
    if (packed.size > LARGE_BYTES || packed.attachments.length > 0)
      writer.write(ToHost.Finishing, ticket, 0, runMs);
    writer.write(ToHost.Finished, ticket, ending, runMs, packed);
    packed.release();
    server.requests.forget(this);
    server.finished(ticket, runMs, at);
  }

  abort(reason: Error): void {
    this.context.abort(reason);
    // The host has cancelled those that it knows of. It ignores the ones that were still on their way.
    for (const child of this.children ?? []) child.orphan(reason);
  }

  abortPending(): boolean {
    return this.server.platform.gate.isAborted(this.ticket) || (this.local?.parent.abortPending() ?? false);
  }

  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control {
    return new ChildCall(this, task, input, options, observer);
  }

  emit(name: string, data: unknown): void {
    this.#attach('event', data, this.server.crossings.result);
    this.server.post(ToHost.Emit, this.ticket, 0, 0, pack(name));
  }

  log(record: LogRecord): void {
    this.server.log(this.ticket, record);
  }

  annotate(fields: object): void {
    this.server.post(ToHost.Annotate, this.ticket, 0, 0, pack(fields, this.server.crossings.lenient));
  }

  reply(message: unknown): void {
    this.server.post(ToHost.Reply, this.ticket, 0, 0, pack(message, this.server.crossings.result));
  }

  receive(): Promise<unknown> {
    return this.server.requests.ask(this, ToHost.Receive);
  }

  callActor(path: string, method: string, args: unknown): Promise<unknown> {
    const address = pack([path, method]);
    this.#attach('arguments', args, this.server.crossings.value);
    return this.server.requests.ask(this, ToHost.CallActor, address).catch((error: unknown) => {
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

  #attach(what: string, value: unknown, crossing: Crossing): void {
    if (this.server.writer.heldBytes > MOST_HELD_MB * 2 ** 20)
      throw behindBlob(this.name, what, MOST_HELD_MB);
    const packed = packAs(this.name, what, value, crossing);
    this.server.writer.write(ToHost.Attach, 0, 0, 0, packed);
    packed.release();
  }
}
