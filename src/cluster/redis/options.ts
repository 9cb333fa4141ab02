import { toError } from '../../../supervisor/base/errors.js';
import {
  anything,
  misuse,
  parseOptions,
  rule,
  type Parsed,
  type Rule,
} from '../../../supervisor/base/options.js';
import { withoutRedisUrls } from '../../shared/redact.js';
import { QueueAddress } from './address.js';
import { tlsRule, type RedisTlsOptions } from './tls.js';
import { redisUrl, usesTls } from './url.js';

export interface AddressOptions {
  /** `redis://[[user]:password@]host[:port][/db]`, or `rediss://` for TLS. There is no default. */
  url: string;
  /** Letters, digits, `_`, `.` and `-`. Callers and nodes that name the same queue form a cluster. */
  queue: string;
  /** The URLs of Sentinels, with their own password if they have one. The host of `url` is then the primary's name. */
  sentinels?: readonly string[];
  /** For `rediss://`: a private authority, a client certificate or another server name. */
  tls?: RedisTlsOptions;
}

const queueName = rule<string>(
  'a name of 1 to 100 letters, digits, "_", "." and "-"',
  (value) => typeof value === 'string' && /^[\w.-]{1,100}$/.test(value),
);

const sentinelList: Rule<URL[]> = (value, name) => {
  if (!Array.isArray(value) || value.length === 0)
    throw misuse(`Option "${name}" must be an array of at least one redis:// or rediss:// URL.`);
  const urls = value.map((each, index) => redisUrl(each, `${name}[${index}]`));
  if (new Set(urls.map(({ protocol, username, password }) => `${protocol}${username}:${password}`)).size > 1)
    throw misuse(`The URLs of option "${name}" must have the same scheme, user and password.`);
  if (urls.some(({ pathname, search }) => pathname.length > 1 || search))
    throw misuse(`The URLs of option "${name}" take no database or query. Put those in "url".`);
  return urls;
};

const ADDRESS_RULES = { url: anything, queue: anything, sentinels: sentinelList, tls: tlsRule };

/** `parseOptions` for options that hold an address. No message repeats a URL, wherever it was put by mistake. */
export function parseAddressed<Rules extends Record<string, Rule<unknown>>>(
  rules: Rules,
  options: unknown,
): Parsed<Rules> & { address: QueueAddress } {
  try {
    const parsed = parseOptions({ ...ADDRESS_RULES, ...rules }, options);
    return { ...parsed, address: addressOf(parsed) };
  } catch (error) {
    throw misuse(withoutRedisUrls(toError(error).message));
  }
}

function addressOf({ queue, sentinels = [], tls, ...given }: Parsed<typeof ADDRESS_RULES>): QueueAddress {
  const url = redisUrl(given.url, 'url');
  if (sentinels.length > 0 && url.port)
    throw misuse('With "sentinels", option "url" has the name of the primary as its host, and no port.');
  if (tls && ![url, ...sentinels].some(usesTls))
    throw misuse('Option "tls" needs a rediss:// URL. With redis:// nothing would be encrypted.');
  return new QueueAddress(queueName(queue, 'queue'), url, sentinels, tls);
}
