import { duration } from '../../supervisor/base/duration.js';
import { SupervisorError } from '../../supervisor/base/errors.js';
import {
  invalidOption,
  misuse,
  parseOptions,
  suggest,
  text,
  type Rule,
} from '../../supervisor/base/options.js';
import type { ManagedPool } from '../../workers/attempt/executor.js';
import { inspectWorker, type Inspection } from '../../workers/pool/inspection.js';
import { Pool } from '../../workers/pool/pool.js';
import type { Worker } from '../../workers/pool/worker/worker.js';

const PROFILE_MS = 5000;
/** A profile is held in memory, at both ends, and grows by a thousand samples a second. */
const LONGEST_PROFILE_MS = 60_000;

const profileLength: Rule<number> = (value, name) => {
  const ms = duration(value, name);
  if (ms > 0 && ms <= LONGEST_PROFILE_MS) return ms;
  throw invalidOption(name, `more than 0 and at most ${LONGEST_PROFILE_MS / 1000}s`, value);
};

/** As JSON, it is a `.cpuprofile` file. */
export interface CpuProfile {
  nodes: {
    id: number;
    callFrame: {
      functionName: string;
      scriptId: string;
      url: string;
      lineNumber: number;
      columnNumber: number;
    };
    hitCount?: number;
    children?: number[];
  }[];
  /** In microseconds. */
  startTime: number;
  endTime: number;
  samples?: number[];
  timeDeltas?: number[];
}

/** @internal */
export async function inspect(pools: readonly ManagedPool[], workerId: unknown): Promise<Inspection> {
  return inspectWorker(findWorker(pools, workerId));
}

/** @internal */
export async function profile(
  pools: readonly ManagedPool[],
  workerId: unknown,
  options: unknown,
): Promise<CpuProfile> {
  const { duration: ms = PROFILE_MS } = parseOptions({ duration: profileLength }, options);
  return findWorker(pools, workerId).inspector.profile(ms);
}

function findWorker(pools: readonly ManagedPool[], workerId: unknown): Worker {
  const id = text(workerId, 'workerId');
  const workers = pools.flatMap((pool) => (pool instanceof Pool ? [...pool.workers] : []));
  // A child's worker has the id of its predecessor, which may not have exited yet.
  const worker = workers.findLast((each) => each.id === id);
  if (worker) return worker;

  const remote = pools.find(
    (pool) => !(pool instanceof Pool) && pool.health().workers.some((node) => node.id === id),
  );
  if (remote)
    throw misuse(
      `Worker ${id} is a node of pool "${remote.name}". Ask that node's own supervisor or monitor about its workers.`,
    );
  const ids = workers.slice(0, 50).map((each) => each.id);
  const hint = ids.length > 0 ? suggest(id, ids) : 'No worker is running.';
  throw new SupervisorError('ERR_WORKER_NOT_FOUND', `There is no live worker "${id}". ${hint}`, {
    worker: id,
  });
}
