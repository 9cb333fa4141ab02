/** Faults of ioredis 5 that would keep a stopped node's process alive, or fill its console. It has no public way round them. */
import type { Redis } from 'ioredis';
import { ignore } from '../../../supervisor/base/deferred.js';

interface Internals {
  socketTimeoutTimer?: NodeJS.Timeout;
  connector?: { connectToSentinel?: (...args: unknown[]) => Redis };
}

/** Mends `redis`, and the duplicates that BullMQ makes of it. The repairs do no harm in ioredis 6. */
export function mended(redis: Redis): Redis {
  const internals = redis as unknown as Internals;

  // The timer of `socketTimeout` outlives its socket. It would keep the process alive, or drop the next connection.
  redis.on('close', () => {
    clearTimeout(internals.socketTimeoutTimer);
    internals.socketTimeoutTimer = undefined;
  });

  // Nothing listens to the clients of `failoverDetector`, so each try at a Sentinel that is down would be printed.
  const { connector } = internals;
  const connect = connector?.connectToSentinel?.bind(connector);
  if (connector && connect) connector.connectToSentinel = (...args) => connect(...args).on('error', ignore);

  // Disconnected between two tries, it neither ends nor rejects its commands, and BullMQ would wait for both for ever.
  // It does both for a client that has yet to connect.
  const disconnect = redis.disconnect.bind(redis);
  redis.disconnect = (reconnect) => {
    if (!reconnect && redis.status === 'reconnecting') redis.status = 'wait';
    disconnect(reconnect);
  };

  const duplicate = redis.duplicate.bind(redis) as (...args: unknown[]) => Redis;
  return Object.assign(redis, { duplicate: (...args: unknown[]) => mended(duplicate(...args)) });
}
