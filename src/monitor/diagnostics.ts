/** The routes that show code and a task's own data: stacks, profiles and the details of failures. */
import type { IncomingMessage } from 'node:http';
import { messageOf, SupervisorError, type ErrorCode } from '../../supervisor/base/errors.js';
import { aboutText, failureDetails } from '../extension.js';
import type { Supervisor } from '../index.js';
import { coalesce } from './coalesce.js';
import {
  DEFAULT_PROFILE_SECONDS,
  ERROR_HEADER,
  parseSeconds,
  profileFileName,
  SECONDS_EXPECTED,
  type WorkerStack,
} from './contract.js';
import { queryOf, workerRouteOf } from './paths.js';
import { json, plain, type HttpReply, type HttpRoute } from './reply.js';

const STATUSES: Partial<Record<ErrorCode, number>> = {
  ERR_INVALID_OPTION: 400,
  ERR_WORKER_NOT_FOUND: 404,
  ERR_LIMIT: 409,
  ERR_NOT_INSPECTABLE: 503,
};

/** Gives a function that finds the route for a path below the mount point. */
export function diagnosticRoutes(sup: Supervisor): (path: string) => HttpRoute | undefined {
  const failures = coalesce(() => json(200, { failureGroups: failureDetails(sup) }));
  return (path) => {
    if (path === '/failures') return failures;
    const route = workerRouteOf(path);
    if (!route) return undefined;
    return (request) => {
      const id = decode(route.encodedId);
      if (id === undefined)
        return refusal('ERR_INVALID_OPTION', "The worker's id is not properly percent-encoded.");
      return (route.what === 'stack' ? stack(sup, id) : profile(sup, id, request)).catch(explain);
    };
  };
}

async function stack(sup: Supervisor, id: string): Promise<HttpReply> {
  const { activity, stack, reason, tasks } = await sup.inspect(id);
  return json(200, {
    activity,
    stack,
    reason,
    tasks: tasks.map(({ id, name, runningMs, about }) => ({
      id,
      name,
      runningMs,
      about: about === undefined ? undefined : aboutText(about),
    })),
  } satisfies WorkerStack);
}

async function profile(sup: Supervisor, id: string, request: IncomingMessage): Promise<HttpReply> {
  // The headers depend on the profile, and taking one slows the worker.
  if (request.method === 'HEAD') return plain(405, 'Only GET takes a profile.', { allow: 'GET' });
  const query = queryOf(request);
  const unknown = [...query.keys()].find((name) => name !== 'seconds');
  if (unknown !== undefined)
    return refusal('ERR_INVALID_OPTION', `Unknown parameter "${unknown}". A profile takes only "seconds".`);
  const given = query.has('seconds') ? query.getAll('seconds').join() : String(DEFAULT_PROFILE_SECONDS);
  const seconds = parseSeconds(given);
  if (seconds === undefined)
    return refusal('ERR_INVALID_OPTION', `"seconds" must be ${SECONDS_EXPECTED}; got "${given}".`);

  const name = profileFileName(id, new Date());
  return json(200, await sup.profile(id, { duration: Math.ceil(seconds * 1000) }), {
    'content-disposition': `attachment; filename="${name}"`,
  });
}

function decode(encoded: string): string | undefined {
  try {
    return decodeURIComponent(encoded);
  } catch {
    return undefined;
  }
}

function explain(thrown: unknown): HttpReply {
  if (thrown instanceof SupervisorError && STATUSES[thrown.code])
    return refusal(thrown.code, messageOf(thrown));
  throw thrown;
}

function refusal(code: ErrorCode, message: string): HttpReply {
  return plain(STATUSES[code]!, message, { [ERROR_HEADER]: code });
}
