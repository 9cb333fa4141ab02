import { duration } from '../../../supervisor/base/duration.js';
import {
  integer,
  invalidOption,
  limit,
  misuse,
  parseOptions,
  type Rule,
} from '../../../supervisor/base/options.js';
import type { Launch } from '../../../supervisor/spec.js';
import type { KeyedInput } from '../actors/body.js';
import type { ActorDefinition } from '../actors/definition.js';
import type { ActorRegistry } from '../actors/registry.js';
import type { Calls } from '../call/calls.js';
import type { OwnPools } from './resident.js';
import { Shard } from './shard.js';

/** No more calls than this run in one worker at once, however many objects it may have. */
const MOST_RUNNING = 1_000_000;

const RULES = { workers: integer(1), idleTimeout: duration, maxActive: limit(1) };

export type Keyed = Record<keyof typeof RULES, number>;

export const keyedRule: Rule<Keyed> = (value, name) => {
  const { workers = 1, idleTimeout = 300_000, maxActive = 100_000 } = parseOptions(RULES, value, name);
  if (maxActive < workers)
    throw invalidOption(`${name}.maxActive`, `at least the number of workers, ${workers}`, maxActive);
  return { workers, idleTimeout, maxActive };
};

interface Parts {
  readonly calls: Pick<Calls, 'open'>;
  readonly pools: OwnPools;
  readonly registry: Pick<ActorRegistry, 'open' | 'vacate'>;
}

/** A keyed actor has started when its workers have loaded it. It replaces them by itself, so it never exits. */
export function keyedLauncher(actor: ActorDefinition, args: unknown, keyed: Keyed, parts: Parts): Launch {
  const { workers, idleTimeout } = keyed;
  const { calls, pools, registry } = parts;
  if (!actor.mayBeKeyed)
    throw misuse(
      `Actor "${actor.task.address.name}" was defined with an older overtree, and cannot be keyed. Update that copy.`,
    );
  const maxActive = Math.floor(keyed.maxActive / workers);

  return async ({ path, signal }) => {
    const input: KeyedInput = { '~overtree.keyed': { path, idleTimeout, maxActive }, args };
    const plan = { actor, input, path, places: Math.min(maxActive, MOST_RUNNING) };
    const shards = Array.from({ length: workers }, (_, index) => new Shard(plan, index, calls, pools));
    const all = async (action: (shard: Shard) => Promise<void>): Promise<void> =>
      void (await Promise.all(shards.map(action)));
    const kill = (): Promise<void> => all((shard) => shard.kill());
    signal.addEventListener('abort', () => void kill());
    try {
      await all((shard) => shard.start());
    } catch (error) {
      await kill();
      throw error;
    }

    const sum = (field: 'active' | 'lost'): number =>
      shards.reduce((total, shard) => total + shard[field], 0);
    const { maxQueue, maxQueueMb } = pools.settingsOf(actor.isolation);
    const mailboxes = registry.open(path, actor, {
      pools: shards.map(({ pool }) => pool),
      maxQueueMb,
      keyed: {
        census: () => ({ active: sum('active'), workersLost: sum('lost') }),
        letGo: () => shards.forEach((shard) => shard.letGo()),
      },
    });
    const capacity = Math.max(1, Math.floor(maxQueue / workers));
    for (const [index, shard] of shards.entries()) shard.serve(mailboxes[index]!, capacity);
    return {
      stop() {
        const stopped = all((shard) => shard.stop());
        registry.vacate(mailboxes[0]!);
        return stopped;
      },
      kill,
    };
  };
}
