import type { Definition } from '../../../workers/task/definition.js';
import type { Policy } from '../../../workers/task/policy.js';
import type { Route } from './route.js';
import type { Role } from './role.js';

/** A task that is called in more ways than this has the rest routed afresh. */
const MOST_WAYS = 8;

interface Way {
  readonly isolation: Policy['isolation'];
  readonly pool: Policy['pool'];
  readonly limits: number;
  readonly route: Route;
}

type Ways = WeakMap<Definition, Way[]>;

/** The classifier asks only whether there is a limit, not what it is. */
function limitsOf({ timeout, deadline }: Policy): number {
  return 3 * kindOf(timeout) + kindOf(deadline);
}

function kindOf(limit: number | undefined): number {
  return limit === undefined ? 0 : limit < Infinity ? 1 : 2;
}

/** Routes, by all that they depend on apart from hints: the task, its role, its parent's route and a few options. */
export class RouteCache {
  readonly #top: Ways = new WeakMap();
  readonly #below = new WeakMap<Route, Ways>();

  get(task: Definition, options: Policy, role: Role, parent: Route | undefined): Route | undefined {
    const ways = (parent ? this.#below.get(parent) : this.#top)?.get(task);
    if (!ways) return undefined;
    const limits = limitsOf(options);
    for (const way of ways) {
      if (
        way.route.role === role &&
        way.limits === limits &&
        way.isolation === options.isolation &&
        way.pool === options.pool
      )
        return way.route;
    }
    return undefined;
  }

  add(task: Definition, options: Policy, parent: Route | undefined, route: Route): void {
    if (parent && !this.#below.has(parent)) this.#below.set(parent, new WeakMap());
    const byTask = parent ? this.#below.get(parent)! : this.#top;
    const ways = byTask.get(task) ?? [];
    const { isolation, pool } = options;
    if (ways.length < MOST_WAYS)
      byTask.set(task, [...ways, { isolation, pool, limits: limitsOf(options), route }]);
  }
}
