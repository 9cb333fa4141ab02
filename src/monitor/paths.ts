/** Reads a request's URL: where the monitor is mounted, and what is asked of it. */
import type { IncomingMessage } from 'node:http';

// With no mount point given, it is whatever comes before the route. A slash at the end is otherwise the dashboard.
const BEFORE_ROUTE = /^(.*?)(\/(livez|readyz|health|metrics|events)\/|\/[^/]*)?$/;
const BEFORE_DIAGNOSTIC = /^(.*)\/(failures|workers\/[^/]+\/(stack|profile))\/?$/;

/** The request's path below the mount point, or nothing if it is outside. */
export function pathWithin(
  request: IncomingMessage,
  { prefix, diagnostics }: { prefix?: string; diagnostics?: boolean },
): string | undefined {
  // Express moves the mount point from `url` to `baseUrl`.
  const { baseUrl, url = '/' } = request as IncomingMessage & { baseUrl?: string };
  const path = (baseUrl ?? '') + url.split('?', 1)[0];
  const mount =
    prefix ?? baseUrl ?? ((diagnostics && BEFORE_DIAGNOSTIC.exec(path)) || BEFORE_ROUTE.exec(path))?.[1];
  if (mount === undefined || !path.startsWith(mount)) return undefined;
  return path.slice(mount.length).replace(/(?<=\w)\/$/, '') || '/';
}

/** The parts of `/workers/ID/stack` or `/workers/ID/profile`. The id may hold slashes, as some proxies decode `%2F`. */
export function workerRouteOf(path: string): { encodedId: string; what: 'stack' | 'profile' } | undefined {
  const match = /^\/workers\/(.+)\/(stack|profile)$/.exec(path);
  return match ? { encodedId: match[1]!, what: match[2] as 'stack' | 'profile' } : undefined;
}

export function queryOf({ url = '' }: IncomingMessage): URLSearchParams {
  return new URLSearchParams(/\?(.*)/.exec(url)?.[1]);
}
