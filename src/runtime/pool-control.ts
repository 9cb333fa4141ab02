import { integer, misuse, parseOptions } from '../../supervisor/base/options.js';
import { DEFAULT_BACKOFF } from '../../supervisor/base/backoff.js';
import { deferred } from '../../supervisor/base/deferred.js';
import type { Executor } from '../../workers/attempt/executor.js';
import { Pool } from '../../workers/pool/pool.js';
import { poolStopped } from '../../workers/pool/reload.js';
import { definitionOf, type Definition, type Task } from '../../workers/task/definition.js';
import type { Outcome } from '../../workers/task/execution.js';
import { CALL_RULES, checkPlacement, type CallOptions, type CallPolicy } from '../../workers/task/policy.js';
import { packAs, Sealed } from '../../workers/values/values.js';
import type { Calls } from './call/calls.js';
import type { Pools } from './pools.js';
import { ACTOR_LEVEL, ADOPTED_LEVEL } from './routing/role.js';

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

let lastChange = 0;

/** @internal */
export function controlOf(name: string, pools: Pools, calls: Pick<Calls, 'open' | 'live'>): PoolControl {
  const pool = pools.get(name);
  if (!(pool instanceof Pool))
    throw misuse(
      `Pool "${name}" is on other machines, and cannot be resized, reloaded or broadcast to from here.`,
    );

  const checkOpen = (): void => {
    if (pool.finished) throw poolStopped(name);
  };

  /** Workers do not keep the process alive, so this does while it waits for them. */
  async function change(make: () => Promise<void> | undefined): Promise<void> {
    checkOpen();
    const reason = `change ${++lastChange} of a pool`;
    calls.live.hold(reason, true);
    try {
      await make();
    } finally {
      calls.live.hold(reason, false);
    }
  }

  function call(
    task: Definition,
    input: unknown,
    options: CallPolicy,
    executor: Executor,
    level: number,
  ): Promise<Outcome> {
    const { promise, resolve } = deferred<Outcome>();
    const placed = { ...options, pool: name, retry: ONCE };
    calls
      .open(task, input, placed, { settled: resolve }, { kind: 'broadcast', executor })
      .lift({ level: level - (level % ACTOR_LEVEL) + BROADCAST_LEVEL, lifts: 0 });
    return promise;
  }

  return {
    resize: (size) => change(() => pool.resize(integer(1)(size, 'size'))),
    reload: () => change(() => (pools.serial ? undefined : pool.reload())),
    async broadcast(given, input?: unknown, callOptions?: unknown) {
      const task = definitionOf(given);
      const options = parseOptions(BROADCAST_RULES, callOptions);
      checkPlacement(task, { pool: name });
      checkOpen();
      // One snapshot serves them all, so nothing in it can be moved.
      const packed = packAs(task.address.name, 'input', input, { ...pool.crossing, move: false });
      if (pools.serial)
        return [await call(task, new Sealed(packed), options, pools.executorOf(name), 0)] as never;
      // The workers that are about to take over may have read what this is meant to replace.
      if (pool.reloading) await pool.reloading;
      const all = pool.everyWorker(task);
      for (const place of all) if (servesBroadcasts(place.level)) place.replace();
      const places = all.filter(({ level }) => !servesBroadcasts(level));
      const outcomes = places.map((place) =>
        call(task, new Sealed(packed.keep()), options, place, place.level),
      );
      packed.release();
      return (await Promise.all(outcomes)).filter((_, index) => !places[index]!.missed) as never;
    },
  };
}
