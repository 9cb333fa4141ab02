import type { Span } from '@opentelemetry/api';
import type { Uplink } from '../context/uplink.js';
import type { Definition } from '../task/definition.js';
import type { Identity, TaskEvent } from '../task/execution.js';
import type { SpanRef } from '../util/spans.js';
import type { Source, Window } from '../values/streams.js';
import type { Packed } from '../values/values.js';

/** What an attempt has to be told of itself, when it runs somewhere else. */
export interface Brief extends Identity {
  /** What its own spans go under. */
  readonly span: SpanRef | null;
}

/** An event without what every event of a call has in common. */
export type News<Event = TaskEvent> = Event extends unknown
  ? Omit<Event, 'at' | 'execution' | 'metadata'>
  : never;

/** Where an executor joins an attempt to its call's streams. */
export interface JobStreams {
  /** The attempt that has just started gives its items here. */
  connect(output: Source): void;
  /** The stream with this index in its input. */
  input(index: number): Source | undefined;
}

/** The host's end of an uplink, to which an executor passes on what an attempt elsewhere has said. */
export interface HostUplink extends Uplink {
  /** The attempt's span, until it ends. */
  readonly openSpan: Span | undefined;
  readonly streams: JobStreams;
  /** Whether an event of this type would be heard. */
  wants(type: TaskEvent['type']): boolean;
  announce(news: News): void;
  /** Calls `work` in the caller's asynchronous context, under the attempt's span. */
  enter(work: () => void): void;
}

/** A call, as executors see it. */
export interface Job {
  readonly task: Definition;
  /** What errors call it. */
  readonly name: string;
  /** Its position in the order of submission. */
  readonly number: number;
  /** How many of its ancestors hold a worker. */
  readonly level: number;
  readonly policy: Readonly<
    Record<'timeout' | 'stallTimeout' | 'slowAfter' | 'grace' | 'priority', number>
  > & {
    readonly highWaterMark: Window;
  };
  readonly key: string | undefined;
  /** Whether it is for the worker that its key belongs to. */
  readonly sticky: boolean;
  /** Whether the items of its result are wanted, as a stream. */
  readonly yields: boolean;
  /** Whether it or an ancestor has an attempt left after the present one. */
  readonly mayBeRetried: boolean;
  readonly submittedAt: number;
  /** When its deadline passes, or `Infinity`. */
  readonly dueAt: number;
  /** As the caller gave it, for an executor that shares references. */
  readonly input: unknown;
  /** A snapshot, for an executor that has a `crossing`. */
  readonly packed: Packed;
  readonly brief: Brief;
  /** Whether a worker can work out its execution from its number. */
  readonly topLevel: boolean;
  /** Who will look at its result. One that is only for a caller in a worker may stay `Sealed`, or in that worker. */
  readonly resultFor: 'host' | 'worker' | 'both';
  readonly uplink: HostUplink;

  /** What its task's `describe` says of the input. It runs the user's code, and never throws. */
  describe(): unknown;
  /** Stops the job if its deadline has passed, or its cancel is on its way. Call it before handing an attempt to a worker. */
  stopIfDue(): void;
  /** Ends it unstarted, as it has less time left than the `usualMs` that its task takes. */
  shed(usualMs: number): void;
}
