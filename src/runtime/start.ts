import { deferred } from '../../supervisor/base/deferred.js';
import { duration } from '../../supervisor/base/duration.js';
import { toError } from '../../supervisor/base/errors.js';
import { callback, misuse, parseOptions, rule, suggest, text } from '../../supervisor/base/options.js';
import { methodProxy } from '../../workers/context/caller.js';
import { collect } from '../../workers/context/collect.js';
import { run, spawn } from '../../workers/context/handle.js';
import { map } from '../../workers/context/map.js';
import { stream } from '../../workers/context/stream.js';
import { parseCallOptions } from '../../workers/task/policy.js';
import { definitionOf } from '../../workers/task/definition.js';
import type { Supervisor } from '../supervisor.js';
import { TOP } from './call/origin.js';
import { EVENT_TYPES, type SupervisorEvent } from './observe/events.js';
import { snapshot, type Health } from './observe/health.js';
import { inspect, profile } from './inspect.js';
import { NO_RUNS } from './journal.js';
import { MORE_LIMITS, RUNTIME } from './keys.js';
import { controlOf } from './pool-control.js';
import { Runtime } from './runtime.js';
import { parseSettings } from './settings.js';
import { shutDown } from './shutdown.js';

const STOP_TIMEOUT = 25_000;

const FROM_OUTSIDE = { mayWait: true };

const path = rule<string>("a supervisor's path", (value) => typeof value === 'string');

export async function startSupervisor(options: unknown): Promise<Supervisor> {
  const runtime = new Runtime(parseSettings(options));
  const { lifecycle, pools, tree } = runtime;
  const { live } = runtime.calls;
  const done = deferred();
  let stopping: Promise<void> | undefined;
  const stop = (timeout: number): Promise<void> =>
    (stopping ??= shutDown(runtime, timeout, !lifecycle.failure).then(() =>
      lifecycle.failure ? done.reject(lifecycle.failure) : done.resolve(),
    ));

  live.hold('starting', true);
  try {
    await runtime.journal?.open();
    await pools.start();
    await tree.root.boot();
  } catch (error) {
    lifecycle.fail(toError(error));
    await shutDown(runtime, STOP_TIMEOUT, false);
    throw error;
  }
  // There may be runs to wake, or to take over, at any time.
  live.hold('journal', runtime.journal !== undefined);
  live.hold('starting', false);
  runtime.journal?.resume();

  void tree.exited.then(({ error }) => {
    lifecycle.fail(error);
    return stop(STOP_TIMEOUT);
  });
  return Object.defineProperty(face(runtime, done.promise, stop), RUNTIME, { value: runtime });
}

/** The public face of a runtime. */
function face(runtime: Runtime, done: Promise<void>, stop: (timeout: number) => Promise<void>): Supervisor {
  const { calls } = runtime;
  const { directory, actors } = runtime.tree;
  const manage =
    <Call extends 'terminateChild' | 'restartChild' | 'deleteChild'>(call: Call) =>
    async (childPath: string): Promise<never> => {
      const { parent, id } = directory.locate(childPath);
      return (await parent[call](id)) as never;
    };

  return {
    name: runtime.name,
    done,
    runs: runtime.journal?.runs ?? NO_RUNS,
    run: (task, input?: unknown, options?: unknown) => run(calls, task, input, options) as Promise<never>,
    spawn: (task, input?: unknown, options?: unknown) => spawn(calls, task, input, options) as never,
    stream: (task, input?: unknown, options?: unknown) => stream(calls, task, input, options) as never,
    map: (task, items, options) => map(calls, task, items, options) as never,
    collect: collect as Supervisor['collect'],
    explain(task, input?: unknown, options?: unknown) {
      const { verdict } = calls.route(definitionOf(task), input, parseCallOptions(options), TOP);
      return {
        class: verdict.class,
        isolation: verdict.isolation,
        pool: verdict.pool,
        reason: verdict.reason,
      };
    },
    on(type, listener) {
      if (!EVENT_TYPES.includes(type))
        throw misuse(`There is no event "${String(type)}". ${suggest(String(type), EVENT_TYPES)}`);
      return runtime.events.on(type, callback<(event: SupervisorEvent) => unknown>()(listener, 'listener'));
    },
    pool: (name) => controlOf(text(name, 'name'), runtime.pools, calls),
    health: () => healthOf(runtime),
    inspect: (workerId) => inspect(runtime.pools.all, workerId),
    profile: (workerId, options) => profile(runtime.pools.all, workerId, options),
    stop: async (options) => stop(parseOptions({ timeout: duration }, options).timeout ?? STOP_TIMEOUT),
    [Symbol.asyncDispose]: () => stop(STOP_TIMEOUT),

    get: (childPath) => directory.get(childPath) as never,
    actor: (childPath, key) =>
      methodProxy((method, args) => actors.call(childPath, key, method, args, FROM_OUTSIDE)),
    startChild: async (spec, options) =>
      directory.startChild(spec, parseOptions({ under: path }, options).under),
    terminateChild: manage('terminateChild'),
    restartChild: manage('restartChild'),
    deleteChild: manage('deleteChild'),
    whichChildren: (supervisorPath) => directory.whichChildren(supervisorPath),
  };
}

function healthOf(runtime: Runtime): Health {
  const { name, startedAt, lifecycle, admission, calls, pools, tree, storage, journal } = runtime;
  const moreLimits = [...storage.get(MORE_LIMITS, () => new Set<() => Health['limits']>())];
  const { state, failure } = lifecycle;
  const { live, stats } = calls;
  return snapshot({
    name,
    startedAt,
    state,
    failure,
    stats,
    pools: pools.all.map((pool) => pool.health()),
    tree: tree.directory.snapshot(),
    calls: [live.residents, live.methods, live.calls, live.shared],
    breakers: admission.breakers,
    limits: [...admission.limitHealth, ...moreLimits.flatMap((health) => health())],
    keyedActors: tree.actors.keyedHealth,
    journal: journal?.health(),
    abandonedTasks: live.abandoned.values(),
    abandonedChildren: tree.abandoned,
  });
}
