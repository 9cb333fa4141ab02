import type { Executor } from '../../../workers/attempt/executor.js';
import type { ChildRules, Verdict } from '../../../workers/task/classify.js';
import type { Definition } from '../../../workers/task/definition.js';
import { checkPlacement, placementOf, type Policy } from '../../../workers/task/policy.js';
import type { Admission } from '../admission/admission.js';
import { Placer, type PlacementRules, type PoolDirectory } from './placer.js';
import { ADOPTED_LEVEL, type Role } from './role.js';
import { RouteCache } from './route-cache.js';
import { amend, DEFAULT_TERMS, type Route, type Terms } from './route.js';

/** The places where calls can run. */
export interface Executors extends PoolDirectory {
  readonly serial: boolean;
  readonly inline: Executor;
  /** Whether any of them is a cluster. */
  readonly hasRemote: boolean;
  /** The pool of that name, or in serial mode what runs its tasks on this thread. */
  executorOf(name: string): Executor;
}

const UNROUTED: Verdict = {
  class: 'simple',
  isolation: 'inline',
  pool: undefined,
  reason: 'it has no route',
};

/** Merges a call's policy, has it placed, and finds its executor and the stages of its admission. */
export class Router {
  readonly #placer: Placer;
  /** The names of the tasks that have repeatedly blocked the event loop. */
  readonly #blockers = new Set<string>();
  #cache = new RouteCache();

  constructor(
    private readonly rules: PlacementRules,
    private readonly executors: Executors,
    private readonly admission: Pick<Admission, 'stagesFor' | 'limiterFor'>,
  ) {
    this.#placer = new Placer(rules, executors);
  }

  /** The task of this name has repeatedly blocked the event loop. */
  noteBlocker(name: string): void {
    if (this.#blockers.has(name)) return;
    this.#blockers.add(name);
    this.#cache = new RouteCache();
  }

  /**
   * `depth` is given for a call whose parent is on another machine.
   * Throws `ERR_INVALID_OPTION`, or whatever a `hints` or `classify` function throws.
   */
  route(
    task: Definition,
    input: unknown,
    options: Policy,
    role: Role,
    parent?: Route,
    depth?: number,
  ): Route {
    const usual = options.hints === undefined && depth === undefined;
    let route = usual ? this.#cache.get(task, options, role, parent) : undefined;
    if (route) return route;
    route = this.#decide(task, input, options, role, parent, depth ?? (parent ? parent.depth + 1 : 0));
    const { overrule, defaults } = this.rules;
    if (usual && !overrule && typeof (task.policy.hints ?? defaults.hints) !== 'function')
      this.#cache.add(task, options, parent, route);
    return route;
  }

  /** For a call that fails before it has a route. */
  nowhere(role: Role, parent?: Route, depth = parent ? parent.depth + 1 : 0): Route {
    const executor = this.executors.inline;
    return {
      role,
      verdict: UNROUTED,
      executor,
      terms: DEFAULT_TERMS,
      stages: [],
      limiter: undefined,
      depth,
      level: 0,
      pinned: true,
      onNode: false,
    };
  }

  /** `route`, for work that several calls share. That may outlive any of them, so it cannot stay in a caller's worker. */
  sharedRoute(route: Route): Route {
    return {
      ...route,
      role: { ...route.role, reported: false },
      executor: route.executor ?? this.executors.executorOf(route.verdict.pool!),
      terms: { ...route.terms, deadline: Infinity },
      stages: route.stages.filter(({ guardsWork }) => guardsWork),
    };
  }

  #decide(
    task: Definition,
    input: unknown,
    options: Policy,
    role: Role,
    parent: Route | undefined,
    depth: number,
  ): Route {
    checkPlacement(task, options);
    const terms = this.#terms(task, role);
    const { timeout, deadline } = amend(terms, options);
    const onNode = parent?.onNode ?? !role.ownsRetries;
    const verdict = this.#placer.verdict(task, input, options, {
      role,
      depth,
      around: parent?.verdict,
      onNode,
      limited: Math.min(timeout, deadline) < Infinity,
      blocks: this.#blockers.has(task.address.name),
    });
    const { isolation = 'auto' } = placementOf(options) ?? placementOf(task.policy) ?? this.rules.defaults;
    return {
      role,
      verdict,
      executor: this.#executor(verdict, role, parent?.verdict.pool),
      terms,
      stages: this.admission.stagesFor(task, role, depth),
      limiter: this.admission.limiterFor(task, role),
      depth,
      level: this.#level(role, parent, depth),
      pinned: isolation !== 'auto',
      onNode,
    };
  }

  #level(role: Role, parent: Route | undefined, depth: number): number {
    if (parent) return parent.level + Number(parent.executor?.crossing !== undefined);
    return depth > 0 && this.executors.hasRemote ? ADOPTED_LEVEL + depth : role.level;
  }

  #terms({ policy }: Definition, role: Role): Terms {
    const { defaults } = this.rules;
    const general = role.usesDefaults
      ? { ...defaults, retry: role.retriesByDefault ? defaults.retry : undefined }
      : { grace: defaults.grace };
    const terms = amend(amend(DEFAULT_TERMS, general), policy);
    return role.ownsRetries ? terms : { ...terms, deadline: Infinity, slowAfter: Infinity, retry: undefined };
  }

  /** `home` is the pool of its parent. */
  #executor({ class: kind, pool }: Verdict, role: Role, home: string | undefined): Executor | undefined {
    const { executors } = this;
    // In serial mode, a child that would have come to this thread from a worker gets its values cloned all the same.
    if (pool === undefined) return executors.serial && home ? executors.executorOf(home) : executors.inline;
    // A simple child has its parent's pool, and stays with its parent.
    if (kind === 'simple') return role.fromWorker ? undefined : executors.inline;
    return executors.executorOf(pool);
  }
}

/** What lets a worker classify its tasks' children as the router would, unless the supervisor's say goes further. */
export function childRulesOf({ defaults, thresholds, overrule }: PlacementRules): ChildRules | undefined {
  const { timeout, deadline, hints, isolation = 'auto', pool } = defaults;
  if (
    overrule ||
    thresholds.adaptive ||
    typeof hints === 'function' ||
    isolation !== 'auto' ||
    pool !== undefined
  )
    return undefined;
  return { thresholds, defaults: { timeout, deadline, hints } };
}
