import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf, SupervisorError, toError } from '../../supervisor/base/errors.js';
import { boolean, misuse, parseOptions, rule } from '../../supervisor/base/options.js';
import { histogramsOf, log, stateOf, storage } from '../extension.js';
import { HttpBuffers } from '../shared/http-buffers.js';
import { bearerToken, hasToken, isLocalRequest } from '../shared/http-guard.js';
import type { Supervisor } from '../index.js';
import { coalesce } from './coalesce.js';
import { dashboardRoutes } from './dashboard.js';
import { diagnosticRoutes } from './diagnostics.js';
import { renderMetrics } from './metrics.js';
import { pathWithin } from './paths.js';
import { json, plain, send, type HttpReply, type HttpRoute } from './reply.js';
import { ChildRestarts } from './restarts.js';
import { Streams } from './streams.js';

export interface MonitorOptions {
  /** The bearer token that every route with data asks for. Without one, guarding them is up to your server. */
  token?: string;
  /** Also serve workers' stacks and profiles, and failures with their stacks and `describe` data. It needs `token`. Default `false`. */
  diagnostics?: boolean;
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

/** Of answers that their clients have not read yet, in all. */
const MOST_UNREAD_MIB = 64;

const ROUTES = '/, /health, /metrics, /events, /livez and /readyz';
const DIAGNOSTIC_ROUTES = '/failures, /workers/ID/stack and /workers/ID/profile';

const pathPrefix = rule<string>(
  "a path that starts with a slash, such as '/ops'",
  (value) => typeof value === 'string' && /^(\/[^?#\s]*)?$/.test(value),
);

/** The monitor, for a server that you already have. */
export function monitorHandler(sup: Supervisor, options?: MonitorOptions): MonitorHandler {
  const parsed = parseOptions({ token: bearerToken, prefix: pathPrefix, diagnostics: boolean }, options);
  return createHandler(sup, { ...parsed, prefix: parsed.prefix?.replace(/\/$/, '') });
}

export function createHandler(sup: Supervisor, settings: Settings): MonitorHandler {
  if (settings.diagnostics) checkDiagnostics(sup, settings);
  const findRoute = routesOf(sup, settings);
  const buffers = new HttpBuffers(MOST_UNREAD_MIB * 2 ** 20, () => {
    const message = `The monitor dropped its slowest client, as over ${MOST_UNREAD_MIB} MiB of answers were unread.`;
    log(sup, { level: 'warn', fields: {}, message });
  });
  const answer = async (route: HttpRoute | undefined, request: IncomingMessage, response: ServerResponse) => {
    if (!route) return notFound(settings);
    if (request.method !== 'GET' && request.method !== 'HEAD')
      return plain(405, 'The monitor is read-only.', { allow: 'GET, HEAD' });
    return route(request, response);
  };

  return (request, response, next) => {
    const path = pathWithin(request, settings);
    const route = path === undefined ? undefined : findRoute(path);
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

function checkDiagnostics(sup: Supervisor, { token }: Settings): void {
  if (token === undefined) {
    throw misuse(
      'Option "diagnostics" needs "token", as stacks and profiles show your code and its data. Set "token".',
    );
  }
  // This also refuses what is no supervisor at all.
  stateOf(sup);
  if (typeof (sup as Partial<Supervisor>).inspect !== 'function')
    throw misuse(`Option "diagnostics" needs a newer release of overtree than the supervisor's.`);
}

function routesOf(sup: Supervisor, settings: Settings): (path: string) => HttpRoute | undefined {
  const restarts = storage(sup, ChildRestarts, () => new ChildRestarts(sup));
  const streams = new Streams(sup, settings.diagnostics);
  const metrics = () =>
    renderMetrics({ health: sup.health(), histograms: histogramsOf(sup), restarts, streams });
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

  const fixed = new Map<string, HttpRoute>([
    // A browser cannot send a token for a page, and these files hold no data.
    ...dashboardRoutes(),
    ['/livez', probe('running', 'stopping')],
    ['/readyz', probe('running')],
    ['/health', guarded(coalesce(() => healthReply(sup)))],
    ['/metrics', guarded(coalesce(metrics))],
    ['/events', guarded((request, response) => streams.open(request, response))],
  ]);
  const findDiagnostic = settings.diagnostics ? diagnosticRoutes(sup) : undefined;
  return (path) => {
    const diagnostic = findDiagnostic?.(path);
    return diagnostic ? guarded(diagnostic) : fixed.get(path);
  };
}

function notFound({ diagnostics }: Settings): HttpReply {
  const others = diagnostics
    ? `It also has ${DIAGNOSTIC_ROUTES}.`
    : `For ${DIAGNOSTIC_ROUTES}, give it the options "diagnostics: true" and "token".`;
  return plain(404, `Not found. The monitor has ${ROUTES}. ${others}`);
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
  return json(health.status === 'down' ? 503 : 200, health);
}

function failure(thrown: unknown): HttpReply {
  const missingPeer = thrown instanceof SupervisorError && thrown.code === 'ERR_MISSING_PEER';
  return plain(missingPeer ? 501 : 500, messageOf(toError(thrown)));
}
