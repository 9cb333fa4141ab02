import type { Span } from '@opentelemetry/api';
import { now } from '../../supervisor/base/clock.js';
import { toError } from '../../supervisor/base/errors.js';
import { Ending } from '../attempt/runner.js';
import type { Address } from '../task/definition.js';
import { wouldNotLoad } from '../task/errors.js';
import { Resources, type Prepared } from '../task/resources.js';
import { NumberMap } from '../util/number-map.js';
import { underSpan, type SpanRef } from '../util/spans.js';
import { thisThread } from '../util/this-thread.js';
import { TimeSlice } from '../util/time-slice.js';
import type { Crossing } from '../values/values.js';
import type { ReceivedBrief } from '../wire/brief.js';
import { FrameWriter, type Sink } from '../wire/frame-writer.js';
import type { Frame } from '../wire/frames.js';
import type { Gate } from '../wire/gate.js';
import type { Lookout } from '../wire/lookout.js';
import { LoadResult, type GuestSettings } from '../wire/protocol.js';
import { StreamLink, type FindStream } from '../wire/stream-link.js';
import { ToHost } from '../wire/to-host.js';
import { FromHost, type Order, type OrderHandler } from '../wire/to-worker.js';
import { GuestAttempt, type AttemptRunner } from './attempt.js';
import { Connection } from './connection.js';
import { LoadedTasks } from './loaded-tasks.js';
import type { MethodCalls } from './method-calls.js';
import { takeOn } from './hooks/likeness.js';
import { captureOutput } from './hooks/output.js';
import { followPrograms } from './hooks/programs.js';
import { installWitness } from './hooks/witness.js';
import { OpenRequests } from './requests.js';
import { catchStrays, currentAttempt, watchLeftovers } from './hooks/strays.js';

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

/** A worker's side of the protocol: it claims and runs tickets in order. */
export class Server implements OrderHandler, AttemptRunner {
  /** Made by the first frame. */
  connection!: Connection;
  readonly requests: OpenRequests;
  readonly #toHost: ToHost;
  readonly #fromHost: FromHost;
  readonly #streams: StreamLink;
  /** The attempts that are running, by ticket. */
  readonly #attempts = new NumberMap<GuestAttempt>();
  readonly #resources = new Resources((task, err) =>
    this.connection.log(0, {
      level: 'error',
      fields: { err },
      message: `The teardown of task "${task}" failed.`,
    }),
  );
  readonly #tasks = new LoadedTasks(this.#resources);
  readonly #slice = new TimeSlice(() => this.work());
  readonly #exit = process.exit.bind(process);
  /** Set if it holds an actor. */
  #methods: MethodCalls | undefined;
  /** Stands in for an attempt's span, which is the host's. Set if this worker forwards spans. */
  #mirrorSpan: ((span: SpanRef, ticket: number) => Span) | undefined;
  /** Set once it is unfit to start another task. The host takes them back. */
  #tainted = false;
  /** From `#next` on. */
  #orders: (Order | undefined)[] = [];
  #next = 0;
  #working = false;
  /** Whether it has started a task. */
  #used = false;
  #stayAwake = false;
  #reportedAt = -Infinity;

  constructor(private readonly platform: Platform) {
    thisThread.isWorker = true;
    const toHost = (this.#toHost = new ToHost(
      new FrameWriter(platform.sink, () => this.work()),
      platform.gate,
    ));
    this.requests = new OpenRequests(toHost);
    this.#streams = new StreamLink(
      toHost.streamStep,
      (...stream) => this.#findStream(...stream),
      () => this.connection.results,
    );
    this.#fromHost = new FromHost(this, this.requests, this.#streams);
    installWitness();
    captureOutput(toHost);
    catchStrays(toHost, {
      isRunning: () => this.#attempts.size > 0,
      taint: () => (this.#tainted = true),
      crash: () => this.#methods?.close(),
      tasks: this.#tasks,
    });
  }

  ready(): void {
    this.#reportMemory(now());
    this.#toHost.ready();
  }

  /** Call `work` after each batch. Never throws: the frames after this one belong to other tasks. */
  receive(frame: Frame): void {
    try {
      this.#fromHost.read(frame);
    } catch (error) {
      queueMicrotask(() => {
        throw error;
      });
    }
  }

  /** Starts as many tickets as it may. A result and the next start go to the host in one write. */
  work(): void {
    // A long first frame comes in several reads.
    if (this.#working || !this.connection) return;
    this.#working = true;
    const { gate, lookout } = this.platform;
    if (this.#next < this.#orders.length) gate.setBusy(true);
    // A start that the host cannot be told of at once must wait.
    while (this.#next < this.#orders.length && this.#hasRoom() && this.#toHost.heldBytes === 0) {
      const at = now();
      if (!this.#slice.allows(at)) break;
      const order = this.#orders[this.#next]!;
      // An input is let go of as it is taken.
      this.#orders[this.#next++] = undefined;
      if (gate.claim(order.ticket)) this.#start(order, at);
    }
    if (this.#next === this.#orders.length || this.#next > 1024) {
      this.#orders = this.#orders.slice(this.#next);
      this.#next = 0;
    }
    const idle = this.#attempts.size === 0 && !this.#tasks.loading;
    if (idle) gate.setBusy(false);
    this.#toHost.flush();
    if (this.#stayAwake && (idle || this.#methods?.free)) {
      this.#stayAwake = false;
      lookout.begin();
    }
    this.#working = false;
  }

  // What the host orders.

  configure(settings: GuestSettings): void {
    this.connection = new Connection(this.#toHost, this.#streams, settings, this.platform.crossing);
    takeOn(settings.likeness);
    this.platform.setWorkerData?.(settings.workerData);
    followPrograms(this.#toHost, settings.mark, () => currentAttempt()?.programs);
  }

  load(task: number, address: Address, tracing: string | undefined): void {
    this.platform.gate.setBusy(true);
    this.#toHost.loading(false);
    const unwatch = this.#used ? watchLeftovers((running) => this.#toHost.loading(running)) : undefined;
    void this.#tasks
      .load(task, address, tracing ? this.#forwardSpans(tracing) : undefined)
      .then(([result, error]) => {
        unwatch?.();
        if (!error) this.#reportMemory(now(), false);
        this.#toHost.loaded(error && this.#tainted ? LoadResult.Spoiled : result, error);
        this.work();
      });
  }

  run(order: Order): void {
    this.#orders.push(order);
  }

  runLocal(
    ticket: number,
    request: number,
    brief: ReceivedBrief,
    sendsResult: boolean,
    yields: boolean,
  ): void {
    const call = this.requests.child(request);
    if (!call) return this.#toHost.finished(ticket, Ending.Threw, 0);
    const { task } = call;
    const attempt = new GuestAttempt(this, ticket, task.address.name, 0, brief, call.mayBeRetried, yields, {
      call,
      sendsResult,
    });
    this.#attempts.add(ticket, attempt);
    const start = (prepared: Prepared): void => {
      if (!attempt.context.live || call.settled) return attempt.finish(Ending.Threw, undefined);
      const at = now();
      this.#toHost.started(ticket, at);
      call.enter(() => attempt.start(prepared, call.input, at));
    };
    const prepared = this.#resources.ready(task);
    if (prepared) return start(prepared);
    this.#resources
      .prepareWithin(task, this.connection.settings.startTimeout)
      .then(start, (error: unknown) =>
        attempt.finish(Ending.Unloadable, wouldNotLoad(attempt.name, toError(error))),
      );
  }

  recall(): void {
    this.#orders = [];
    this.#next = 0;
  }

  abort(ticket: number, reason: Error): void {
    if (ticket > 0) this.platform.gate.abort(ticket);
    this.#attempts.get(ticket)?.abort(reason);
    this.#methods?.abort(ticket, reason);
  }

  abandon(ticket: number): void {
    this.#attempts.get(ticket)?.abandon();
  }

  stayAwake(): void {
    this.#stayAwake = true;
    this.platform.lookout.found();
  }

  ping(): void {
    this.#toHost.pong();
  }

  close(): void {
    void this.#resources.close().then(() => this.#exit(0));
  }

  // What attempts need.

  isAborted(ticket: number): boolean {
    return this.platform.gate.isAborted(ticket);
  }

  underSpan(span: SpanRef, ticket: number, work: () => void): void {
    underSpan(this.#mirrorSpan?.(span, ticket) ?? span, work);
  }

  serve(calls: MethodCalls): void {
    this.#methods = calls;
  }

  retire(): void {
    this.#tainted = true;
    this.#toHost.unfit();
  }

  finished(ticket: number, runMs: number, at: number): void {
    this.#attempts.delete(ticket);
    // What one task leaves behind must not get the next one killed.
    if (at - this.#reportedAt > MEMORY_REPORT_MS || (runMs > 1 && this.platform.memoryLimitMb !== Infinity))
      this.#reportMemory(at);
    this.work();
  }

  #findStream(...[owner, number, index]: Parameters<FindStream>): ReturnType<FindStream> {
    if (owner === 'request') return this.requests.streamOf(number, index);
    const attempt = this.#attempts.get(number);
    return attempt && { task: attempt.name, source: attempt.output };
  }

  #hasRoom(): boolean {
    if (this.#methods) return this.#methods.free;
    return !this.#tainted && (this.#attempts.size === 0 || this.connection.settings.concurrency > 1);
  }

  #start(order: Order, at: number): void {
    const { ticket, brief } = order;
    if (this.isAborted(ticket)) return this.#toHost.finished(ticket, Ending.Threw, 0);
    this.#toHost.started(ticket, at);
    if (order.method !== undefined) {
      const { span } = brief;
      return this.#methods!.start(order, at, span ? (work) => this.underSpan(span, ticket, work) : undefined);
    }
    this.#used = true;
    const task = this.#tasks.get(order.task);
    const attempt = new GuestAttempt(
      this,
      ticket,
      task.name,
      order.number,
      brief,
      order.retried,
      order.yields,
    );
    this.#attempts.add(ticket, attempt);
    attempt.open(task, order.input, at);
  }

  async #forwardSpans(version: string): Promise<void> {
    const { forwardSpans } = await import('./hooks/tracing.js');
    this.#mirrorSpan ??= forwardSpans(this.#toHost, version);
  }

  #reportMemory(at: number, enforce = this.#reportedAt > 0): void {
    let memoryMb: number;
    try {
      memoryMb = this.platform.memoryMb();
    } catch {
      // It takes a file descriptor to find out, and a worker is most needed when no other can be started.
      return;
    }
    this.#reportedAt = at;
    this.#toHost.memory(memoryMb);
    if (enforce && memoryMb > this.platform.memoryLimitMb) this.retire();
  }
}
