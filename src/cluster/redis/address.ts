import type { ConnectionOptions } from 'node:tls';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import { maskSecrets } from '../../shared/redact.js';
import { tlsTo } from './tls.js';
import { hostOf, usesTls } from './url.js';

/** Every key begins with this, so that no queue of the user's own can have the same name. */
export const KEY_PREFIX = 'overtree';

const SENTINEL_PORT = 26379;
/** How long one Sentinel has to answer, before the next is asked. */
const SENTINEL_MS = 2000;

/** One server, or the primary that Sentinels name. Inspecting it shows no credentials. */
export class ServerAddress {
  /** Fit for a message. */
  readonly server: string;
  readonly #url: URL;
  readonly #sentinels: readonly URL[];
  readonly #tls: ConnectionOptions | undefined;
  readonly #secrets: string[];

  constructor(url: URL, sentinels: readonly URL[], tls: ConnectionOptions | undefined) {
    this.server = `${url.protocol}//${url.host}`;
    this.#url = url;
    this.#sentinels = sentinels;
    this.#tls = tls;
    this.#secrets = [url, ...sentinels]
      .flatMap(({ password, username }) => [password, username].filter(Boolean))
      .flatMap((part) => [part, decodeURIComponent(part)]);
  }

  get url(): string {
    return this.#url.href;
  }

  /** The name under which the Sentinels know the primary. */
  get primary(): string {
    return this.#url.hostname;
  }

  get sentinels(): ServerAddress[] {
    return this.#sentinels.map((url) => {
      const withPort = Object.assign(new URL(url), { port: portOf(url), search: this.#url.search });
      return new ServerAddress(withPort, [], this.#tls);
    });
  }

  /** What ioredis needs beside `url`. Its types are not named here, because the published ones lead to this file. */
  get clientOptions(): object {
    const [url, [sentinel], tls] = [this.#url, this.#sentinels, this.#tls];
    if (!sentinel) return usesTls(url) ? { tls: tlsTo(hostOf(url), tls) } : {};
    return {
      name: this.primary,
      sentinels: this.#sentinels.map((each) => ({ host: hostOf(each), port: portOf(each) })),
      sentinelUsername: decodeURIComponent(sentinel.username),
      sentinelPassword: decodeURIComponent(sentinel.password),
      sentinelCommandTimeout: SENTINEL_MS,
      ...(usesTls(sentinel) && { sentinelTLS: tlsTo(undefined, tls) }),
      ...(usesTls(url) && { tls: tlsTo(undefined, tls), enableTLSForSentinelMode: true }),
    };
  }

  /** What a client's error says. The error itself must go no further: it holds the command, which may be AUTH. */
  explain(thrown: unknown): string {
    const error: NodeJS.ErrnoException = toError(thrown);
    // ioredis says this also of Sentinels that answer, but do not know the name.
    const said = (messageOf(error) || String(error.code)).replace(
      /^All sentinels are unreachable[^.]*\./,
      `no Sentinel gave the address of a primary named "${this.primary}".`,
    );
    return maskSecrets(said, this.#secrets, '***').replace(/\.$/, '');
  }
}

/** A queue on a server. */
export class QueueAddress extends ServerAddress {
  constructor(
    readonly queue: string,
    ...server: ConstructorParameters<typeof ServerAddress>
  ) {
    super(...server);
  }

  key(name: string): string {
    return `${KEY_PREFIX}:${this.queue}:${name}`;
  }
}

function portOf(sentinel: URL): number {
  return Number(sentinel.port || SENTINEL_PORT);
}
