/** Options that may hold a credential. Their errors never show the value. */
import { isRecord, misuse, type Rule } from '../../supervisor/base/options.js';

/** Anything shorter would blot out ordinary words. */
const SHORTEST_SECRET = 4;
/** What keys look like, for those that a model of the user's own holds out of sight. */
const KEY_SHAPED = /\b(?:sk|gsk|xai|pplx)[-_][\w*-]{8,}|\bAIza[\w-]{20,}|(?<=\bBearer )[\w.~+/=-]{16,}/g;

export function redact(text: string, secrets: readonly (string | undefined)[] = []): string {
  const forms = secrets
    // A server may echo a header's token without its scheme, and escaped for JSON or a URL.
    .flatMap((secret) => (secret ? [secret, secret.slice(secret.lastIndexOf(' ') + 1)] : []))
    .flatMap((form) => {
      const json = JSON.stringify(form).slice(1, -1);
      return [form, json, json.replaceAll('/', '\\/'), new URLSearchParams({ '': form }).toString().slice(1)];
    });
  return forms
    .filter((form) => form.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length)
    .reduce((rest, form) => rest.replaceAll(form, '[redacted]'), text)
    .replace(KEY_SHAPED, '[redacted]');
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

export const httpUrl: Rule<string> = (value, name) => {
  const url =
    value instanceof URL ? value : typeof value === 'string' && URL.canParse(value) && new URL(value);
  if (!url || !['http:', 'https:'].includes(url.protocol))
    throw misuse(`Option "${name}" must be a URL that starts with http:// or https://.`);
  if (url.username || url.password || url.search)
    throw misuse(`Option "${name}" must have no credentials and no query. Send those in "headers".`);
  return url.href;
};
