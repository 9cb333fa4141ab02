// For a server that cannot be asked to pick its own port, or that must come back on the same one.
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Below those that the system hands out, one of which any connection could take before the server has started. */
const PORTS = { from: 20_000, to: 32_768 };

/**
 * A loopback port that nothing listens on. This process holds the UDP port of the same number until it ends, and so no
 * other call, here or in another process, is given it.
 */
export async function freePort({ from, to } = PORTS) {
  const first = randomInt(to - from);
  for (let tried = 0; tried < to - from; tried++) {
    const port = from + ((first + tried) % (to - from));
    const claim = createSocket('udp4').unref();
    try {
      await once(claim.bind(port, '127.0.0.1'), 'listening');
      const probe = createServer().listen(port, '127.0.0.1');
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      claim.close();
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
  throw new Error(`No port from ${from} up to ${to} is free.`);
}
