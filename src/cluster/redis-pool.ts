import { limit, megabytes } from '../../supervisor/base/options.js';
import { defaultQueueMb, definePool } from '../extension.js';
import type { PoolFactory } from '../index.js';
import { parseAddressed, type AddressOptions } from './redis/options.js';
import { RedisPool } from './caller/pool.js';

export interface RedisPoolOptions extends AddressOptions {
  /** This supervisor's tasks that may wait for a node. Default 1,000,000. */
  maxQueue?: number;
  /** Their inputs, in megabytes. Default: a quarter of the memory that this container may use. */
  maxQueueMb?: number;
}

/**
 * A value for `pools`, whose tasks run on whichever nodes serve `queue`. Nothing is loaded or connected until a
 * supervisor starts with it, and that supervisor starts even while Redis is away.
 */
export function redisPool(options: RedisPoolOptions): PoolFactory {
  const {
    address,
    maxQueue = 1_000_000,
    maxQueueMb = defaultQueueMb(),
  } = parseAddressed({ maxQueue: limit(1), maxQueueMb: megabytes }, options);
  return definePool((name, host) => new RedisPool(name, host, address, maxQueue, maxQueueMb));
}
