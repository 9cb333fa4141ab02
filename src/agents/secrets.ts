/** Options that may hold a credential. Their errors never show the value. */
import { isRecord, misuse, type Rule } from '../../supervisor/base/options.js';
import { httpUrlRule } from '../shared/http-url.js';
import { maskSecrets } from '../shared/redact.js';

const MASK = '[redacted]';
/** Anything shorter would blot out ordinary words. */
const SHORTEST_SECRET = 4;
/** What keys look like, for those that a model of the user's own holds out of sight. */
const KEY_SHAPED = /\b(?:sk|gsk|xai|pplx)[-_][\w*-]{8,}|\bAIza[\w-]{20,}|(?<=\bBearer )[\w.~+/=-]{16,}/g;

export function redact(text: string, secrets: readonly (string | undefined)[] = []): string {
  const known = secrets
    // A server may echo a header's token without its scheme.
    .flatMap((secret) => (secret ? [secret, secret.slice(secret.lastIndexOf(' ') + 1)] : []))
    .filter((secret) => secret.length >= SHORTEST_SECRET);
  return maskSecrets(text, known, MASK).replace(KEY_SHAPED, MASK);
}

/** Trimmed, as a key read from a file ends in a newline. */
export const headerValue: Rule<string> = (value, name) => {
  if (typeof value === 'string' && /^[\t\x20-\x7e]*$/.test(value.trim())) return value.trim();
  throw misuse(`Option "${name}" must be a string of printable ASCII characters.`);
};

export const secretText: Rule<string> = (value, name) => {
  if (typeof value === 'string' && !value.includes('\0')) return value;
  throw misuse(`Option "${name}" must be a string.`);
};

/** Entries that are undefined are left out. */
export function secretRecord(each: Rule<string>): Rule<Record<string, string>> {
  return (value, name) => {
    if (!isRecord(value)) throw misuse(`Option "${name}" must be an object of strings.`);
    const given = Object.entries(value).filter(([, entry]) => entry !== undefined);
    return Object.fromEntries(given.map(([key, entry]) => [key, each(entry, `${name}.${key}`)]));
  };
}

export const httpUrl = httpUrlRule({
  allowQuery: false,
  complaint: 'must have no credentials and no query. Send those in "headers".',
});
