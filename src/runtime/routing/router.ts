import { isRecord, misuse, oneOf, text } from '../../../supervisor/base/options.js';
import type { Executor } from '../../../workers/attempt/attempt.js';
import type { Place } from '../../../workers/task/execution.js';
import { checkPlacement, hintsFor, NO_OPTIONS, placementOf } from '../../../workers/task/policy.js';
import type { CallPolicy, Hints, Policy, Retry } from '../../../workers/task/policy.js';
import type { Definition } from '../../../workers/task/definition.js';
import { unseal } from '../../../workers/values/values.js';
import {
  classify,
  parseThresholds,
  type ClassifyFunction,
  type Finding,
  type Thresholds,
  type Verdict,
} from './classify.js';
import type { Origin } from '../call/origin.js';
import type { Runtime } from '../runtime.js';

/** Everything about a call that is decided when it is submitted. */
export interface Route {
  readonly verdict: Verdict;
  readonly executor: Executor;
  readonly timeout: number;
  readonly deadline: number;
  readonly grace: number;
  readonly priority: number;
  readonly retry: Retry | undefined;
  /** Whether its place was chosen for it, not left to the classifier. */
  readonly pinned: boolean;
}

const CLASS_OF = {
  inline: 'simple',
  thread: 'complex',
  process: 'specialized',
  remote: 'specialized',
} as const;
const place = oneOf('inline', 'thread', 'process', 'remote');

/** Merges a call's policy, classifies it and finds its executor. */
export class Router {
  readonly thresholds: Thresholds;
  readonly #overrule: ClassifyFunction | undefined;
  /** The routes of top-level calls that depend on nothing but the task. */
  #usual = new WeakMap<Definition, Route>();

  constructor(
    private readonly runtime: Runtime,
    private readonly defaults: Policy,
    classifier: unknown,
  ) {
    this.#overrule = typeof classifier === 'function' ? (classifier as ClassifyFunction) : undefined;
    this.thresholds = parseThresholds(this.#overrule ? undefined : classifier);
  }

  /** For a call that fails before it has a route. */
  get nowhere(): Route {
    const limits = { timeout: Infinity, deadline: Infinity, grace: 0, priority: 0, retry: undefined };
    return {
      verdict: this.#placed('inline', undefined),
      executor: this.runtime.inline,
      pinned: true,
      ...limits,
    };
  }

  /** Call when something that the classifier looks at has changed. */
  forget(): void {
    this.#usual = new WeakMap();
  }

  /** Throws `ERR_INVALID_OPTION`, or whatever a `hints` or `classify` function throws. */
  route(task: Definition, input: unknown, options: CallPolicy, origin: Origin | undefined): Route {
    if (options !== NO_OPTIONS || origin) return this.#decide(task, input, options, origin ?? {});
    let route = this.#usual.get(task);
    if (route) return route;
    route = this.#decide(task, input, options, {});
    if (!this.#overrule && typeof (task.policy.hints ?? this.defaults.hints) !== 'function')
      this.#usual.set(task, route);
    return route;
  }

  #decide(task: Definition, input: unknown, options: CallPolicy, origin: Origin): Route {
    checkPlacement(task, options);
    const own = task.policy;
    // A default timeout is meant for calls. It would end a child that is meant to run for ever.
    const defaults: Policy = task.traits.hidden || origin.resident || origin.adopted ? {} : this.defaults;
    const timeout = options.timeout ?? own.timeout ?? defaults.timeout ?? Infinity;
    const deadline = origin.adopted
      ? Infinity
      : (options.deadline ?? own.deadline ?? defaults.deadline ?? Infinity);
    const verdict = this.#verdict(task, input, options, origin, Math.min(timeout, deadline) < Infinity);
    return {
      verdict,
      executor: origin.executor ?? this.#executor(verdict, origin),
      timeout,
      deadline,
      grace: options.grace ?? own.grace ?? this.defaults.grace ?? 200,
      priority: options.priority ?? own.priority ?? defaults.priority ?? 0,
      retry: origin.adopted
        ? undefined
        : (options.retry ?? own.retry ?? (origin.parent ? undefined : defaults.retry)),
      pinned: ((placementOf(options) ?? placementOf(own) ?? this.defaults).isolation ?? 'auto') !== 'auto',
    };
  }

  #verdict(task: Definition, input: unknown, options: CallPolicy, origin: Origin, limited: boolean): Verdict {
    const { name, module } = task.address;
    const hasModule = module !== undefined;
    const defaults: Policy = hasModule && !task.traits.hidden ? this.defaults : {};
    const { isolation = 'auto', pool } =
      [options, task.policy, defaults].find((policy) => this.#places(policy, origin)) ?? {};
    const chosen = hasModule && (pool !== undefined || isolation !== 'auto');
    const overrule = hasModule && !task.traits.hidden ? this.#overrule : undefined;
    const explicit = chosen && this.#placed(isolation === 'auto' ? undefined : isolation, pool);
    if (explicit && !overrule) return explicit;

    const given = options.hints ?? task.policy.hints ?? defaults.hints;
    if (overrule || typeof given === 'function') input = unseal(input);
    const hints: Hints | undefined = hintsFor(given, input);
    const depth = origin.adopted?.execution.depth ?? (origin.parent ? origin.parent.depth + 1 : 0);
    if (hints?.requiresIsolation && !hasModule) checkPlacement(task, { isolation: 'process' });
    const evidence = {
      hints,
      depth,
      hasModule,
      limited,
      imported: task.address.export !== undefined,
      blocks: this.runtime.blocking.isHabitual(name),
    };
    const verdict = explicit || this.#house(classify(evidence, this.thresholds), task, origin);

    const answer = overrule?.(verdict, { name, input, hints, depth });
    return answer === undefined || answer === verdict ? verdict : this.#overruled(answer, verdict);
  }

  /** Whether `policy` says where to run. On a cluster's node, a pool on other machines says nothing. */
  #places(policy: Policy, { adopted, parent }: Origin): boolean {
    const { pools } = this.runtime;
    const { pool } = policy;
    if (pool === undefined || !(adopted ?? parent?.root.origin?.adopted))
      return placementOf(policy) !== undefined;
    return pools.has(pool) && pools.get(pool).isolation !== 'remote';
  }

  #placed(isolation: Place | undefined, pool: string | undefined, reason?: string): Verdict {
    if (pool === undefined) {
      const where = isolation!;
      return {
        class: CLASS_OF[where],
        isolation: where,
        pool: where === 'inline' ? undefined : where,
        reason: reason ?? `isolation is '${where}'`,
      };
    }
    const actual = this.runtime.pools.get(pool).isolation;
    if (isolation !== undefined && isolation !== actual) {
      throw misuse(
        `Options "isolation" and "pool" disagree: pool "${pool}" is '${actual}', not '${isolation}'. Set only one of them.`,
      );
    }
    return { class: CLASS_OF[actual], isolation: actual, pool, reason: reason ?? `pool is "${pool}"` };
  }

  /** Gives a class its place. A child is never less isolated than its parent. */
  #house(finding: Finding, { traits }: Definition, { parent }: Origin): Verdict {
    const around = parent?.route.verdict;
    if (finding.class === 'simple')
      return { ...finding, isolation: around?.isolation ?? 'inline', pool: around?.pool };
    if (finding.class === 'specialized' || around?.isolation === 'process')
      return { ...finding, isolation: 'process', pool: 'process' };
    const pool = traits.pool ? this.runtime.pools.declared(traits.pool) : this.runtime.pools.get('thread');
    return { ...finding, isolation: pool.isolation, pool: pool.name };
  }

  #overruled(answer: unknown, verdict: Verdict): Verdict {
    const given = isRecord(answer) ? answer : { isolation: answer };
    // A function may well return `{ ...verdict, isolation }` or `{ ...verdict, pool }`.
    const moved = given.isolation !== undefined && given.isolation !== verdict.isolation;
    const pool =
      given.pool === undefined || (moved && given.pool === verdict.pool)
        ? undefined
        : text(given.pool, 'classify().pool');
    const isolation = pool === undefined ? place(given.isolation, 'classify().isolation') : undefined;
    const reason =
      typeof given.reason === 'string' && given.reason !== verdict.reason
        ? given.reason
        : 'the classify function chose it';
    return this.#placed(isolation, pool, reason);
  }

  #executor({ class: kind, pool }: Verdict, { local, parent }: Origin): Executor {
    const { runtime } = this;
    const home = parent?.route.verdict.pool;
    // In serial mode, a child that would have come to this thread from a worker gets its values cloned all the same.
    if (pool === undefined)
      return runtime.serial && home ? runtime.standIn(runtime.pools.get(home)) : runtime.inline;
    // A simple child has its parent's pool, and stays with its parent.
    if (kind === 'simple') return local ?? runtime.inline;
    return runtime.standIn(runtime.pools.get(pool));
  }
}
