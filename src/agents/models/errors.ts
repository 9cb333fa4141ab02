/** What can go wrong with a model call. A provider's own errors hold requests and responses, so none is passed on. */
import { messageOf, show, SupervisorError } from '../../../supervisor/base/errors.js';
import { isShortage } from '../../../supervisor/base/descriptors.js';
import { oneLine } from '../../shared/redact.js';
import { redact } from '../secrets.js';
import type { LanguageModel } from './model.js';

type Reason = 'status' | 'connection' | 'stalled' | 'stream' | 'length' | 'refused' | 'provider';

const LONGEST_MESSAGE = 1000;

/** One failed try. If no retry mends it, `modelCallFailed` makes the run's error of it. */
export class ModelFailure extends Error {
  readonly code = 'ERR_MODEL_CALL';

  constructor(
    readonly reason: Reason,
    message: string,
    readonly http: { readonly statusCode?: number; readonly retryAfterMs?: number } = {},
  ) {
    super(message);
  }

  /** Whether the same request may well succeed later. */
  get transient(): boolean {
    const { statusCode = 0 } = this.http;
    return this.reason === 'connection' || statusCode === 408 || statusCode === 429 || statusCode >= 500;
  }
}

/** The fields of the AI SDK's `APICallError`, and of the errors of Node and undici below it. */
interface Thrown {
  message?: unknown;
  code?: unknown;
  cause?: unknown;
  statusCode?: unknown;
  isRetryable?: unknown;
  responseHeaders?: Record<string, string>;
  responseBody?: unknown;
  /** The body, if it is an error in the provider's own format. */
  data?: unknown;
}

/**
 * @param streaming Whether the reply had begun.
 * @param secrets Undefined for a model whose key is out of sight.
 */
export function toFailure(
  thrown: unknown,
  streaming: boolean,
  secrets?: readonly (string | undefined)[],
): ModelFailure {
  if (thrown instanceof ModelFailure) return thrown;
  const chain: Thrown[] = [];
  for (let link = thrown; typeof link === 'object' && link && chain.length < 8; link = (link as Thrown).cause)
    chain.push(link);
  const clean = (text: string): string => redact(text, secrets).slice(0, LONGEST_MESSAGE);
  const { message, statusCode, isRetryable, responseHeaders, responseBody, data } = chain[0] ?? {};
  // `show` shortens long strings, after which a key in one could not be found.
  const said = clean(
    typeof thrown === 'string'
      ? thrown
      : message === undefined
        ? (JSON.stringify(thrown) ?? show(thrown))
        : messageOf({ message }),
  );

  if (chain.some(({ code }) => code === 'UND_ERR_HEADERS_TIMEOUT' || code === 'UND_ERR_BODY_TIMEOUT'))
    return new ModelFailure(
      'stalled',
      'the server went silent. Raise the model\'s "idleTimeout" if it is only slow.',
    );
  if (chain.some(({ code }) => code === 'UND_ERR_RES_EXCEEDED_MAX_SIZE'))
    return new ModelFailure('length', 'the response is too large.');
  if (streaming || (typeof statusCode === 'number' && statusCode < 300))
    return new ModelFailure('stream', `the stream broke off: ${said}`);
  if (typeof statusCode === 'number') {
    // Many servers word errors in their own way, and the SDK's message is then no more than "Bad Request".
    const body = secrets && !data && typeof responseBody === 'string' ? clean(responseBody) : '';
    const why = oneLine(body) || said;
    const http = { statusCode, retryAfterMs: retryAfter(responseHeaders) };
    return new ModelFailure('status', `HTTP ${statusCode}: ${why}`, http);
  }
  return new ModelFailure(isRetryable === true || isShortage(thrown) ? 'connection' : 'provider', said);
}

/** `retry-after` is in seconds, or a date. */
function retryAfter(headers: Record<string, string> = {}): number | undefined {
  const { 'retry-after-ms': exact = '', 'retry-after': given = '' } = headers;
  const isNumber = (text: string): boolean => /^\d+(\.\d+)?$/.test(text);
  // `Date.parse` makes a date of almost anything, so it is given only what starts with a day's name.
  const date = /^[a-z]{3}/i.test(given) ? Date.parse(given) : NaN;
  const ms = isNumber(exact) ? Number(exact) : isNumber(given) ? Number(given) * 1000 : date - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

export function modelCallFailed(
  task: string,
  model: LanguageModel,
  failure: ModelFailure,
  tries = 1,
): SupervisorError {
  const { code, reason, message, http } = failure;
  const what = `Agent "${task}" got no answer from model "${model.modelId}"${tries > 1 ? ` in ${tries} tries` : ''}`;
  return new SupervisorError(code, `${what}: ${message}`, { task, reason, ...http });
}
