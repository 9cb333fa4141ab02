/** What of an event may leave the process. Fields are picked one by one, so that a new one is private until it is added here. */
import { isError, summaryOf, SupervisorError, type Evidence } from '../../supervisor/base/errors.js';
import type { Execution, Health, Outcome, SupervisorEvent } from '../index.js';

const MOST_CAUSES = 3;
const LONGEST_TEXT = 500;

/** Where a task was, without its stack or its `describe` data. */
const WHEREABOUTS = ['worker', 'pool', 'activity', 'busyWith'] as const;

interface ErrorSummary extends Pick<Evidence, (typeof WHEREABOUTS)[number]> {
  readonly name: string;
  readonly message: string;
  readonly code?: string;
  readonly cause?: ErrorSummary;
}

/** The fields of each event that go out as they are. */
const FIELDS = {
  'task.start': ['attempt', 'isolation'],
  'task.retry': ['attempt', 'delayMs', 'worker', 'pool'],
  'task.slow': ['attempt', 'runningMs', ...WHEREABOUTS],
  'task.end': [],
  'task.event': ['name'],
  'task.stray': [],
  'task.blocking': ['blockedMs', 'moved'],
  'worker.start': ['pool', 'worker'],
  'worker.exit': ['pool', 'worker', 'reason', 'exitCode', 'signal', 'detail'],
  'child.start': ['path', 'restarts'],
  'child.exit': ['path', 'reason'],
  'supervisor.giveUp': ['path', 'child'],
} as const satisfies { [Type in EventType]: readonly (keyof EventOf<Type>)[] };

export type EventType = SupervisorEvent['type'];
type EventOf<Type> = SupervisorEvent & { type: Type };
type OutcomeSummary = Omit<Outcome, 'value' | 'error'> & { readonly error?: ErrorSummary };

type Redacted<Type extends EventType> = Pick<
  EventOf<Type>,
  'type' | 'at' | (keyof EventOf<Type> & ('execution' | (typeof FIELDS)[Type][number]))
> &
  (Type extends 'task.end' ? { readonly outcome: OutcomeSummary } : { readonly error?: ErrorSummary });

/** The `data` of a server-sent event from `/events`. */
export type MonitorEvent =
  | { [Type in EventType]: Redacted<Type> }[EventType]
  | {
      readonly type: 'health';
      readonly at: number;
      readonly health: Health;
      /** Present if the monitor serves stacks and profiles. */
      readonly diagnostics?: true;
    }
  | { readonly type: 'dropped'; readonly at: number; readonly count: number };

export const EVENT_TYPES = Object.keys(FIELDS) as EventType[];

/** An event without results, event data, metadata, stacks, `describe` data or the fields that an error was given. */
export function toMonitorEvent(event: SupervisorEvent): MonitorEvent {
  const { execution, error, outcome } = event as { execution?: Execution; error?: Error; outcome?: Outcome };
  return {
    type: event.type,
    at: event.at,
    execution: execution && pick(execution, ['id', 'name', 'parentId', 'chain', 'depth']),
    ...pick(event, FIELDS[event.type]),
    error: summarize(error),
    outcome: outcome && {
      ...pick(outcome, ['id', 'status', 'attempts', 'durationMs', 'isolation', 'worker', 'pool']),
      error: summarize(outcome.error),
    },
  } as unknown as MonitorEvent;
}

function pick(from: object, keys: readonly string[]): object {
  return Object.fromEntries(keys.map((key) => [key, Reflect.get(from, key)]));
}

/** A cause that is not an Error is left out: it can be any value of the caller's. */
function summarize(error: unknown, depth = 0): ErrorSummary | undefined {
  if (!isError(error) || depth > MOST_CAUSES) return undefined;
  const text = (value: unknown) => (typeof value === 'string' ? value.slice(0, LONGEST_TEXT) : undefined);
  return {
    name: text(error.name) ?? 'Error',
    message: summaryOf(error).slice(0, LONGEST_TEXT),
    code: text((error as { code?: unknown }).code),
    // On a task's own error, fields of these names may hold anything.
    ...(error instanceof SupervisorError && pick(error, WHEREABOUTS)),
    cause: summarize(error.cause, depth + 1),
  };
}
