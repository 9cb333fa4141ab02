/** Who may talk to the servers that the subpaths start: anyone with the token, or without one, this machine. */
import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, Server } from 'node:http';
import { BlockList, isIPv6, type AddressInfo } from 'node:net';
import { misuse, rule, type Rule } from '../../supervisor/base/options.js';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** The rule for a `token` option. Its message never shows the value. */
export const bearerToken: Rule<string> = (value, name) => {
  if (typeof value === 'string' && /^[\x21-\x7e]+$/.test(value)) return value;
  throw misuse(
    `Option "${name}" must be a string of visible ASCII characters, not empty and with no spaces.`,
  );
};

/** The rule for a `port` option. 0 asks for any free port. */
export const portNumber = rule<number>(
  'a whole number from 0 to 65535',
  (value) => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= 65_535,
);

/** Whether `host` is `localhost` or a loopback address. No other name counts, whatever it resolves to. */
export function isLoopback(host: string): boolean {
  return host.toLowerCase() === 'localhost' || LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

/** Compares in constant time. Digests are compared, so that the token's length stays secret too. */
export function hasToken({ headers }: Pick<IncomingMessage, 'headers'>, token: string): boolean {
  const offered = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(offered), digest(token));
}

/**
 * The check for a loopback server that has no token. Any web page can have a browser send it requests, and read the
 * answers too by pointing its own name at 127.0.0.1 (DNS rebinding). `Host` or `Origin` then names the page's site.
 */
export function isLocalRequest({ headers: { host, origin } }: Pick<IncomingMessage, 'headers'>): boolean {
  const isLocal = (url: string): boolean =>
    URL.canParse(url) && isLoopback(new URL(url).hostname.replace(/^\[|\]$/g, ''));
  return host !== undefined && isLocal(`http://${host}`) && (origin === undefined || isLocal(origin));
}

/**
 * Listens, and resolves to the server's URL, with no trailing slash. An address that is not loopback is refused
 * unless there is a token. `caller` names the public function, for that message.
 */
export async function listen(
  caller: string,
  server: Server,
  { port, host = '127.0.0.1', token }: { port: number; host?: string; token?: string },
): Promise<string> {
  if (token === undefined && !isLoopback(host)) {
    throw misuse(
      `${caller} will not listen on "${host}" without a token, as other machines could reach it. ` +
        'Set "token", or leave "host" at 127.0.0.1.',
    );
  }
  await once(server.listen(port, host), 'listening');
  const bound = server.address() as AddressInfo;
  // A wildcard is no address to connect to, and it includes loopback.
  const address = { '0.0.0.0': '127.0.0.1', '::': '::1' }[bound.address] ?? bound.address;
  return `http://${isIPv6(address) ? `[${address}]` : address}:${bound.port}`;
}
