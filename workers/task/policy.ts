import {
  backoff,
  DEFAULT_BACKOFF,
  type Backoff,
  type BackoffOptions,
} from '../../supervisor/base/backoff.js';
import { duration, positiveDuration, type Duration } from '../../supervisor/base/duration.js';
import {
  boolean,
  callback,
  integer,
  isRecord,
  limit,
  list,
  misuse,
  number,
  oneOf,
  parseOptions,
} from '../../supervisor/base/options.js';
import { record, rule, text, type Parsed, type Rule } from '../../supervisor/base/options.js';
import type { Isolation, Metadata } from './execution.js';
import { key, type Key } from './keys.js';
import {
  breaker,
  perKey,
  taskLimit,
  type BreakerOptions,
  type LimitOptions,
  type PerKeyOptions,
} from './limits.js';
import { errorClasses, type ErrorClass } from '../values/error-classes.js';
import { DEFAULT_WINDOW, type Window } from '../values/streams.js';

/** What the classifier may know about a call's cost. */
export interface Hints {
  /** Expected CPU time. */
  cpuMs?: number;
  tools?: number;
  tokens?: number;
  /** It may run out of memory, crash natively, block in native code or start subprocesses. */
  requiresIsolation?: boolean;
}

export type RetryOn = 'error' | 'timeout' | 'crashed';

export interface RetryOptions {
  /** Including the first. */
  attempts: number;
  /** Which failures are retried. Default: all three. */
  on?: readonly RetryOn[] | ((error: Error & { code?: string }) => boolean);
  backoff?: BackoffOptions;
}

/** Set on the call, the task or the supervisor's `defaults`; the first of those wins. */
export interface PolicyOptions<Input = unknown> {
  /** Default `'auto'`: the classifier decides. */
  isolation?: Isolation | 'auto';
  /** A named pool. */
  pool?: string;
  hints?: Hints | ((input: Input) => Hints | undefined);
  /** Per attempt, from when the body starts. Default: none. */
  timeout?: Duration;
  /** For the whole call, from submission. Default: none. */
  deadline?: Duration;
  /** An attempt that runs this long gives one `task.slow` event, which says where it is, and goes on. Default: none. */
  slowAfter?: Duration;
  /** Between aborting `ctx.signal` and killing the worker. Default `'200ms'`. */
  grace?: Duration;
  /** Default: none. */
  retry?: RetryOptions;
  /** Higher first. Default 0. */
  priority?: number;
  /** How far a stream, in either direction, may run ahead of its reader. A number is bytes. Default: 1 MiB, and 1,024 items. */
  highWaterMark?: number | { bytes?: number; items?: number };
  /** How long the task may wait for its stream's reader, or for streamed input. Default `'60s'`. */
  stallTimeout?: Duration;
}

/** What only a task's definition can set. */
export interface TaskPolicyOptions<Input = unknown> extends PolicyOptions<Input> {
  /** Refuses calls for a while after repeated failures. Default: none. */
  breaker?: BreakerOptions;
  /** Classes whose errors keep their prototype for the caller, wherever the task ran. Default: none. */
  errors?: readonly ErrorClass[];
  /** Says which input it was, as `error.about` and in the log. Called only on a failure, a `task.slow` or an inspection. */
  describe?: (input: Input) => unknown;
  /** Whose call it is, such as a tenant's. Among waiting calls, keys take turns. */
  key?: (input: Input) => Key | undefined;
  /** For the task as a whole. */
  limit?: LimitOptions;
  /** For each key. */
  perKey?: PerKeyOptions;
  /** Sends a key's calls to one worker, for as long as that lives. Default false. */
  sticky?: boolean;
  /** A call whose id, within its key, is that of one in progress shares its outcome. */
  dedupe?: (input: Input) => Key | undefined;
  /** In a run: whether a call that was cut short, as by the death of its host, runs again. If not, it is `'crashed'`. Default true. */
  rerun?: boolean;
}

export interface CallOptions<Input = unknown> extends PolicyOptions<Input> {
  /** Cancels the call. */
  signal?: AbortSignal;
  metadata?: Metadata;
  /** In place of what the task's `key` function would give. */
  key?: Key;
}

export interface Retry {
  readonly attempts: number;
  readonly on: readonly RetryOn[] | ((error: Error) => boolean | Promise<boolean>);
  readonly backoff: Backoff;
}

const HINT_RULES = { cpuMs: number(0), tools: number(0), tokens: number(0), requiresIsolation: boolean };
const EVERY_FAILURE = ['error', 'timeout', 'crashed'] as const;
const retryOn = oneOf(...EVERY_FAILURE);

const RETRY_RULES = {
  attempts: limit(1),
  on: (value: unknown, name: string) =>
    typeof value === 'function'
      ? (value as Retry['on'])
      : list(value, name).map((item) => retryOn(item, name)),
  backoff,
};

const retry: Rule<Retry> = (value, name) => {
  const { attempts, on = EVERY_FAILURE, backoff = DEFAULT_BACKOFF } = parseOptions(RETRY_RULES, value, name);
  return { attempts: attempts ?? RETRY_RULES.attempts(attempts, `${name}.attempts`), on, backoff };
};

const hints: Rule<Hints | ((input: unknown) => unknown)> = (value, name) =>
  typeof value === 'function'
    ? (value as (input: unknown) => unknown)
    : parseOptions(HINT_RULES, value, name);

const WINDOW_RULES = { bytes: integer(1), items: integer(1) };

const highWaterMark: Rule<Window> = (value, name) => ({
  ...DEFAULT_WINDOW,
  ...(isRecord(value) ? parseOptions(WINDOW_RULES, value, name) : { bytes: WINDOW_RULES.bytes(value, name) }),
});

export const POLICY_RULES = {
  isolation: oneOf('auto', 'inline', 'thread', 'process'),
  pool: text,
  hints,
  timeout: positiveDuration,
  deadline: duration,
  slowAfter: positiveDuration,
  grace: duration,
  retry,
  priority: rule<number>('a finite number', Number.isFinite),
  highWaterMark,
  stallTimeout: positiveDuration,
};

export const TASK_POLICY_RULES = {
  ...POLICY_RULES,
  breaker,
  errors: errorClasses,
  describe: callback<(input: unknown) => unknown>(),
  key: callback<(input: unknown) => unknown>(),
  limit: taskLimit,
  perKey,
  sticky: boolean,
  dedupe: callback<(input: unknown) => unknown>(),
  rerun: boolean,
};

export const CALL_RULES = {
  ...POLICY_RULES,
  signal: rule<AbortSignal>(
    'an AbortSignal',
    (v) => typeof (v as AbortSignal | null)?.addEventListener === 'function',
  ),
  metadata: record as Rule<Metadata>,
  key,
};

export type Policy = Parsed<typeof POLICY_RULES>;
export type TaskPolicy = Parsed<typeof TASK_POLICY_RULES>;
export type CallPolicy = Parsed<typeof CALL_RULES> & {
  /** Set by `stream()`: the items of its result are wanted, and not the result. */
  yields?: boolean;
  /** What the task's `dedupe` function has given, for a call that comes from a worker without it. */
  dedupeId?: string;
  /** Set in a run: where its outcome is recorded, below its parent. */
  path?: string;
};

export const NO_OPTIONS: CallPolicy = Object.freeze({});

export function parseCallOptions(options: unknown): CallPolicy {
  return options === undefined ? NO_OPTIONS : parseOptions(CALL_RULES, options);
}

/** `isolation` and `pool` override as a pair. Undefined if `policy` sets neither. */
export function placementOf(policy: Policy): Pick<Policy, 'isolation' | 'pool'> | undefined {
  return policy.isolation === undefined && policy.pool === undefined ? undefined : policy;
}

/** Refuses to send a task elsewhere if there is no way to find it there. */
export function checkPlacement(
  { address, policy }: { address: { name: string; module?: string }; policy: Policy },
  options: Policy,
): void {
  if (address.module !== undefined) return;
  const { isolation = 'auto', pool } = placementOf(options) ?? policy;
  if (pool === undefined && (isolation === 'auto' || isolation === 'inline')) return;
  throw misuse(
    `Task "${address.name}" cannot run with ${pool === undefined ? `isolation '${isolation}'` : `pool "${pool}"`}: ` +
      'it has no "module". Add "module: import.meta.url" to its definition, and export it.',
  );
}

/** The hints for one input. A hints function that throws fails the call with what it threw. */
export function hintsFor(given: Policy['hints'], input: unknown): Hints | undefined {
  return typeof given === 'function' ? parseOptions(HINT_RULES, given(input), 'hints') : given;
}
