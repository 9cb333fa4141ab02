import type { Span } from '@opentelemetry/api';
import { now } from '../../supervisor/base/clock.js';
import { toError } from '../../supervisor/base/errors.js';
import { importModule } from '../task/loader.js';
import type { LogRecord } from '../context/log.js';
import { Resources, type Prepared } from '../task/resources.js';
import { Ending } from '../attempt/runner.js';
import { TimeSlice } from '../util/time-slice.js';
import { NumberMap } from '../util/number-map.js';
import type { SpanRef } from '../util/spans.js';
import type { Address } from '../task/definition.js';
import { thisThread } from '../util/this-thread.js';
import { FrameWriter, type Sink } from '../wire/frame-writer.js';
import { keepFrame, type Frame } from '../wire/frames.js';
import type { Gate } from '../wire/gate.js';
import type { Lookout } from '../wire/lookout.js';
import { LoadResult, ToHost, ToWorker, type Brief, type Settings } from '../wire/protocol.js';
import { LENIENTLY, NOTHING, pack, unpack, type Crossing } from '../values/values.js';
import { OpenRequests } from './requests.js';
import { captureOutput } from './output.js';
import { GuestAttempt } from './attempt.js';
import { catchStrays } from './strays.js';

const MEMORY_REPORT_MS = 500;

/** What differs between a thread and a process. */
export interface Platform {
  readonly sink: Sink;
  readonly lookout: Lookout;
  readonly gate: Gate;
  readonly crossing: Crossing;
  readonly memoryLimitMb: number;
  memoryMb(): number;
  setWorkerData?(workerData: unknown): void;
}

/** A worker's side of the protocol: it loads tasks, and claims and runs tickets in order. */
export class Server {
  settings!: Settings;
  /** How values go to the host: results and events; what is for other tasks; and logs. Each has a limit. */
  crossings!: Record<'result' | 'value' | 'lenient', Crossing>;
  readonly writer: FrameWriter;
  /** The attempts that are running, by ticket. */
  readonly scopes = new NumberMap<GuestAttempt>();
  readonly requests = new OpenRequests(this);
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
  #orders: (Frame | undefined)[] = [];
  #next = 0;
  #working = false;
  #stayAwake = false;
  #reportedAt = -Infinity;

  constructor(readonly platform: Platform) {
    thisThread.isWorker = true;
    this.writer = new FrameWriter(platform.sink, () => this.work());
    this.#exit = process.exit.bind(process);
    captureOutput(this);
    catchStrays(this);
  }

  ready(): void {
    this.#reportMemory(now());
    this.post(ToHost.Ready);
  }

  /** Sends a frame at once, so that it outlasts whatever happens next, and releases `body`. */
  post(kind: ToHost, ticket = 0, a = 0, b = 0, body = NOTHING): void {
    this.writer.write(kind, ticket, a, b, body);
    this.writer.flush();
    body.release();
  }

  /** Like `post`, but it does not wait even for a Blob that is being read. For what explains a death. */
  postNow(kind: ToHost, ticket: number, a: number, body = NOTHING): void {
    this.writer.overtake(kind, ticket, a, body);
    this.writer.flush();
    body.release();
  }

  log(ticket: number, record: LogRecord): void {
    const packed = pack(record, this.crossings.lenient);
    const message = 'A log line was dropped: it is larger than its pool\'s "maxResultMb".';
    this.postNow(
      ToHost.Log,
      ticket,
      0,
      packed.size > 0 ? packed : pack({ level: 'warn', fields: {}, message }),
    );
  }

  /** Call `work` after each batch. Never throws: the frames after this one belong to other tasks. */
  receive(frame: Frame): void {
    try {
      this.#route(frame);
    } catch (error) {
      queueMicrotask(() => {
        throw error;
      });
    }
  }

  #route(frame: Frame): void {
    switch (frame.kind as ToWorker) {
      case ToWorker.Run:
      case ToWorker.Brief:
        return void this.#orders.push(keepFrame(frame));
      case ToWorker.StayAwake:
        this.#stayAwake = true;
        return this.platform.lookout.found();
      case ToWorker.Configure:
        return this.#configure(unpack(frame.body) as Settings);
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
        return this.requests.receive(frame);
    }
  }

  /** Starts as many tickets as it may. A result and the next start go to the host in one write. */
  work(): void {
    // A long first frame comes in several reads.
    if (this.#working || !this.settings) return;
    this.#working = true;
    const shared = this.settings.concurrency > 1;
    const { writer } = this;
    const { gate, lookout } = this.platform;
    if (this.#next < this.#orders.length) gate.setBusy(true);
    while (this.#next < this.#orders.length && (shared || this.scopes.size === 0) && !this.tainted) {
      // A start that the host cannot be told of at once must wait.
      if (writer.heldBytes > 0) break;
      const at = now();
      if (!this.#slice.allows(at) || !this.#startNext(at)) break;
    }
    if (this.#next === this.#orders.length || this.#next > 1024) {
      this.#orders = this.#orders.slice(this.#next);
      this.#next = 0;
    }
    const idle = this.scopes.size === 0 && !this.failLoad;
    if (idle) gate.setBusy(false);
    writer.flush();
    if (idle && this.#stayAwake) {
      this.#stayAwake = false;
      lookout.begin();
    }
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
    const { gate } = this.platform;
    const first = this.#orders[this.#next]!;
    const briefed = (first.kind as ToWorker) === ToWorker.Brief;
    const order = briefed ? this.#orders[this.#next + 1] : first;
    if (!order) return false;
    // An input is let go of as it is taken.
    for (let left = briefed ? 2 : 1; left > 0; left--) this.#orders[this.#next++] = undefined;

    const { ticket } = order;
    if (!gate.claim(ticket)) return true;
    if (gate.isAborted(ticket)) {
      this.writer.write(ToHost.Finished, ticket, Ending.Threw);
      return true;
    }
    this.post(ToHost.Started, ticket, at);
    const task = this.#tasks.get(order.a)!;
    const scope = new GuestAttempt(
      this,
      ticket,
      task.name,
      order.b,
      briefed ? (unpack(first.body) as Brief) : undefined,
    );
    this.scopes.add(ticket, scope);
    scope.open(task, order.body, at);
    return true;
  }

  #configure(settings: Settings): void {
    const { crossing } = this.platform;
    const within = (base: Crossing, mb: number): Crossing => ({ ...base, mostHeap: mb * 2 ** 20 });
    this.settings = settings;
    this.crossings = {
      result: within(crossing, settings.maxResultMb),
      value: within(crossing, settings.maxValueMb),
      lenient: within(LENIENTLY, settings.maxResultMb),
    };
    this.platform.setWorkerData?.(settings.workerData);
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
    this.writer.write(ToHost.Memory, 0, memoryMb, Number(over));
  }
}
