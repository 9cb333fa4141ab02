import { isAbsolute } from 'node:path';
import { duration, positiveDuration, type Duration } from '../../supervisor/base/duration.js';
import {
  anything,
  integer,
  invalidOption,
  limit,
  list,
  megabytes,
  misuse,
  oneOf,
} from '../../supervisor/base/options.js';
import { parseOptions, record, rule, text, type Rule } from '../../supervisor/base/options.js';
import { BY_BYTES, BY_THREAD_COPY, pack } from '../values/values.js';
import { toError } from '../../supervisor/base/errors.js';
import { defaultQueueMb } from '../attempt/queued-bytes.js';
import { usableCpus } from './cpus.js';

export interface PoolOptions {
  /** Needed by every pool but `thread` and `process`. */
  isolation?: 'thread' | 'process';
  /** The most workers for top-level calls. Children get as many again at each depth. Default: the CPUs that this container may use. */
  size?: number;
  /** Workers that are started with the supervisor and kept. Default 0. */
  min?: number;
  /** Default `'60s'`. */
  idleTimeout?: Duration;
  /** Warm standbys that take over at once after a kill. Default 0. */
  spare?: number;
  /** Tasks at once per worker, which then share its fate. Default 1. */
  concurrency?: number;
  /** Waiting tasks. Default 1,000,000. */
  maxQueue?: number;
  /** The inputs of waiting tasks, in megabytes. Default: a quarter of the memory that this container may use. */
  maxQueueMb?: number;
  /** The heap that one result or event may take on the host. Binary data takes none. Default: a quarter of that heap. */
  maxResultMb?: number;
  /** Resident memory per worker, buffers included. Process pools only. Default: none. */
  memoryMb?: number;
  /** Replace a worker after this many tasks. Default: none. */
  maxTasks?: number;
  /** For starting a worker, and for loading a module and its `setup`. Default `'30s'`. */
  startTimeout?: Duration;
  /** Replaces the host's environment. */
  env?: Record<string, string | undefined>;
  /** Replaces the host's Node flags. */
  execArgv?: readonly string[];
  /** The absolute path of the Node binary that runs the workers. Process pools only. Default: the host's. */
  execPath?: string;
  /** Becomes `workerData` of `node:worker_threads` in a process, and `Piscina.workerData` on a thread. */
  workerData?: unknown;
}

const RULES = {
  isolation: oneOf('thread', 'process'),
  size: integer(1),
  min: integer(0),
  idleTimeout: duration,
  spare: integer(0),
  concurrency: integer(1),
  maxQueue: limit(0),
  maxQueueMb: megabytes,
  maxResultMb: megabytes,
  memoryMb: integer(1),
  maxTasks: limit(1),
  startTimeout: positiveDuration,
  env: record as Rule<NodeJS.ProcessEnv>,
  execArgv: (value: unknown, name: string) => list(value, name).map((flag) => text(flag, name)),
  execPath: rule<string>('an absolute path', (value) => typeof value === 'string' && isAbsolute(value)),
  workerData: anything,
};

const DEFAULTS = {
  min: 0,
  idleTimeout: 60_000,
  spare: 0,
  concurrency: 1,
  maxQueue: 1_000_000,
  maxTasks: Infinity,
  startTimeout: 30_000,
};

export type PoolSettings = ReturnType<typeof poolSettings> & {
  /** The path of the child in the tree that has the pool to itself, if one has. */
  readonly owner?: string;
};

export function poolSettings(name: string, options: unknown, where = `pools.${name}`) {
  const given = parseOptions(RULES, options, where);
  const builtIn = name === 'thread' || name === 'process' ? name : undefined;
  const { isolation = builtIn, min = 0, size = Math.max(min, usableCpus()) } = given;
  if (!isolation || (builtIn && isolation !== builtIn)) {
    throw invalidOption(
      `${where}.isolation`,
      builtIn ? `'${builtIn}'` : "'thread' or 'process'",
      given.isolation,
    );
  }
  if (min > size) throw invalidOption(`${where}.min`, `at most the pool's size, ${size}`, min);
  const unfit = isolation === 'thread' && unfitForThreads(given);
  if (unfit) {
    throw misuse(
      `Option "${where}.${unfit[0]}" cannot be kept on threads, which share the host's ${unfit[1]}. Use isolation 'process'.`,
    );
  }
  try {
    pack(given.workerData, isolation === 'thread' ? BY_THREAD_COPY : BY_BYTES);
  } catch (error) {
    throw misuse(`Option "${where}.workerData" must be plain data; it holds ${toError(error).message}.`);
  }
  return { ...DEFAULTS, maxQueueMb: defaultQueueMb(), ...given, name, isolation, size };
}

/** An option that only a process can honour, and what a thread has in common with the host instead. */
function unfitForThreads({
  memoryMb,
  execPath,
  env,
}: Pick<PoolOptions, 'memoryMb' | 'execPath' | 'env'>): [option: string, shared: string] | undefined {
  if (memoryMb !== undefined) return ['memoryMb', 'memory'];
  if (execPath !== undefined) return ['execPath', 'executable'];
  if (env?.TZ && env.TZ !== process.env.TZ && zoneOf(env.TZ) !== zoneOf(undefined))
    return ['env.TZ', 'time zone'];
  return undefined;
}

/** A time zone's usual name, or the host's. */
function zoneOf(timeZone: string | undefined): string | undefined {
  try {
    return new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;
  } catch {
    return timeZone;
  }
}
