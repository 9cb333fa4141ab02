/** How the commands reach a monitor. */
import { Agent, request } from 'undici';
import { formatDuration, positiveDuration } from '../../../supervisor/base/duration.js';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import { isRecord } from '../../../supervisor/base/options.js';
import { bearerToken } from '../../shared/http-guard.js';
import { parseHttpUrl } from '../../shared/http-url.js';
import type { Health } from '../../index.js';
import { ERROR_HEADER, type WorkerStack } from '../../monitor/contract.js';
import { printable, UsageError } from '../command.js';

const LARGEST_ANSWER = 64 << 20;

export const CLIENT_FLAGS = {
  token: { type: 'string' },
  timeout: { type: 'string', default: '5s' },
} as const;

export const CLIENT_USAGE = `  --token TOKEN     The monitor's token. Default: $OVERTREE_TOKEN, which other users cannot see in "ps"
  --timeout TIME    How long to wait for an answer. Default: 5s`;

/** There is nothing to show. The message says why. */
export class NoAnswer extends Error {}

/** The monitor answered that it cannot do this for that worker. */
export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

interface Answer {
  readonly href: string;
  readonly status: number;
  readonly text: string;
  /** The code of a `Refusal`. */
  readonly code: unknown;
}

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

/** Its methods reject with `NoAnswer` or `Refusal`. Redirects are not followed, so the token goes nowhere else. */
export class MonitorClient {
  readonly #base: string;
  readonly #token: string | undefined;
  readonly #timeout: number;
  readonly #agent = new Agent({ maxResponseSize: LARGEST_ANSWER });

  constructor(address: string, flags: { token?: string; timeout: string }) {
    this.#base = baseUrl(address);
    this.#timeout = durationFlag('--timeout', flags.timeout);
    const token = flags.token ?? (process.env.OVERTREE_TOKEN?.trim() || undefined);
    try {
      this.#token = token === undefined ? undefined : bearerToken(token, 'token');
    } catch {
      throw new UsageError('The token must be visible ASCII characters, not empty and with no spaces.');
    }
  }

  async health(): Promise<Health> {
    const { href, status, text } = await this.#get('/health');
    const health = status === 200 || status === 503 ? parseJson(text) : undefined;
    if (isHealth(health)) return health;
    throw new NoAnswer(
      `${href} answered ${status}, and not with a supervisor's health. Check the URL and its path.`,
    );
  }

  async stack(worker: string): Promise<WorkerStack> {
    const answer = await this.#get(workerPath(worker, 'stack'));
    const stack = answer.status === 200 ? parseJson(answer.text) : undefined;
    return isStack(stack) ? stack : this.#explain(answer, 'stack');
  }

  /** Gives the text of a .cpuprofile file. */
  async profile(worker: string, seconds: string): Promise<string> {
    const path = `${workerPath(worker, 'profile')}?seconds=${seconds}`;
    const answer = await this.#get(path, Math.ceil(Number(seconds) * 1000));
    const profile = answer.status === 200 ? parseJson(answer.text) : undefined;
    return isRecord(profile) && Array.isArray(profile.nodes) ? answer.text : this.#explain(answer, 'profile');
  }

  async #explain({ href, status, text, code }: Answer, what: string): Promise<never> {
    if (typeof code === 'string') throw new Refusal(code, excerpt(text));
    // A proxy may have given up on a long answer, say.
    if (status >= 500) throw new NoAnswer(`${href} answered ${status}: ${excerpt(text)}`);
    // If this is no monitor at all, that is the thing to say.
    await this.health();
    throw new NoAnswer(
      `The monitor at ${this.#base} gave no ${what}: it answered ${status}. It needs the options ` +
        '"diagnostics: true" and "token", in a release of overtree that has them.',
    );
  }

  /** `workMs` is how long the answer is meant to take. */
  async #get(path: string, workMs = 0): Promise<Answer> {
    const answer = await this.#exchange(this.#base + path, this.#timeout + workMs);
    const { href, status, text } = answer;
    if (status === 401) {
      const what = this.#token === undefined ? 'needs a token' : 'refused the token';
      throw new NoAnswer(`${href} ${what}. Give it with --token or OVERTREE_TOKEN.`);
    }
    if (status === 403) throw new NoAnswer(`${href} refused the request: ${excerpt(text)}`);
    return answer;
  }

  async #exchange(href: string, timeout: number): Promise<Answer> {
    const signal = AbortSignal.timeout(timeout);
    const headers = this.#token === undefined ? {} : { authorization: `Bearer ${this.#token}` };
    try {
      const response = await request(href, { dispatcher: this.#agent, headers, signal });
      const text = await response.body.text();
      return { href, status: response.statusCode, text, code: response.headers[ERROR_HEADER] };
    } catch (thrown) {
      // A name with several addresses fails with one error for each, and no message of its own.
      const error = toError(thrown instanceof AggregateError ? thrown.errors[0] : thrown);
      const why = signal.aborted ? `no answer within ${formatDuration(timeout)}` : messageOf(error);
      throw new NoAnswer(`Cannot reach ${href}: ${why}.`);
    }
  }
}

function excerpt(text: string): string {
  return text.trim().slice(0, 500);
}

function workerPath(worker: string, what: string): string {
  // A URL would take dots for a step in its path.
  if (/^\.{0,2}$/.test(worker))
    throw new UsageError(`WORKER must be a worker's id, such as thread-1; got "${worker}".`);
  return `/workers/${encodeURIComponent(worker)}/${what}`;
}

/** Takes the monitor's URL or that of its `/health`, with or without `http://`. Gives it with no trailing slash. */
function baseUrl(address: string): string {
  const full = address.includes('://') ? address : `http://${address}`;
  const url = parseHttpUrl(full);
  // The address is not repeated, as it may hold a secret.
  if (!url)
    throw new UsageError("URL must be a monitor's http or https address, such as http://127.0.0.1:9464.");
  if (url.username || url.password)
    throw new UsageError('URL must not hold a user or password. Use --token or OVERTREE_TOKEN.');
  return url.origin + url.pathname.replace(/\/(health)?$/, '');
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function isHealth(value: unknown): value is Health {
  if (!isRecord(value) || !isRecord(value.tasks) || !isRecord(value.tasks.byName)) return false;
  // A monitor of an earlier release has no warnings or groups of failures.
  const { status, reasons, pools, tree, failures, warnings = [], failureGroups = [] } = value;
  return (
    ['ok', 'degraded', 'down'].includes(status as string) &&
    [reasons, pools, tree, failures, warnings, failureGroups].every(Array.isArray)
  );
}

function isStack(value: unknown): value is WorkerStack {
  if (!isRecord(value)) return false;
  const { activity, stack = '', tasks } = value;
  return (
    typeof activity === 'string' && typeof stack === 'string' && Array.isArray(tasks) && tasks.every(isRecord)
  );
}
