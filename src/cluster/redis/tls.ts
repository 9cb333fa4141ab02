import { isIP } from 'node:net';
import { createSecureContext, type ConnectionOptions } from 'node:tls';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import {
  boolean,
  callback,
  isRecord,
  misuse,
  parseOptions,
  text,
  type Rule,
} from '../../../supervisor/base/options.js';

/** As for `tls.connect()`. `servername` defaults to the URL's host. */
export type RedisTlsOptions = Pick<
  ConnectionOptions,
  'ca' | 'cert' | 'key' | 'passphrase' | 'servername' | 'rejectUnauthorized' | 'checkServerIdentity'
>;

/** A rule whose message leaves the value out, since it may be a private key. */
function secret<T>(expected: string, test: (value: unknown) => boolean): Rule<T> {
  return (value, name) => {
    if (test(value)) return value as T;
    throw misuse(`Option "${name}" must be ${expected}.`);
  };
}

const isPem = (value: unknown): boolean =>
  (typeof value === 'string' || Buffer.isBuffer(value)) && value.includes('-----BEGIN ');

// Node passes over a `ca` that is not PEM, such as a file's name, and then trusts nobody.
const pem = secret<string | Buffer>('the contents of a PEM file, or an array of them', (value) =>
  [value].flat().every(isPem),
);

const RULES = {
  ca: pem,
  cert: pem,
  key: pem,
  passphrase: secret<string>('a string', (value) => typeof value === 'string'),
  servername: text,
  rejectUnauthorized: boolean,
  checkServerIdentity: callback<NonNullable<ConnectionOptions['checkServerIdentity']>>(),
};

/** Reads the certificates and the key at once, so that a bad one is an error and not an outage. */
export const tlsRule: Rule<ConnectionOptions> = (value, name) => {
  const given = secret('an object', isRecord)(value, name);
  const { ca, cert, key, passphrase, ...rest } = parseOptions(RULES, given, name);
  if (!cert !== !key) throw misuse(`Options "${name}.cert" and "${name}.key" must be given together.`);
  try {
    return { ...rest, secureContext: createSecureContext({ ca, cert, key, passphrase }) };
  } catch (error) {
    throw misuse(
      `Option "${name}" has a certificate or key that cannot be used: ${messageOf(toError(error))}.`,
    );
  }
};

/** The options for one client's sockets. Node sends no server name (SNI) unless it is given one, and no address is one. */
export function tlsTo(host: string | undefined, given: ConnectionOptions | undefined): object {
  return {
    ...(host && !isIP(host) && { servername: host }),
    ...given,
    // A handshake that fails can emit two errors. ioredis listens for one, and the second would end the process.
    // Node keeps a listener on a socket that has a signal, which also reaches those that ioredis and BullMQ hide.
    get signal() {
      return new AbortController().signal;
    },
  };
}
