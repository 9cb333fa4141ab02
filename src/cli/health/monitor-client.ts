/** How `top` and `health` reach a monitor. */
import { Agent, request } from 'undici';
import { formatDuration, positiveDuration } from '../../../supervisor/base/duration.js';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import { isRecord } from '../../../supervisor/base/options.js';
import { bearerToken } from '../../shared/http-guard.js';
import { parseHttpUrl } from '../../shared/http-url.js';
import type { Health } from '../../index.js';
import { printable, UsageError } from '../command.js';

const LARGEST_ANSWER = 64 << 20;

export const CLIENT_FLAGS = {
  token: { type: 'string' },
  timeout: { type: 'string', default: '5s' },
} as const;

export const CLIENT_USAGE = `  --token TOKEN     The monitor's token. Default: $OVERTREE_TOKEN, which other users cannot see in "ps"
  --timeout TIME    How long to wait for an answer. Default: 5s`;

/** There is no snapshot to show. The message says why. */
export class NoAnswer extends Error {}

/** Reports a `NoAnswer`, and gives its exit code. */
export function giveUp(error: unknown): number {
  if (!(error instanceof NoAnswer)) throw error;
  console.error(`overtree: ${printable(error.message)}`);
  return 3;
}

/** The milliseconds of a flag such as `--timeout 500ms`. */
export function durationFlag(name: string, text: string): number {
  try {
    return Math.ceil(positiveDuration(text, name));
  } catch {
    throw new UsageError(
      `${name} must be a time above zero with its unit, such as 500ms or 2s; got "${text}".`,
    );
  }
}

export class MonitorClient {
  readonly #url: URL;
  readonly #token: string | undefined;
  readonly #timeout: number;
  readonly #agent = new Agent({ maxResponseSize: LARGEST_ANSWER });

  constructor(address: string, flags: { token?: string; timeout: string }) {
    this.#url = healthUrl(address);
    this.#timeout = durationFlag('--timeout', flags.timeout);
    const token = flags.token ?? (process.env.OVERTREE_TOKEN?.trim() || undefined);
    try {
      this.#token = token === undefined ? undefined : bearerToken(token, 'token');
    } catch {
      throw new UsageError('The token must be visible ASCII characters, not empty and with no spaces.');
    }
  }

  /** Rejects with `NoAnswer`. Redirects are not followed, so the token goes nowhere else. */
  async health(): Promise<Health> {
    const { href } = this.#url;
    const { status, text } = await this.#get();
    if (status === 401) {
      const what = this.#token === undefined ? 'needs a token' : 'refused the token';
      throw new NoAnswer(`${href} ${what}. Give it with --token or OVERTREE_TOKEN.`);
    }
    if (status === 403) throw new NoAnswer(`${href} refused the request: ${text.trim().slice(0, 200)}`);
    const health = status === 200 || status === 503 ? parseHealth(text) : undefined;
    if (health) return health;
    throw new NoAnswer(
      `${href} answered ${status}, and not with a supervisor's health. Check the URL and its path.`,
    );
  }

  async #get(): Promise<{ status: number; text: string }> {
    const signal = AbortSignal.timeout(this.#timeout);
    const headers = this.#token === undefined ? {} : { authorization: `Bearer ${this.#token}` };
    try {
      const { statusCode, body } = await request(this.#url, { dispatcher: this.#agent, headers, signal });
      return { status: statusCode, text: await body.text() };
    } catch (thrown) {
      // A name with several addresses fails with one error for each, and no message of its own.
      const error = toError(thrown instanceof AggregateError ? thrown.errors[0] : thrown);
      const why = signal.aborted ? `no answer within ${formatDuration(this.#timeout)}` : messageOf(error);
      throw new NoAnswer(`Cannot reach ${this.#url.href}: ${why}.`);
    }
  }
}

/** Takes the monitor's URL or that of its `/health`, with or without `http://`. */
function healthUrl(address: string): URL {
  const full = address.includes('://') ? address : `http://${address}`;
  const url = parseHttpUrl(full);
  // The address is not repeated, as it may hold a secret.
  if (!url)
    throw new UsageError("URL must be a monitor's http or https address, such as http://127.0.0.1:9464.");
  if (url.username || url.password)
    throw new UsageError('URL must not hold a user or password. Use --token or OVERTREE_TOKEN.');
  return new URL(url.origin + url.pathname.replace(/\/(health)?$|(?<!\/)$/, '/health'));
}

function parseHealth(text: string): Health | undefined {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  if (!isRecord(value) || !isRecord(value.tasks) || !isRecord(value.tasks.byName)) return undefined;
  const { status, reasons, pools, tree, failures } = value;
  const fits =
    ['ok', 'degraded', 'down'].includes(status as string) &&
    [reasons, pools, tree, failures].every(Array.isArray);
  return fits ? (value as unknown as Health) : undefined;
}
