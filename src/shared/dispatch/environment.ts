/** What `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` say. As in curl, the name in lower case comes first. */
import { misuse } from '../../../supervisor/base/options.js';
import { isLoopback } from '../http-guard.js';

export interface ProxySetting {
  /** It may hold a password. */
  readonly url: string;
  /** Fit for a message. */
  readonly label: string;
}

const FOR_HTTP = ['http_proxy', 'HTTP_PROXY'];
const FOR_HTTPS = ['https_proxy', 'HTTPS_PROXY', ...FOR_HTTP];
const SCHEMES = ['http:', 'https:', 'socks:', 'socks5:', 'socks5h:'];

export function proxyFor(target: URL): ProxySetting | undefined {
  const { protocol, hostname } = target;
  const { env } = process;
  const name = (protocol === 'https:' ? FOR_HTTPS : FOR_HTTP).find((each) => env[each]?.trim());
  if (name === undefined) return undefined;
  const noProxy = env.no_proxy || (env.NO_PROXY ?? env.no_proxy);
  // A proxy's loopback is not ours. As in Java, only a list that is set and empty exempts nothing at all.
  if (noProxy !== '' && isLoopback(hostname.replace(/^\[|\]$/g, ''))) return undefined;
  if (noProxy?.split(/[,\s]+/).some((entry) => exempts(entry, target))) return undefined;
  const { href, host } = parseProxy(name, env[name]!.trim());
  // undici's SOCKS leaves names to the proxy, which is what the "h" asks for.
  return { url: href.replace(/^socks5h:/, 'socks5:'), label: `the proxy at ${host} (${name})` };
}

/** An entry is `*`, or a domain with all that is under it, perhaps with a port. */
function exempts(entry: string, { protocol, hostname, port }: URL): boolean {
  const [, domain = '', onlyPort] = /^(?:\*?\.)?(.+?)(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
  if (onlyPort && onlyPort !== (port || (protocol === 'https:' ? '443' : '80'))) return false;
  return entry === '*' || (domain !== '' && `.${hostname}`.endsWith(`.${domain}`));
}

/** The errors of `URL` would hold the password. */
function parseProxy(name: string, value: string): URL {
  try {
    const url = new URL(value.includes('://') ? value : `http://${value}`);
    decodeURIComponent(url.username + url.password);
    // A "/", "?" or "#" in a password ends the host early, and may leave a part of the password as the port.
    if (SCHEMES.includes(url.protocol) && !`${url.pathname}${url.search}${url.hash}`.includes('@'))
      return url;
  } catch {
    // It is refused below.
  }
  throw misuse(
    `${name} must be a URL such as http://proxy.example.com:3128, in http, https or socks5, with any user and password percent-encoded.`,
  );
}
