import { types } from 'node:util';
import type { Attempt } from '../../../attempt/attempt.js';
import type { PoolHost } from '../../../attempt/executor.js';
import { Ending } from '../../../attempt/runner.js';
import { afterCrossing } from '../../../context/log-crossing.js';
import type { LogRecord } from '../../../context/log.js';
import { NO_METADATA } from '../../../task/execution.js';
import { WAITING } from '../../../task/whereabouts.js';
import type { SpanChange } from '../../../util/spans.js';
import { OUTPUT } from '../../../values/streams.js';
import { transfer } from '../../../values/transfer.js';
import { cannotCross, Sealed, unpack, type Packed } from '../../../values/values.js';
import type { LoadResult, Stray } from '../../../wire/protocol.js';
import type { ReportHandler } from '../../../wire/reports.js';
import type { StreamLink } from '../../../wire/stream-link.js';
import type { SpanReplay } from './span-replay.js';
import type { Tickets } from '../tickets.js';

/** The reports that are about the worker itself. */
export interface LifeListener extends Pick<
  ReportHandler,
  'ready' | 'loading' | 'uncaught' | 'exiting' | 'output' | 'memory' | 'unfit' | 'program' | 'pong'
> {
  loaded(result: LoadResult, error: Error): void;
  /** Its actor has been created. */
  serving(): void;
  /** Code that no running task owns has thrown. */
  strayed(error: Error): void;
}

/** Gives each report from one worker to whatever it is about. */
export function routeReports(
  tickets: Tickets,
  spans: SpanReplay,
  streams: Pick<StreamLink, 'source'>,
  host: PoolHost,
  life: LifeListener,
): ReportHandler {
  return {
    ...life,
    started(ticket, at) {
      const attempt = tickets.started(ticket, at);
      if (attempt?.job.yields && attempt.live)
        attempt.job.uplink.streams.connect(streams.source('ticket', ticket, OUTPUT));
    },
    stopping: (ticket, stack, more) =>
      tickets.get(ticket)?.inquiry?.hear(stack ? { activity: 'computing', stack } : WAITING, more),
    finishing: (ticket, runMs) => tickets.get(ticket)?.finishing(runMs),

    finished(ticket: number, ending: Ending, runMs: number, packed: Packed) {
      const attempt = tickets.get(ticket);
      let value: unknown;
      try {
        if (attempt) value = ending === Ending.Returned ? resultOf(attempt, packed) : unpack(packed);
      } catch (thrown) {
        ending = Ending.BadOutput;
        value = attempt && cannotCross(attempt.name, 'result', thrown);
      }
      tickets.finished(ticket, ending, value, runMs);
    },

    serving(ticket: number) {
      tickets.reside(ticket);
      life.serving();
    },

    stray({ error, execution, metadata = NO_METADATA }: Stray) {
      life.strayed(error);
      host.emit({ type: 'task.stray', at: Date.now(), error, execution, metadata });
    },

    log(ticket: number, record: LogRecord) {
      const attempt = tickets.get(ticket);
      const value = afterCrossing(record);
      if (attempt) attempt.job.uplink.notify({ type: 'log', value });
      else host.log(value);
    },

    span: (ticket: number, change: SpanChange) => spans.apply(change, tickets.get(ticket)),
  };
}

function resultOf({ job: { resultFor }, local }: Attempt, packed: Packed): unknown {
  if (resultFor === 'worker') return local ? undefined : new Sealed(packed.keep());
  const value = unpack(packed);
  if (resultFor === 'host' || !packed.moved) return value;
  // It will be packed again. Listeners keep the memory, but a port or a stream can only be moved on.
  const uncopyable = packed.parcel!.transferList.filter((item) => !types.isArrayBuffer(item));
  return uncopyable.length > 0 ? transfer(value as object, uncopyable) : value;
}
