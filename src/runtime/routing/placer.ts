import { isRecord, misuse, oneOf, text } from '../../../supervisor/base/options.js';
import type { ManagedPool } from '../../../workers/attempt/executor.js';
import {
  classify,
  type ClassifyFunction,
  type Finding,
  type Thresholds,
  type Verdict,
} from '../../../workers/task/classify.js';
import type { Definition, Traits } from '../../../workers/task/definition.js';
import type { Place } from '../../../workers/task/execution.js';
import { checkPlacement, hintsFor, placementOf, type Policy } from '../../../workers/task/policy.js';
import { unseal } from '../../../workers/values/values.js';
import type { Role } from './role.js';

/** A supervisor's pools, as routing sees them. */
export interface PoolDirectory {
  has(name: string): boolean;
  /** Throws if there is none of that name. */
  get(name: string): ManagedPool;
  /** The pool that a task brings with it. */
  declared(pool: NonNullable<Traits['pool']>): ManagedPool;
}

/** The supervisor's say in where calls run. */
export interface PlacementRules {
  readonly defaults: Policy;
  readonly thresholds: Thresholds;
  readonly overrule: ClassifyFunction | undefined;
}

/** What bears on a call's place, besides its task, input and options. */
export interface Situation {
  readonly role: Role;
  readonly depth: number;
  /** Where its parent is. */
  readonly around: Verdict | undefined;
  readonly onNode: boolean;
  /** It has a timeout or a deadline. */
  readonly limited: boolean;
  /** It has repeatedly blocked the event loop. */
  readonly blocks: boolean;
}

const CLASS_OF = {
  inline: 'simple',
  thread: 'complex',
  process: 'specialized',
  remote: 'specialized',
} as const;
const FOUND_SIMPLE: Finding = { class: 'simple', reason: "its parent's worker found it simple" };
const place = oneOf('inline', 'thread', 'process', 'remote');

/** Decides where a call runs: where its policy says, or else by the classifier, unless the user's function overrules. */
export class Placer {
  constructor(
    private readonly rules: PlacementRules,
    private readonly pools: PoolDirectory,
  ) {}

  /** Throws `ERR_INVALID_OPTION`, or whatever a `hints` or `classify` function throws. */
  verdict(task: Definition, input: unknown, options: Policy, situation: Situation): Verdict {
    const { role, depth, around, limited, blocks } = situation;
    if (role.fromWorker === 'found simple') return this.#house(FOUND_SIMPLE, task, around);
    const { name, module } = task.address;
    const hasModule = module !== undefined;
    const { defaults = {}, overrule } =
      hasModule && role.classified ? this.rules : ({} as Partial<PlacementRules>);
    const { isolation = 'auto', pool } =
      [options, task.policy, defaults].find((policy) => this.#places(policy, situation.onNode)) ?? {};
    const chosen = hasModule && (pool !== undefined || isolation !== 'auto');
    const explicit = chosen && this.#placed(isolation === 'auto' ? undefined : isolation, pool);
    if (explicit && !overrule) return explicit;

    const given = options.hints ?? task.policy.hints ?? defaults.hints;
    if (overrule || typeof given === 'function') input = unseal(input);
    const hints = hintsFor(given, input);
    if (hints?.requiresIsolation && !hasModule) checkPlacement(task, { isolation: 'process' });
    const evidence = {
      hints,
      depth,
      hasModule,
      limited,
      blocks,
      imported: task.address.export !== undefined,
    };
    const verdict = explicit || this.#house(classify(evidence, this.rules.thresholds), task, around);

    const answer = overrule?.(verdict, { name, input, hints, depth });
    return answer === undefined || answer === verdict ? verdict : this.#overruled(answer, verdict);
  }

  /** Whether `policy` says where to run. On a cluster's node, a pool on other machines says nothing. */
  #places(policy: Policy, onNode: boolean): boolean {
    const { pool } = policy;
    if (pool === undefined || !onNode) return placementOf(policy) !== undefined;
    return this.pools.has(pool) && this.pools.get(pool).isolation !== 'remote';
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
    const actual = this.pools.get(pool).isolation;
    if (isolation !== undefined && isolation !== actual) {
      throw misuse(
        `Options "isolation" and "pool" disagree: pool "${pool}" is '${actual}', not '${isolation}'. Set only one of them.`,
      );
    }
    return { class: CLASS_OF[actual], isolation: actual, pool, reason: reason ?? `pool is "${pool}"` };
  }

  /** Gives a class its place. A child is never less isolated than its parent. */
  #house(finding: Finding, { traits }: Definition, around: Verdict | undefined): Verdict {
    if (finding.class === 'simple')
      return { ...finding, isolation: around?.isolation ?? 'inline', pool: around?.pool };
    if (finding.class === 'specialized' || around?.isolation === 'process')
      return { ...finding, isolation: 'process', pool: 'process' };
    const pool = traits.pool ? this.pools.declared(traits.pool) : this.pools.get('thread');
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
}
