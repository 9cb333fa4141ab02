import type { Span } from '@opentelemetry/api';
import { now } from '../../supervisor/clock.js';
import { toError } from '../../supervisor/errors.js';
import { importModule } from '../loader.js';
import type { LogRecord } from '../log.js';
import { Resources, type Prepared } from '../resources.js';
import { Ending } from '../runner.js';
import { TimeSlice } from '../slice.js';
import { Slots } from '../slots.js';
import type { SpanRef } from '../spans.js';
import type { Address } from '../task.js';
import { thisThread } from '../this-thread.js';
import type { Frame, FrameWriter } from '../wire/frames.js';
import type { Gate } from '../wire/gate.js';
import type { Crossing } from '../wire/graph.js';
import { LoadResult, ToHost, ToWorker, type Brief, type Settings } from '../wire/protocol.js';
import { LENIENTLY, pack, unpack, type Packed } from '../wire/values.js';
import { Conversations } from './conversations.js';
import { captureOutput } from './output.js';
import { Scope } from './scope.js';
import { catchStrays } from './strays.js';

const MEMORY_REPORT_MS = 500;

/** What differs between a thread and a process. */
export interface Platform {
  readonly writer: FrameWriter;
  readonly gate: Gate;
  readonly crossing: Crossing;
  readonly memoryLimitMb: number;
  memoryMb(): number;
  setWorkerData?(workerData: unknown): void;
}

/** A worker's side of the protocol: it loads tasks, and claims and runs tickets in order. */
export class Server {
  settings!: Settings;
  /** The attempts that are running, by ticket. */
  readonly scopes = new Slots<Scope>();
  readonly conversations = new Conversations(this);
  readonly resources = new Resources((task, err) =>
    this.log(0, { level: 'error', fields: { err }, message: `The teardown of task "${task}" failed.` }),
  );
  /** Fails the load that is in progress, if one is. */
  failLoad: ((error: Error) => void) | undefined;
  /** Set once it is unfit to start another ticket. The host takes them back. */
  tainted = false;
  /** Stands in for an attempt's span, which is the host's. Set if this worker forwards spans. */
  mirrorSpan: ((span: SpanRef, ticket: number) => Span) | undefined;
  readonly #tasks = new Map<number, Prepared>();
  readonly #slice = new TimeSlice(() => this.work());
  readonly #exit: (code: number) => never;
  /** `Brief` and `Run` frames, from `#next` on. */
  #orders: Frame[] = [];
  #next = 0;
  #working = false;
  #reportedAt = -Infinity;

  constructor(readonly platform: Platform) {
    thisThread.isWorker = true;
    this.#exit = process.exit.bind(process);
    captureOutput(this);
    catchStrays(this);
  }

  ready(): void {
    this.#reportMemory(now());
    this.post(ToHost.Ready);
  }

  /** Sends a frame at once, so that it outlasts whatever happens next. */
  post(kind: ToHost, ticket = 0, a = 0, b = 0, body: Packed = ''): void {
    this.platform.writer.write(kind, ticket, a, b, body);
    this.platform.writer.flush();
  }

  log(ticket: number, record: LogRecord): void {
    this.post(ToHost.Log, ticket, 0, 0, pack(record, LENIENTLY));
  }

  /** Call `work` after each batch. */
  receive(frame: Frame): void {
    switch (frame.kind as ToWorker) {
      case ToWorker.Run:
      case ToWorker.Brief:
        return void this.#orders.push(frame);
      case ToWorker.Configure:
        this.settings = unpack(frame.body) as Settings;
        return this.platform.setWorkerData?.(this.settings.workerData);
      case ToWorker.Load:
        return void this.#load(frame.a, unpack(frame.body) as Address, frame.b === 1);
      case ToWorker.Abort:
        if (frame.ticket > 0) this.platform.gate.abort(frame.ticket);
        return this.scopes.get(frame.ticket)?.abort(unpack(frame.body) as Error);
      case ToWorker.Ping:
        return this.post(ToHost.Pong);
      case ToWorker.Close:
        return void this.resources.close().then(() => this.#exit(0));
      default:
        return this.conversations.receive(frame);
    }
  }

  /** Starts as many tickets as it may. A result and the next start go to the host in one write. */
  work(): void {
    if (this.#working) return;
    this.#working = true;
    const shared = this.settings.concurrency > 1;
    const { gate, writer } = this.platform;
    if (this.#next < this.#orders.length) gate.setBusy(true);
    while (this.#next < this.#orders.length && (shared || this.scopes.size === 0) && !this.tainted) {
      const at = now();
      if (!this.#slice.allows(at) || !this.#startNext(at)) break;
    }
    if (this.#next === this.#orders.length || this.#next > 1024) {
      this.#orders = this.#orders.slice(this.#next);
      this.#next = 0;
    }
    if (this.scopes.size === 0 && !this.failLoad) gate.setBusy(false);
    writer.flush();
    this.#working = false;
  }

  /** An attempt has written its result, having run for `runMs` until `at`. */
  finished(ticket: number, runMs: number, at: number): void {
    this.scopes.delete(ticket);
    // What one task leaves behind must not get the next one killed.
    if (at - this.#reportedAt > MEMORY_REPORT_MS || (runMs > 1 && this.platform.memoryLimitMb !== Infinity))
      this.#reportMemory(at);
    this.work();
  }

  /** False if the ticket has only half arrived. */
  #startNext(at: number): boolean {
    const { gate, writer } = this.platform;
    const first = this.#orders[this.#next]!;
    const briefed = (first.kind as ToWorker) === ToWorker.Brief;
    const order = briefed ? this.#orders[this.#next + 1] : first;
    if (!order) return false;
    this.#next += briefed ? 2 : 1;

    const { ticket } = order;
    if (!gate.claim(ticket)) return true;
    if (gate.isAborted(ticket)) {
      writer.write(ToHost.Finished, ticket, Ending.Threw);
      return true;
    }
    this.post(ToHost.Started, ticket, at);
    const task = this.#tasks.get(order.a)!;
    const scope = new Scope(
      this,
      ticket,
      task.name,
      order.b,
      briefed ? (unpack(first.body) as Brief) : undefined,
    );
    this.scopes.add(ticket, scope);
    scope.start(task, unpack(order.body), at);
    return true;
  }

  async #load(id: number, address: Address, tracing: boolean): Promise<void> {
    let result = LoadResult.Spoiled;
    const failed = new Promise<never>((_, reject) => (this.failLoad = reject));
    const load = async (): Promise<Prepared> => {
      if (tracing) this.mirrorSpan = (await import('./tracing.js')).forwardSpans(this);
      await importModule(address.module!);
      result = LoadResult.Failed;
      return this.resources.prepare({ address, body: undefined });
    };

    this.platform.gate.setBusy(true);
    try {
      this.#tasks.set(id, await Promise.race([load(), failed]));
      this.#reportMemory(now(), false);
      this.post(ToHost.Loaded, 0, 0, LoadResult.Ok);
    } catch (error) {
      this.post(ToHost.Loaded, 0, 0, this.tainted ? LoadResult.Spoiled : result, pack(toError(error)));
    }
    this.failLoad = undefined;
    this.work();
  }

  #reportMemory(at: number, enforce = this.#reportedAt > 0): void {
    const memoryMb = this.platform.memoryMb();
    const over = enforce && memoryMb > this.platform.memoryLimitMb;
    this.#reportedAt = at;
    this.tainted ||= over;
    this.platform.writer.write(ToHost.Memory, 0, memoryMb, Number(over));
  }
}
