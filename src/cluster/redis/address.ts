import { messageOf, toError } from '../../../supervisor/base/errors.js';
import {
  anything,
  misuse,
  parseOptions,
  rule,
  type Parsed,
  type Rule,
} from '../../../supervisor/base/options.js';
import { maskSecrets, withoutRedisUrls } from '../../shared/redact.js';

/** Every key begins with this, so that no queue of the user's own can have the same name. */
export const KEY_PREFIX = 'overtree';

export interface AddressOptions {
  /** `redis://[[user]:password@]host[:port][/db]`, or `rediss://` for TLS. There is no default. */
  url: string;
  /** Letters, digits, `_`, `.` and `-`. Callers and nodes that name the same queue form a cluster. */
  queue: string;
}

const queueName = rule<string>(
  'a name of 1 to 100 letters, digits, "_", "." and "-"',
  (value) => typeof value === 'string' && /^[\w.-]{1,100}$/.test(value),
);

/** A queue on a server. Only `url` has the credentials, and inspecting an address does not show it. */
export class QueueAddress {
  readonly queue: string;
  /** The server, fit for a message. */
  readonly server: string;
  readonly #url: string;
  readonly #secrets: string[];

  constructor(url: unknown, queue: unknown) {
    const { href, protocol, host, username, password } = redisUrl(url);
    this.queue = queueName(queue, 'queue');
    this.server = `${protocol}//${host}`;
    this.#url = href;
    this.#secrets = [password, username].filter(Boolean).flatMap((part) => [part, decodeURIComponent(part)]);
  }

  get url(): string {
    return this.#url;
  }

  key(name: string): string {
    return `${KEY_PREFIX}:${this.queue}:${name}`;
  }

  /** What a client's error says. The error itself must go no further: it holds the command, which may be AUTH. */
  explain(thrown: unknown): string {
    const error: NodeJS.ErrnoException = toError(thrown);
    const said = messageOf(error) || String(error.code);
    return maskSecrets(said, this.#secrets, '***').replace(/\.$/, '');
  }
}

/** `parseOptions` for options that hold an address. No message repeats a URL, wherever it was put by mistake. */
export function parseAddressed<Rules extends Record<string, Rule<unknown>>>(
  rules: Rules,
  options: unknown,
): Parsed<Rules> & { address: QueueAddress } {
  try {
    const parsed = parseOptions({ url: anything, queue: anything, ...rules }, options);
    return { ...parsed, address: new QueueAddress(parsed.url, parsed.queue) };
  } catch (error) {
    throw misuse(withoutRedisUrls(toError(error).message));
  }
}

function redisUrl(value: unknown): URL {
  const refuse = (why: string): Error =>
    misuse(`Option "url" must be a redis:// or rediss:// URL with a host; ${why}.`);
  if (typeof value !== 'string') throw refuse(value === undefined ? 'it is missing' : 'it is not a string');
  const url = URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !/^rediss?:$/.test(url.protocol) || !url.hostname || url.hash || !decodes(url))
    throw refuse('it is not one. Percent-encode any special characters in the password');
  if (!/^\/?\d*$/.test(url.pathname)) throw refuse('its path may only be the number of a database');
  // ioredis would take any of its options from the query, over those that the guarantees rest on.
  if (!/^(\?family=[046])?$/.test(url.search)) throw refuse('its query may only be ?family=4, 6 or 0');
  return url;
}

function decodes({ username, password }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
    return true;
  } catch {
    return false;
  }
}
