import { NO_METADATA } from '../../task/execution.js';
import type { LogRecord } from '../../context/log.js';
import { Ending } from '../../attempt/runner.js';
import type { SpanChange } from '../../util/spans.js';
import type { Frame } from '../../wire/frames.js';
import { ToHost, type Stray } from '../../wire/protocol.js';
import { cannotCross, unpack } from '../../values/values.js';
import { Requests } from './requests.js';
import { SpanReplay } from './span-replay.js';
import type { Worker } from './worker.js';

/** Routes the frames that come from one worker. */
export class Inbound {
  readonly #spans = new SpanReplay();
  readonly #requests: Requests;

  constructor(private readonly worker: Worker) {
    this.#requests = new Requests(worker, this.#spans);
  }

  /** Never throws: the frames after this one belong to other tasks. */
  handle(frame: Frame): void {
    try {
      this.#route(frame);
    } catch (err) {
      const { tickets, pool } = this.worker;
      const attempt = (frame.kind as ToHost) === ToHost.Finished && tickets.held.get(frame.ticket);
      if (attempt)
        tickets.finished(frame.ticket, Ending.BadOutput, cannotCross(attempt.name, 'result', err), frame.b);
      else
        pool.host.log({
          level: 'error',
          fields: { err },
          message: `A report from worker ${this.worker.id} could not be read.`,
        });
    }
  }

  #route(frame: Frame): void {
    const { worker } = this;
    const { ticket, a, b, body } = frame;
    switch (frame.kind as ToHost) {
      case ToHost.Started:
        return worker.tickets.started(ticket, a);
      case ToHost.Finished:
        return worker.tickets.finished(ticket, a, unpack(body), b);
      case ToHost.Finishing:
        return worker.tickets.held.get(ticket)?.finishing(b);
      case ToHost.Ready:
        return worker.booted();
      case ToHost.Loaded:
        return worker.loader.settle(b, unpack(body) as Error);
      case ToHost.Uncaught:
        return worker.uncaught(unpack(body) as Error, ticket);
      case ToHost.Stray:
        return this.#stray(unpack(body) as Stray);
      case ToHost.Exiting:
        return worker.exiting(a, ticket);
      case ToHost.Output:
        return void (a === 1 ? process.stdout : process.stderr).write(unpack(body) as Buffer);
      case ToHost.Memory:
        worker.memoryMb = a;
        return b ? worker.retire() : undefined;
      case ToHost.Pong:
        return worker.ponged();
      case ToHost.Log:
        return (worker.tickets.held.get(ticket)?.job ?? worker.pool.host).log(unpack(body) as LogRecord);
      case ToHost.Span:
        return this.#spans.apply(unpack(body) as SpanChange, worker.tickets.held.get(ticket));
      default:
        return this.#requests.handle(frame);
    }
  }

  /** The worker has died. */
  close(): void {
    this.#spans.close();
    this.#requests.close();
  }

  #stray({ error, execution, metadata = NO_METADATA }: Stray): void {
    this.worker.retire({ fault: error });
    this.worker.pool.host.emit({ type: 'task.stray', at: Date.now(), error, execution, metadata });
  }
}
