import { withoutGeneratedIds } from '../../supervisor/base/generated-ids.js';
import type { ChildHealth, Supervisor } from '../index.js';

const MOST_CHILDREN = 100;

/** The label under which whatever is past a limit is counted together. */
export const OTHERS = '(other)';

export function flatten(children: readonly ChildHealth[]): ChildHealth[] {
  return children.flatMap((child) => [child, ...flatten(child.children ?? [])]);
}

/** Restarts by child. The figures in health start again with a child's supervisor, and a counter may only rise. */
export class ChildRestarts {
  readonly counts = new Map<string, number>();

  constructor(sup: Supervisor) {
    for (const { path, restarts } of flatten(sup.health().tree)) this.#add(path, restarts);
    sup.on('child.start', ({ path, restarts }) => this.#add(path, Math.min(restarts, 1)));
  }

  #add(path: string, restarts: number): void {
    let label = withoutGeneratedIds(path);
    if (!this.counts.has(label) && this.counts.size >= MOST_CHILDREN) label = OTHERS;
    this.counts.set(label, (this.counts.get(label) ?? 0) + restarts);
  }
}
