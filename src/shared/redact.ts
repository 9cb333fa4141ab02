/** Keeps credentials out of messages. */

/** `text` with `mask` in place of each secret, however the server that repeats it has escaped it. */
export function maskSecrets(text: string, secrets: readonly (string | undefined)[], mask: string): string {
  const forms = new Set(secrets.flatMap((secret) => (secret ? formsOf(secret) : [])));
  // Longest first, or a secret that is part of another would leave the rest of that one in sight.
  return [...forms]
    .sort((a, b) => b.length - a.length)
    .reduce((rest, form) => rest.replaceAll(form, mask), text);
}

function formsOf(secret: string): string[] {
  const json = JSON.stringify(secret).slice(1, -1);
  const inQuery = new URLSearchParams({ '': secret }).toString().slice(1);
  // encodeURIComponent throws on half of a surrogate pair, which does not survive UTF-8.
  const inPath = encodeURIComponent(Buffer.from(secret).toString());
  return [secret, json, json.replaceAll('/', '\\/'), inQuery, inPath];
}

/** `text` with each Redis URL cut short, but for those that are already only a scheme. */
export function withoutRedisUrls(text: string): string {
  return text.replace(/(rediss?:\/+)[^\s/]\S*/gi, '$1…');
}

/** The other side's words on one line, with no control characters. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\s]+/gu, ' ').trim();
}
