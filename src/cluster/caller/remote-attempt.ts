import { now } from '../../../supervisor/base/clock.js';
import { toError } from '../../../supervisor/base/errors.js';
import {
  afterCrossing,
  ENDED_FIRST,
  Ending,
  whereaboutsIn,
  type Attempt,
  type LogRecord,
  type Placement,
  type RunTimes,
  type Seat,
} from '../../extension.js';
import type { Status, SupervisorError, TaskEvent } from '../../index.js';
import type { Envelope } from '../stored/envelope.js';
import { unreadable } from '../errors.js';
import type { ToCaller } from '../letters/protocol.js';
import { decode, type Encoded } from '../../shared/stored/values.js';

/** Takes an attempt back from whichever has it now: the backlog, or a node. */
type Recall = (reason: Error) => void;

/** One attempt in a Redis pool. It tells the attempt what its node reports. */
export class RemoteAttempt implements Placement {
  /** The node that has it, if one has. */
  seat: Seat | undefined = undefined;
  #recall: Recall | undefined;
  #ended = false;
  #grantedAt = NaN;

  /** @param times Of its task, from when a node is given a call until the result is back. */
  constructor(
    readonly attempt: Attempt,
    readonly envelope: Envelope,
    readonly times: RunTimes,
  ) {}

  /** Whoever takes it over says how to abort it there. */
  heldBy(recall: Recall, seat?: Seat): void {
    this.#recall = recall;
    this.seat = seat;
    this.attempt.place(this);
  }

  granted(): void {
    this.#grantedAt = now();
  }

  abort({ job }: Attempt, reason: Error): void {
    this.times.stopped(job.dueAt, this.#grantedAt);
    if (!this.#ended) this.#recall?.(reason);
  }

  kill(): void {
    // The node counts the grace and kills. The attempt is gone when the node says so, or is lost.
  }

  hear(report: ToCaller): void {
    const { attempt } = this;
    const { uplink } = attempt.job;
    switch (report[0]) {
      case 'started':
        attempt.started(now());
        return attempt.watch();
      case 'event':
        return this.#pass(report[2], (event) => this.#relay(event as TaskEvent));
      case 'log':
        return this.#pass(report[2], (record) =>
          uplink.notify({ type: 'log', value: afterCrossing(record as LogRecord) }),
        );
      case 'fields':
        return this.#pass(
          report[2],
          (fields) => attempt.live && uplink.notify({ type: 'fields', value: fields as object }),
        );
      case 'dropped':
        return this.#dropped(report[2]);
      case 'ended':
        return this.#end(report[2], report[3], report[4]);
      case 'abandoned':
        return attempt.abandon();
    }
  }

  /** What was emitted while a verdict was on its way to the node is too late. The ends of descendants are not. An event gets this machine's time. */
  #relay({ at: _, ...event }: TaskEvent): void {
    if (this.attempt.live || event.type !== 'task.event') this.attempt.job.uplink.announce(event);
  }

  #pass(encoded: Encoded, use: (value: unknown) => unknown): void {
    try {
      use(decode(encoded));
    } catch {
      this.#dropped(1);
    }
  }

  #dropped(count: number): void {
    const { job, name } = this.attempt;
    const message = `Task "${name}" lost ${count} of its events and log lines on their way from its node: too large, or too many at once.`;
    const fields = { execution: job.brief.execution, dropped: count };
    job.uplink.notify({ type: 'log', value: { level: 'warn', fields, message } });
  }

  /** If it has run out of time, its caller may still be waiting to hear where it was. */
  #locate(status: Status, encoded: Encoded): void {
    const { inquiry } = this.attempt;
    if (status !== 'timeout') inquiry?.hear(ENDED_FIRST);
    else
      this.#pass(encoded, (error) =>
        inquiry?.hear(whereaboutsIn(error as SupervisorError) ?? { activity: 'native' }),
      );
  }

  #end(status: Status, encoded: Encoded, final: boolean): void {
    const { attempt } = this;
    this.#ended = true;
    // The node has judged the timeout by its own clock, which started first.
    if (status === 'timeout') attempt.timeOut();
    if (!attempt.live) return this.#locate(status, encoded);
    let value: unknown;
    try {
      value = decode(encoded);
    } catch (cause) {
      return attempt.fail('error', unreadable(attempt.name, 'result', toError(cause)), true);
    }
    // Its worker is one that only the node knows of.
    if (status === 'crashed') Object.assign(value as Error, this.seat);
    // What is measured here includes the journey, and so cannot be held against the timeout.
    const runMs = Math.min(now() - attempt.startedAt, attempt.job.policy.timeout);
    if (status === 'ok') this.times.add(now() - this.#grantedAt);
    if (status === 'ok') attempt.finished(Ending.Returned, value, runMs);
    else if (final) attempt.fail(status, value as Error, true);
    // Its code may still be stopping, and a retry must wait for that.
    else attempt.stop(status, value as Error);
  }
}
