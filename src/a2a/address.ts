import { misuse, type Rule } from '../../supervisor/base/options.js';

export function isHttp({ protocol }: URL): boolean {
  return protocol === 'http:' || protocol === 'https:';
}

/** The rule for a URL option. Its messages never show the value, which may hold a secret. */
export const httpUrl: Rule<string> = (value, name) => {
  const given = value instanceof URL ? value.href : value;
  const url = typeof given === 'string' && URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !isHttp(url))
    throw misuse(`Option "${name}" must be a URL that starts with http:// or https://.`);
  if (url.username || url.password)
    throw misuse(`Option "${name}" must not hold a user name or a password. Use "token".`);
  return url.href;
};
