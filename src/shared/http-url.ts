import { misuse, type Rule } from '../../supervisor/base/options.js';

/** Undefined unless `address` is an http or https URL. */
export function parseHttpUrl(address: string, base?: URL): URL | undefined {
  const url = URL.canParse(address, base?.href) ? new URL(address, base) : undefined;
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url : undefined;
}

/**
 * The rule for a URL option. It never takes credentials, and its messages never show the value, which may hold some.
 * `complaint` continues a sentence that begins with the option, for a URL that holds what it may not.
 */
export function httpUrlRule({
  allowQuery,
  complaint,
}: {
  allowQuery: boolean;
  complaint: string;
}): Rule<string> {
  return (value, name) => {
    const url = value instanceof URL || typeof value === 'string' ? parseHttpUrl(String(value)) : undefined;
    if (!url) throw misuse(`Option "${name}" must be a URL that starts with http:// or https://.`);
    if (url.username || url.password || (url.search && !allowQuery))
      throw misuse(`Option "${name}" ${complaint}`);
    return url.href;
  };
}
