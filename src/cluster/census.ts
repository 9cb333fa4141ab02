/** How nodes show themselves to `health()`. No guarantee rests on it. */
import { isRecord } from '../../supervisor/base/options.js';
import type { WorkerHealth } from '../index.js';
import type { RedisConnection } from './redis/connection.js';
import { script } from './redis/script.js';
import { LONGEST_LEASE_MS } from './letters/protocol.js';

export interface NodeRecord extends Pick<
  WorkerHealth,
  'id' | 'pid' | 'completed' | 'memoryMb' | 'utilization'
> {
  readonly draining: boolean;
  readonly concurrency: number;
  readonly tasks: readonly (WorkerHealth['tasks'][number] & { readonly caller: string })[];
}

/** It begins with a write that takes no memory, so that a server that is full still shows its nodes. */
const enrol = script(
  'enrol',
  `redis.call('DEL', KEYS[1])
   redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
   redis.call('SADD', KEYS[2], ARGV[1])
   redis.call('PEXPIRE', KEYS[2], ARGV[4])`,
);

/** The record lapses after `lease`, by the server's clock. */
export async function announce(
  connection: RedisConnection,
  record: NodeRecord,
  lease: number,
): Promise<void> {
  const { address } = connection;
  const keys = [address.key(`node:${record.id}`), address.key('nodes')];
  await connection.ask((redis) =>
    enrol(redis, keys, [record.id, JSON.stringify(record), Math.ceil(lease), LONGEST_LEASE_MS]),
  );
}

export async function resign(connection: RedisConnection, id: string): Promise<void> {
  const { address } = connection;
  await connection.ask((redis) =>
    Promise.all([redis.del(address.key(`node:${id}`)), redis.srem(address.key('nodes'), id)]),
  );
}

/** Lists the nodes that are alive, and strikes out those that are not. */
export function takeCensus(connection: RedisConnection): Promise<NodeRecord[]> {
  const { address } = connection;
  return connection.ask(async (redis) => {
    const ids = (await redis.smembers(address.key('nodes'))).sort();
    if (ids.length === 0) return [];
    const records = await redis.mget(ids.map((id) => address.key(`node:${id}`)));
    const lapsed = ids.filter((_, index) => !records[index]);
    // A server that is read-only still has a census to give.
    if (lapsed.length > 0) await Promise.allSettled([redis.srem(address.key('nodes'), lapsed)]);
    return records.map(parse).filter(isNodeRecord);
  });
}

function parse(text: string | null): unknown {
  try {
    return text && JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A record that is damaged, or of a shape that this release does not know, must not break `health()`. */
function isNodeRecord(record: unknown): record is NodeRecord {
  if (!isRecord(record)) return false;
  const { id, pid, concurrency, completed, memoryMb, utilization, tasks } = record;
  return (
    typeof id === 'string' &&
    [pid, concurrency, completed, memoryMb, utilization].every(Number.isFinite) &&
    Array.isArray(tasks) &&
    tasks.every(isRecord)
  );
}
