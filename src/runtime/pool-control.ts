import { addAbortListener } from 'node:events';
import { integer, misuse, parseOptions } from '../../supervisor/base/options.js';
import { DEFAULT_BACKOFF } from '../../supervisor/base/backoff.js';
import { now } from '../../supervisor/base/clock.js';
import { deferred } from '../../supervisor/base/deferred.js';
import { settlesWithin } from '../../supervisor/base/wait.js';
import type { Executor } from '../../workers/attempt/executor.js';
import { Pool } from '../../workers/pool/pool.js';
import { poolStopped } from '../../workers/pool/reload.js';
import { definitionOf, type Definition, type Task } from '../../workers/task/definition.js';
import type { Outcome } from '../../workers/task/execution.js';
import { CALL_RULES, checkPlacement, type CallOptions, type CallPolicy } from '../../workers/task/policy.js';
import { packAs, Sealed } from '../../workers/values/values.js';
import type { Calls } from './call/calls.js';
import { TOP } from './call/origin.js';
import type { Pools } from './pools.js';
import { ACTOR_LEVEL, ADOPTED_LEVEL } from './routing/role.js';
import { amend } from './routing/route.js';

export type BroadcastOptions = Pick<CallOptions, 'timeout' | 'deadline' | 'grace' | 'signal' | 'metadata'>;

/** One pool of threads or processes. Its members may be destructured. */
export interface PoolControl {
  /** Sets its `size`. It resolves when any workers too many have finished their tasks and gone. */
  readonly resize: (size: number) => Promise<void>;
  /**
   * Rolls its workers over to the code now on disk. If a new worker cannot load the pool's tasks, it rejects and the old
   * workers stay. Calls made after it resolves see only new code.
   */
  readonly reload: () => Promise<void>;
  /** Runs a task once on every live worker, ahead of the calls that are waiting, and gives the outcomes. */
  readonly broadcast: <Input, Output>(
    task: Task<Input, Output>,
    ...call: undefined extends Input
      ? [input?: NoInfer<Input>, options?: BroadcastOptions]
      : [input: NoInfer<Input>, options?: BroadcastOptions]
  ) => Promise<Outcome<Output>[]>;
}

const { timeout, deadline, grace, signal, metadata } = CALL_RULES;
const BROADCAST_RULES = { timeout, deadline, grace, signal, metadata };
const ONCE = { attempts: 1, on: [], backoff: DEFAULT_BACKOFF };

/**
 * A broadcast may hold every worker, so its descendants have lanes of their own. It replaces the workers of those instead
 * of running on them, or each broadcast would need deeper lanes than the last.
 */
const BROADCAST_LEVEL = ADOPTED_LEVEL / 2;

function servesBroadcasts(level: number): boolean {
  return level % ACTOR_LEVEL >= BROADCAST_LEVEL && level % ACTOR_LEVEL < ADOPTED_LEVEL;
}

function localPool(name: string, pools: Pools): Pool {
  const pool = pools.get(name);
  if (pool instanceof Pool) return pool;
  throw misuse(
    `Pool "${name}" is on other machines, and cannot be resized, reloaded or broadcast to from here.`,
  );
}

let lastChange = 0;

/** @internal */
export function controlOf(
  name: string,
  pools: Pools,
  calls: Pick<Calls, 'open' | 'route' | 'live' | 'shared'>,
): PoolControl {
  const pool = localPool(name, pools);

  const checkOpen = (): void => {
    if (pool.closed) throw poolStopped(name);
  };

  /** Workers do not keep the process alive, so this does while it waits for them. */
  async function change(make: () => Promise<void>): Promise<void> {
    checkOpen();
    const reason = `change ${++lastChange} of a pool`;
    calls.live.hold(reason, true);
    try {
      await make();
    } finally {
      calls.live.hold(reason, false);
    }
  }

  async function reload(): Promise<void> {
    if (pools.serial) return;
    await pool.reload();
    // Wherever it runs, it may have a child on the old code.
    calls.shared.close();
  }

  async function broadcast(task: Definition, input: unknown, given: CallPolicy): Promise<Outcome[]> {
    const madeAt = now();
    const options = { ...given, pool: name, retry: ONCE };
    // One snapshot serves them all, so nothing in it can be moved.
    const packed = packAs(task.address.name, 'input', input, { ...pool.crossing, move: false });
    let overdue = false;

    function callOn(executor: Executor, level: number): Promise<Outcome> {
      const { promise, resolve } = deferred<Outcome>();
      const origin = { kind: 'broadcast', executor, madeAt } as const;
      const call = calls.open(task, new Sealed(packed.keep()), options, { settled: resolve }, origin);
      call.lift({ level: level - (level % ACTOR_LEVEL) + BROADCAST_LEVEL, lifts: 0 });
      if (overdue) call.expire();
      return promise;
    }

    try {
      if (pools.serial) return [await callOn(pools.executorOf(name), 0)];
      // The workers that are about to take over may have read what this is meant to replace.
      if (pool.reloading) {
        const { deadline } = amend(calls.route(task, undefined, options, TOP).terms, options);
        overdue = !(await endsWithin(pool.reloading, deadline, options.signal));
        checkOpen();
      }
      const all = pool.everyWorker(task);
      for (const place of all) if (servesBroadcasts(place.level)) place.replace();
      const places = all.filter(({ level }) => !servesBroadcasts(level));
      return Promise.all(places.map((place) => callOn(place, place.level))).then((outcomes) =>
        outcomes.filter((_, index) => !places[index]!.missed),
      );
    } finally {
      packed.release();
    }
  }

  return {
    resize: (size) => change(() => pool.resize(integer(1)(size, 'size'))),
    reload: () => change(reload),
    async broadcast(given, input?: unknown, callOptions?: unknown) {
      const task = definitionOf(given);
      const options = parseOptions(BROADCAST_RULES, callOptions);
      checkPlacement(task, { pool: name });
      checkOpen();
      return broadcast(task, input, options) as never;
    },
  };
}

/** Waits for `work` or for `signal`. False if `ms` pass first. */
async function endsWithin(work: Promise<void>, ms: number, signal?: AbortSignal): Promise<boolean> {
  const aborted = deferred();
  const listener = signal && addAbortListener(signal, () => aborted.resolve());
  const inTime = await settlesWithin(Promise.race([work, aborted.promise]), ms);
  listener?.[Symbol.dispose]();
  return inTime;
}
