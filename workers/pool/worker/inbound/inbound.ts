import { SupervisorError } from '../../../../supervisor/base/errors.js';
import type { Programs } from '../../../programs/programs.js';
import { StreamLink } from '../../../wire/stream-link.js';
import { FromWorker, ticketOf } from '../../../wire/to-host.js';
import type { ToWorker } from '../../../wire/to-worker.js';
import type { Link } from '../../link/link.js';
import type { WorkerPlan } from '../plan.js';
import type { Tickets } from '../tickets.js';
import { Intake } from './intake.js';
import { routeReports, type LifeListener } from './reports.js';
import { Requests } from './requests.js';
import { SpanReplay } from './span-replay.js';
import { TransferredStreams } from './transferred.js';

/** The parts of a worker that its frames bear on. */
interface Parts {
  readonly link: Pick<Link, 'hold'>;
  readonly toWorker: ToWorker;
  readonly tickets: Tickets;
  readonly programs: Programs;
  readonly plan: Pick<WorkerPlan, 'crossing' | 'host' | 'unreadMb'>;
}

export interface InboundListener extends Omit<LifeListener, 'output' | 'program' | 'pong'> {
  /** A batch of frames has ended. */
  drained(): void;
}

/** All that comes from worker `id`, on its way to whatever it is about. */
export class Inbound {
  readonly intake: Intake;
  readonly #toWorker: ToWorker;
  readonly #requests: Requests;
  readonly #spans = new SpanReplay();
  readonly #streams: StreamLink;
  readonly #transferred = new TransferredStreams();
  readonly #pings: (() => void)[] = [];

  constructor(
    private readonly id: string,
    { link, toWorker, tickets, programs, plan }: Parts,
    listener: InboundListener,
  ) {
    const { crossing, host, unreadMb } = plan;
    this.#toWorker = toWorker;
    this.#requests = new Requests(tickets, toWorker, crossing, this.#spans, unreadMb, {
      ping: (answered) => this.ping(answered),
      log: (record) => host.log(record),
    });
    const streams = (this.#streams = new StreamLink(
      toWorker.streamStep,
      (...stream) => this.#requests.findStream(...stream),
      () => crossing,
    ));
    const reports = routeReports(tickets, this.#spans, streams, host, {
      ...listener,
      output: (fd, bytes) => this.intake.output(fd, bytes),
      program: (pid, running) => (pid === 0 ? programs.expect() : programs[running ? 'add' : 'remove'](pid)),
      pong: () => this.#pings.shift()?.(),
    });
    const fromWorker = new FromWorker(reports, this.#requests, streams);
    this.intake = new Intake({
      frame: (frame) => {
        try {
          if (frame.body.moved) this.#transferred.guard(tickets.get(ticketOf(frame))?.name, frame.body);
          fromWorker.read(frame);
        } catch (err) {
          // The frames after it belong to other tasks.
          host.log({
            level: 'error',
            fields: { err },
            message: `A report from worker ${id} could not be read.`,
          });
        }
      },
      drained: () => listener.drained(),
      finishing: (ticket, runMs) => reports.finishing(ticket, runMs),
      hold: (holds) => link.hold(holds),
    });
  }

  /** Calls back once the worker's event loop has dealt with everything sent so far. */
  ping(answered: () => void): void {
    this.#pings.push(answered);
    this.#toWorker.ping();
  }

  /** The worker has died. */
  close(): void {
    this.#spans.close();
    this.#requests.close();
    this.#streams.close(
      new SupervisorError('ERR_WORKER_CRASH', `The stream was cut short: worker ${this.id} has gone.`),
    );
    this.#transferred.close(this.id);
  }
}
