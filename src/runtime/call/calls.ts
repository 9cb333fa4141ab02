import { SupervisorError, toError } from '../../../supervisor/base/errors.js';
import { findInvalidInput } from '../../../workers/attempt/runner.js';
import type { Control, Dispatcher, Observer } from '../../../workers/context/dispatch.js';
import type { Definition } from '../../../workers/task/definition.js';
import { NO_OPTIONS, type CallPolicy } from '../../../workers/task/policy.js';
import { Stats } from '../observe/stats.js';
import type { Route } from '../routing/route.js';
import type { Router } from '../routing/router.js';
import { Call } from './call.js';
import { Deadlines } from './deadline.js';
import type { CallHost } from './host.js';
import { LiveCalls } from './live-calls.js';
import { parentOf, roleOf, TOP, type Origin } from './origin.js';
import type { Audience } from './position.js';
import type { Reach } from './uplink.js';

/** The door through which every call enters a supervisor, and what all its calls have in common. */
export class Calls implements Dispatcher, CallHost<Call> {
  readonly stats = new Stats();
  readonly live = new LiveCalls<Call>();
  readonly deadlines = new Deadlines();
  #submitted = 0;

  constructor(
    private readonly router: Pick<Router, 'route' | 'nowhere'>,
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

  open(
    task: Definition,
    input: unknown,
    options: CallPolicy,
    observer: Observer,
    origin: Origin<Call>,
  ): Call {
    let route: Route;
    try {
      route = this.route(task, input, options, origin);
    } catch (thrown) {
      const misused = thrown instanceof SupervisorError && thrown.code === 'ERR_INVALID_OPTION';
      if (misused && origin.kind !== 'worker-child') throw thrown;
      const nowhere = this.router.nowhere(roleOf(origin, task), parentOf(origin)?.route, depthOf(origin));
      const call = new Call(this, task, options, observer, nowhere, origin);
      // A hints function sees the input before its schema does, and may have tripped over a bad one.
      const invalid = misused ? undefined : findInvalidInput(task, input);
      call.settle(misused || invalid ? 'rejected' : 'error', invalid ?? toError(thrown));
      return call;
    }
    const call = new Call(this, task, options, observer, route, origin);
    call.begin(input);
    return call;
  }

  /** Opens a call whose place is no matter for the router. */
  openOn(route: Route, task: Definition, input: unknown, observer: Observer, origin: Origin<Call>): void {
    new Call(this, task, NO_OPTIONS, observer, route, origin).begin(input);
  }
}

function depthOf(origin: Origin<unknown>): number | undefined {
  return origin.kind === 'adopted' ? origin.brief.execution.depth : undefined;
}
