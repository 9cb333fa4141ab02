import { misuse } from '../../../supervisor/base/options.js';

/** Checks the option `name`. No message repeats its value. */
export function redisUrl(value: unknown, name: string): URL {
  const refuse = (why: string): Error =>
    misuse(`Option "${name}" must be a redis:// or rediss:// URL with a host; ${why}.`);
  if (typeof value !== 'string') throw refuse(value === undefined ? 'it is missing' : 'it is not a string');
  const url = URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !/^rediss?:$/.test(url.protocol) || !url.hostname || url.hash || !decodes(url))
    throw refuse('it is not one. Percent-encode any special characters in the password');
  if (!/^\/?\d*$/.test(url.pathname)) throw refuse('its path may only be the number of a database');
  // ioredis would take any of its options from the query, over those that the guarantees rest on.
  if (!/^(\?family=[046])?$/.test(url.search)) throw refuse('its query may only be ?family=4, 6 or 0');
  return url;
}

/** An IPv6 address comes without its brackets. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

export function usesTls({ protocol }: URL): boolean {
  return protocol === 'rediss:';
}

function decodes({ username, password }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
    return true;
  } catch {
    return false;
  }
}
