import { SupervisorError } from '../../../supervisor/base/errors.js';
import { failureBeforeStart } from '../../../workers/attempt/runner.js';
import type { Control, Dispatcher, Observer } from '../../../workers/context/dispatch.js';
import type { Definition } from '../../../workers/task/definition.js';
import { cannotShare } from '../../../workers/task/errors.js';
import { keysOf } from '../../../workers/task/keys.js';
import { NO_OPTIONS, type CallPolicy } from '../../../workers/task/policy.js';
import { unseal } from '../../../workers/values/values.js';
import { Stats } from '../observe/stats.js';
import type { Route } from '../routing/route.js';
import type { Router } from '../routing/router.js';
import { Call } from './call.js';
import { Deadlines } from './deadline.js';
import type { CallHost } from './host.js';
import { LiveCalls } from './live-calls.js';
import { parentOf, roleOf, TOP, type Origin } from './origin.js';
import type { Audience } from './position.js';
import { SharedWorks } from './shared-work.js';
import type { Reach } from './uplink.js';

/** The door through which every call enters a supervisor, and what all its calls have in common. */
export class Calls implements Dispatcher, CallHost<Call> {
  readonly stats = new Stats();
  readonly live = new LiveCalls<Call>();
  readonly deadlines = new Deadlines();
  readonly shared = new SharedWorks();
  #submitted = 0;

  constructor(
    private readonly router: Pick<Router, 'route' | 'nowhere' | 'sharedRoute'>,
    readonly audience: Audience,
    readonly reach: Reach,
  ) {}

  get serial(): boolean {
    return this.reach.serial;
  }

  nextNumber(): number {
    return ++this.#submitted;
  }

  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control {
    return this.open(task, input, options, observer, TOP);
  }

  /** The route that such a call would take. */
  route(task: Definition, input: unknown, options: CallPolicy, origin: Origin<Call>): Route {
    return this.router.route(
      task,
      input,
      options,
      roleOf(origin, task),
      parentOf(origin)?.route,
      depthOf(origin),
    );
  }

  /** Throws as `submit` would, for a mistake in the options. */
  check(task: Definition, input: unknown, options: CallPolicy): void {
    try {
      this.route(task, input, options, TOP);
    } catch (thrown) {
      if (isMisuse(thrown)) throw thrown;
    }
  }

  open(
    task: Definition,
    input: unknown,
    options: CallPolicy,
    observer: Observer,
    origin: Origin<Call>,
  ): Call {
    let route: Route;
    let { key, dedupeId } = options;
    try {
      route = this.route(task, input, options, origin);
      if (route.role.keyed && (task.policy.key ?? task.policy.dedupe))
        ({ key, dedupeId } = keysOf(task, unseal(input), options));
    } catch (thrown) {
      const misused = isMisuse(thrown);
      if (misused && origin.kind !== 'worker-child') throw thrown;
      const nowhere = this.router.nowhere(roleOf(origin, task), parentOf(origin)?.route, depthOf(origin));
      const call = new Call(this, task, options, observer, nowhere, origin);
      if (misused) call.settle('rejected', thrown);
      else call.settle(...failureBeforeStart(task, input, thrown));
      return call;
    }
    // The work of a run is its own.
    if (dedupeId !== undefined && origin.kind !== 'run')
      return this.#share(task, input, options, observer, route, origin, key, dedupeId);
    const call = new Call(this, task, options, observer, route, origin, key);
    call.begin(input);
    return call;
  }

  /** Opens a call whose place is no matter for the router. */
  openOn(
    route: Route,
    task: Definition,
    input: unknown,
    observer: Observer,
    origin: Origin<Call>,
    key?: string,
  ): void {
    new Call(this, task, NO_OPTIONS, observer, route, origin, key).begin(input);
  }

  /** Opens a call that waits for the work of its key and `id`, and begins that work unless it is in progress. */
  #share(
    task: Definition,
    input: unknown,
    { signal, deadline, metadata, path, ...options }: CallPolicy,
    observer: Observer,
    usual: Route,
    origin: Origin<Call>,
    key: string | undefined,
    id: string,
  ): Call {
    const work = this.router.sharedRoute(usual);
    const route = this.shared.routeFor(
      this.shared.idOf(task.address, key, id),
      usual,
      work,
      input,
      (shared, watched) => new Call(this, task, options, shared, watched, shared, key),
    );
    const call = new Call(this, task, { signal, deadline, metadata, path }, observer, route, origin);
    if (options.yields) call.settle('rejected', cannotShare(task.address.name));
    else call.begin(input);
    return call;
  }
}

function isMisuse(thrown: unknown): boolean {
  return thrown instanceof SupervisorError && thrown.code === 'ERR_INVALID_OPTION';
}

function depthOf(origin: Origin<unknown>): number | undefined {
  return origin.kind === 'adopted' ? origin.brief.execution.depth : undefined;
}
