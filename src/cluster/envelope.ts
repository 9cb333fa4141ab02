/**
 * A job as it is stored in Redis. Jobs outlast deployments, so every later release must open every version of
 * this. Whatever else changes, an envelope keeps `v` and `caller`, so that a node can say that it is too old.
 */
import { toError } from '../../supervisor/errors.js';
import { isRecord } from '../../supervisor/options.js';
import { LENIENTLY, pack, unpack, type Brief, type Job, type Packed } from '../extension.js';
import { tooLarge, unknownVersion, unreadable } from './errors.js';

export const VERSION = 1;

/** The most that an input with its metadata, a result, an event or a log line may be, once serialised. */
export const MOST_BYTES = 8 * 2 ** 20;

/** A packed value within JSON: JSON text (empty for `undefined`), or V8's format in base64. */
export type Encoded = string | { readonly v8: string };

/** The job's data. The job's name is the task's, and all that a node is told about what to run. */
export interface Envelope {
  readonly v: typeof VERSION;
  /** Whose mailbox to write to. */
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
}

export interface Contents {
  readonly input: unknown;
  readonly brief: Brief;
  readonly policy: Job['policy'];
}

export function encode(packed: Packed): Encoded {
  if (typeof packed === 'string') return packed;
  const { buffer, byteOffset, byteLength } = packed as Uint8Array;
  return { v8: Buffer.from(buffer, byteOffset, byteLength).toString('base64') };
}

/** For errors, events and log lines, which cross without whatever in them cannot. */
export function encodeLeniently(value: unknown): Encoded {
  return encode(pack(value, LENIENTLY));
}

export function decode(encoded: Encoded): unknown {
  return unpack(typeof encoded === 'string' ? encoded : Buffer.from(encoded.v8, 'base64'));
}

export function sizeOf(encoded: Encoded): number {
  return typeof encoded === 'string' ? Buffer.byteLength(encoded) : Buffer.byteLength(encoded.v8, 'base64');
}

/** Throws `ERR_LIMIT`. */
export function seal(caller: string, { execution, attempt, span, policy, packed, metadata }: Job): Envelope {
  const values = { input: encode(packed), metadata: encodeLeniently(metadata) };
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
  };
}

/** Undefined for a job that overtree did not make. */
export function callerOf(data: unknown): string | undefined {
  return isRecord(data) && typeof data.caller === 'string' ? data.caller : undefined;
}

/** Throws `ERR_ENVELOPE`. */
export function open(task: string, data: unknown): Contents {
  const { v, execution, attempt, span, input, metadata, timeout, grace, priority } = data as Envelope;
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
      },
      policy: { timeout: timeout ?? Infinity, grace: grace ?? Infinity, priority },
    };
  } catch (cause) {
    throw unreadable(task, 'job', toError(cause));
  }
}
