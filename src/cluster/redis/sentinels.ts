import { ignore } from '../../../supervisor/base/deferred.js';
import type { ServerAddress } from './address.js';
import { RedisConnection } from './connection.js';
import type { Peers } from './peers.js';

/**
 * A connection to each Sentinel, not yet open, which calls `onSwitch` once for each failover. An old primary may be
 * silent, or go on taking writes for many seconds. ioredis's `failoverDetector` would keep an idle process alive.
 */
export function watchSentinels(
  peers: Peers,
  address: ServerAddress,
  onSwitch: () => void,
): RedisConnection<ServerAddress>[] {
  let latest = '';
  return address.sentinels.map((sentinel) => {
    const connection = new RedisConnection(peers, sentinel);
    const { redis } = connection;
    redis.on('ready', () => void redis.subscribe('+switch-master').catch(ignore));
    // The message is the primary's name, its old address and its new one. Every Sentinel sends the same.
    redis.on('message', (_, message: string) => {
      if (message === latest || !message.startsWith(`${address.primary} `)) return;
      latest = message;
      onSwitch();
    });
    return connection;
  });
}
