import { tooMany } from '../../../workers/task/errors.js';
import { tooDeep } from './errors.js';
import type { Stage } from './stage.js';

export interface Limits {
  readonly maxDepth: number;
  readonly maxDescendants: number;
}

/** Stops a runaway recursion or fan-out. It is for calls at `depth`. */
export function withinLimits({ maxDepth, maxDescendants }: Limits, depth: number): Stage {
  return {
    enter(call) {
      if (depth > maxDepth) return tooDeep(call.execution, maxDepth);
      return call.descendants <= maxDescendants || tooMany(call.name, call.execution, maxDescendants);
    },
  };
}
