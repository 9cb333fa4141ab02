import { now } from '../../supervisor/base/clock.js';
import type { TreeEvent } from '../../supervisor/child.js';
import { Emitter } from '../../supervisor/base/emitter.js';
import { SupervisorError, toError } from '../../supervisor/base/errors.js';
import type { Executor } from '../../workers/attempt/attempt.js';
import type { Control, Dispatcher, Observer } from '../../workers/context/dispatch.js';
import type { StrayEvent, TaskEvent, WorkerEvent } from '../../workers/task/execution.js';
import { InlineExecutor } from '../../workers/inline/executor.js';
import type { CallPolicy } from '../../workers/task/policy.js';
import { Resources } from '../../workers/task/resources.js';
import { findInvalidInput } from '../../workers/attempt/runner.js';
import type { Definition } from '../../workers/task/definition.js';
import { BlockingMeter } from './routing/blocking.js';
import { Breaker } from './admission/breaker.js';
import { Call } from './call/call.js';
import { Logs } from './observe/logs.js';
import type { Origin } from './call/origin.js';
import { Pools } from './pools.js';
import * as refusal from './admission/errors.js';
import { LiveCalls } from './call/live-calls.js';
import { Router, type Route } from './routing/router.js';
import type { Settings } from './settings.js';
import { Stats } from './observe/stats.js';
import { Storage } from './storage.js';
import { Supervision } from './children/supervision.js';

export type SupervisorEvent = TaskEvent | StrayEvent | WorkerEvent | TreeEvent;

/** The parts of one supervisor, and the door through which every call enters it. */
export class Runtime implements Dispatcher {
  /** While `'closing'`, the intake children are finishing their requests, and calls are still admitted. */
  phase: 'running' | 'closing' | 'draining' | 'refusing' | 'stopped' = 'running';
  /** Why it is stopping, if it was not asked to. */
  failure: Error | undefined;
  /** How many calls there have been. */
  submitted = 0;
  readonly name: string;
  readonly serial: boolean;
  readonly errors: Settings['errors'];
  readonly startedAt = now();
  /** Tells this supervisor's calls from another's in a shared log. */
  readonly idPrefix = `${Math.floor(Math.random() * 36 ** 6)
    .toString(36)
    .padStart(6, '0')}-`;
  readonly logs: Logs;
  readonly events = new Emitter<SupervisorEvent>(
    (event) => this.logs.event(event),
    (err, { type }) => this.complain(`A listener of "${type}" threw.`, err),
  );
  readonly stats = new Stats();
  readonly storage = new Storage();
  readonly breakers = new Map<string, Breaker>();
  readonly blocking = new BlockingMeter(this);
  readonly resources = new Resources((task, error) =>
    this.complain(`The teardown of task "${task}" failed.`, error),
  );
  readonly inline = new InlineExecutor(this.resources, undefined, this.blocking);
  readonly pools: Pools;
  readonly router: Router;
  readonly tree: Supervision;
  readonly live: LiveCalls;
  readonly #limits: Settings['limits'];
  readonly #standIns = new WeakMap<Executor, Executor>();

  /** Checks everything and starts nothing. */
  constructor(settings: Settings) {
    const { name, serial, defaults } = settings;
    this.name = name;
    this.serial = serial;
    this.errors = settings.errors;
    this.#limits = settings.limits;
    this.logs = new Logs(name, settings.logger);
    this.pools = new Pools(settings.pools, {
      idPrefix: this.idPrefix,
      serial,
      emit: (event) => this.events.emit(event),
      log: (record) => this.logs.write(record),
    });
    if (defaults.pool !== undefined) this.pools.get(defaults.pool);
    this.router = new Router(this, defaults, settings.classify);
    this.tree = new Supervision(this, settings.tree, settings.clock);
    this.live = new LiveCalls();
  }

  /** Whether descendants, and calls from children that are stopping, are still admitted. */
  get admitsLate(): boolean {
    return this.phase !== 'refusing' && this.phase !== 'stopped';
  }

  submit(task: Definition, input: unknown, options: CallPolicy, observer: Observer): Control {
    return this.open(task, input, options, observer, undefined);
  }

  /** Throws only for a mistake in the options, and not even then if the caller is in a worker. */
  open(
    task: Definition,
    input: unknown,
    options: CallPolicy,
    observer: Observer,
    origin: Origin | undefined,
  ): Call {
    let route: Route;
    try {
      route = this.router.route(task, input, options, origin);
    } catch (thrown) {
      const misused = thrown instanceof SupervisorError && thrown.code === 'ERR_INVALID_OPTION';
      if (misused && !origin?.local) throw thrown;
      const call = new Call(this, task, options, observer, this.router.nowhere, origin);
      // A hints function sees the input before its schema does, and may have tripped over a bad one.
      const invalid = misused ? undefined : findInvalidInput(task, input);
      call.settle(misused || invalid ? 'rejected' : 'error', invalid ?? toError(thrown));
      return call;
    }
    const call = new Call(this, task, options, observer, route, origin);
    const refused = this.#admit(call);
    if (refused) call.settle('rejected', refused);
    else call.begin(input);
    return call;
  }

  /** `pool`, or in serial mode what runs its tasks on this thread. */
  standIn(pool: Executor): Executor {
    if (!this.serial) return pool;
    if (!this.#standIns.has(pool)) this.#standIns.set(pool, new InlineExecutor(this.resources, pool));
    return this.#standIns.get(pool)!;
  }

  complain(message: string, err: unknown): void {
    this.logs.write({ level: 'error', fields: { err }, message });
  }

  #admit(call: Call): Error | undefined {
    const { task, origin, name } = call;
    if (
      !this.admitsLate ||
      (this.phase === 'draining' && !(origin?.parent ?? origin?.resident ?? origin?.late))
    ) {
      return refusal.stopped(name, this.name);
    }
    if (call.depth > 0 && !task.traits.hidden) {
      const { maxDepth, maxDescendants } = this.#limits;
      if (call.depth > maxDepth) return refusal.tooDeep(call.execution, maxDepth);
      if (call.root.descendants > maxDescendants) return refusal.tooMany(call.execution, maxDescendants);
    }
    if (!task.policy.breaker || origin?.adopted) return undefined;
    call.breaker = this.breakers.get(task.address.key) ?? new Breaker(name, task.policy.breaker);
    this.breakers.set(task.address.key, call.breaker);
    return call.breaker.admit(call);
  }
}
