import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf, SupervisorError, toError } from '../../supervisor/base/errors.js';
import { parseOptions, rule } from '../../supervisor/base/options.js';
import { log, stateOf, storage } from '../extension.js';
import { HttpBuffers } from '../shared/http-buffers.js';
import { bearerToken, hasToken, isLocalRequest } from '../shared/http-guard.js';
import type { Supervisor } from '../index.js';
import { coalesce } from './coalesce.js';
import { dashboardRoutes } from './dashboard.js';
import { renderMetrics } from './metrics.js';
import { plain, send, type HttpReply } from './reply.js';
import { ChildRestarts } from './restarts.js';
import { Streams } from './streams.js';

export interface MonitorOptions {
  /** The bearer token that `/health`, `/metrics` and `/events` ask for. Without one, guarding them is up to your server. */
  token?: string;
  /**
   * The path that it is mounted under, such as `'/ops'`. Express supplies it. Elsewhere the default is to go by
   * the last segment of the path, which serves everything but the dashboard without its trailing slash.
   */
  prefix?: string;
}

/** A `node:http` listener that is also Express middleware. A path that is not its own goes to `next`, or gets a 404. */
export type MonitorHandler = (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;

interface Settings extends MonitorOptions {
  /** Whether to refuse what a page of another site has a browser ask. */
  localOnly?: boolean;
}

/** Gives nothing if it has taken over the response. */
type HttpRoute = (
  request: IncomingMessage,
  response: ServerResponse,
) => HttpReply | Promise<HttpReply> | undefined;

/** Of answers that their clients have not read yet, in all. */
const MOST_UNREAD_MIB = 64;

const pathPrefix = rule<string>(
  "a path that starts with a slash, such as '/ops'",
  (value) => typeof value === 'string' && /^(\/[^?#\s]*)?$/.test(value),
);

/** The monitor, for a server that you already have. */
export function monitorHandler(sup: Supervisor, options?: MonitorOptions): MonitorHandler {
  const { token, prefix } = parseOptions({ token: bearerToken, prefix: pathPrefix }, options);
  return createHandler(sup, { token, prefix: prefix?.replace(/\/$/, '') });
}

export function createHandler(sup: Supervisor, settings: Settings): MonitorHandler {
  const routes = routesOf(sup, settings);
  const buffers = new HttpBuffers(MOST_UNREAD_MIB * 2 ** 20, () => {
    const message = `The monitor dropped its slowest client, as over ${MOST_UNREAD_MIB} MiB of answers were unread.`;
    log(sup, { level: 'warn', fields: {}, message });
  });
  const answer = async (route: HttpRoute | undefined, request: IncomingMessage, response: ServerResponse) => {
    if (!route)
      return plain(404, 'Not found. The monitor has /, /health, /metrics, /events, /livez and /readyz.');
    if (request.method !== 'GET' && request.method !== 'HEAD')
      return plain(405, 'The monitor is read-only.', { allow: 'GET, HEAD' });
    return route(request, response);
  };

  return (request, response, next) => {
    const route = routes.get(pathWithin(request, settings.prefix));
    if (!route && next) return next();
    void answer(route, request, response)
      .catch(failure)
      .then((reply) => {
        // The host's own timeout, say, may have answered meanwhile.
        if (!reply || response.headersSent) return;
        buffers.hold(response, reply.body.length);
        send(response, reply);
      });
  };
}

function routesOf(sup: Supervisor, settings: Settings): Map<string | undefined, HttpRoute> {
  const restarts = storage(sup, ChildRestarts, () => new ChildRestarts(sup));
  const streams = new Streams(sup);
  const guarded =
    (route: HttpRoute): HttpRoute =>
    (request, response) =>
      refusal(request, settings) ?? route(request, response);
  const probe =
    (...passing: string[]): HttpRoute =>
    () => {
      const state = stateOf(sup);
      return plain(passing.includes(state) ? 200 : 503, state);
    };

  return new Map<string | undefined, HttpRoute>([
    // A browser cannot send a token for a page, and these files hold no data.
    ...dashboardRoutes(),
    ['/livez', probe('running', 'stopping')],
    ['/readyz', probe('running')],
    ['/health', guarded(coalesce(() => healthReply(sup)))],
    ['/metrics', guarded(coalesce(() => renderMetrics({ health: sup.health(), restarts, streams })))],
    ['/events', guarded((request, response) => streams.open(request, response))],
  ]);
}

/** The request's path below the mount point, or nothing if it is outside. */
function pathWithin(request: IncomingMessage, prefix: string | undefined): string | undefined {
  // Express moves the mount point from `url` to `baseUrl`.
  const { baseUrl, url = '/' } = request as IncomingMessage & { baseUrl?: string };
  const path = (baseUrl ?? '') + url.split('?', 1)[0];
  const mount =
    prefix ?? baseUrl ?? /^(.*?)(\/(livez|readyz|health|metrics|events)\/|\/[^/]*)?$/.exec(path)?.[1];
  if (mount === undefined || !path.startsWith(mount)) return undefined;
  return path.slice(mount.length).replace(/(?<=\w)\/$/, '') || '/';
}

function refusal(request: IncomingMessage, { token, localOnly }: Settings): HttpReply | undefined {
  if (token !== undefined && !hasToken(request, token)) {
    return plain(401, 'The token is missing or wrong. Send "Authorization: Bearer TOKEN".', {
      'www-authenticate': 'Bearer realm="overtree"',
    });
  }
  if (localOnly && !isLocalRequest(request))
    return plain(
      403,
      'A monitor without a token answers only as localhost or a loopback address. Set "token".',
    );
  return undefined;
}

function healthReply(sup: Supervisor): HttpReply {
  const health = sup.health();
  return {
    status: health.status === 'down' ? 503 : 200,
    body: Buffer.from(JSON.stringify(health)),
    headers: { 'content-type': 'application/json; charset=utf-8' },
  };
}

function failure(thrown: unknown): HttpReply {
  const missingPeer = thrown instanceof SupervisorError && thrown.code === 'ERR_MISSING_PEER';
  return plain(missingPeer ? 501 : 500, messageOf(toError(thrown)));
}
