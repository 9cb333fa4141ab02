/**
 * A job as it is stored in Redis. Jobs outlast deployments, so every later release must open every version of
 * this. Whatever else changes, an envelope keeps `v` and `caller`, so that a node can say that it is too old.
 * Version 1 is frozen, with the values in it (see `shared/stored/values.ts`) and the messages of `letters/protocol.ts`.
 */
import { toError } from '../../../supervisor/base/errors.js';
import { isRecord } from '../../../supervisor/base/options.js';
import { unpackCopy, type Brief, type Job } from '../../extension.js';
import { tooLarge, unknownVersion, unreadable } from '../errors.js';
import { decode, encodeLeniently, encodePlain, sizeOf, type Encoded } from '../../shared/stored/values.js';

export const VERSION = 1;

/** The most that an input with its metadata, a result, an event or a log line may be, once serialised. */
export const MOST_BYTES = 8 * 2 ** 20;

/** The job's data. The job's name is the task's, and all that a node is told about what to run. */
export interface Envelope {
  readonly v: typeof VERSION;
  /** Whom to write letters to. */
  readonly caller: string;
  readonly execution: Brief['execution'];
  readonly attempt: number;
  readonly span: Brief['span'];
  readonly input: Encoded;
  readonly metadata: Encoded;
  /** Milliseconds, or null for no limit. */
  readonly timeout: number | null;
  readonly grace: number | null;
  readonly priority: number;
  /** Of a call in a run. A node of a release that has no journal passes it over. */
  readonly idempotencyKey?: string;
}

export interface Contents {
  readonly input: unknown;
  readonly brief: Brief;
  readonly policy: Pick<Job['policy'], 'timeout' | 'grace' | 'priority'>;
}

/** Throws `ERR_LIMIT`. */
export function seal(caller: string, { brief, policy, packed }: Job): Envelope {
  const { execution, attempt, span, metadata, idempotencyKey } = brief;
  const values = { input: encodePlain(unpackCopy(packed)), metadata: encodeLeniently(metadata) };
  const bytes = sizeOf(values.input) + sizeOf(values.metadata);
  if (bytes > MOST_BYTES) throw tooLarge(execution.name, 'input', bytes, MOST_BYTES);
  const [timeout = null, grace = null] = [policy.timeout, policy.grace].map((ms) =>
    ms < Infinity ? ms : null,
  );
  return {
    v: VERSION,
    caller,
    execution,
    attempt,
    span,
    ...values,
    timeout,
    grace,
    priority: policy.priority,
    ...(idempotencyKey !== undefined && { idempotencyKey }),
  };
}

/** Undefined for a job that overtree did not make. */
export function callerOf(data: unknown): string | undefined {
  return isRecord(data) && typeof data.caller === 'string' ? data.caller : undefined;
}

/** Throws `ERR_ENVELOPE`. */
export function open(task: string, data: unknown): Contents {
  const { v, execution, attempt, span, input, metadata, timeout, grace, priority, idempotencyKey } =
    data as Envelope;
  if (v !== VERSION) throw unknownVersion(task, v, VERSION);
  try {
    const { id, name, parentId, chain, depth } = execution;
    return {
      input: decode(input),
      brief: {
        execution: { id, name, parentId, chain: [...chain], depth },
        attempt,
        span,
        metadata: decode(metadata) as Brief['metadata'],
        ...(typeof idempotencyKey === 'string' && { idempotencyKey }),
      },
      policy: { timeout: timeout ?? Infinity, grace: grace ?? Infinity, priority },
    };
  } catch (cause) {
    throw unreadable(task, 'job', toError(cause));
  }
}
