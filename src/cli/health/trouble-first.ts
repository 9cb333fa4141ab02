/** Which children and causes of failure get a row, and in what order, so that cutting a table loses the least. */
import type { ChildHealth, Health } from '../../index.js';

/** A table is filled up to its usual number of rows, and grows to the most only for trouble. */
const [USUAL_CAUSES, USUAL_CHILDREN, MOST_ROWS] = [10, 20, 50];
const CAUSES_OF_A_NAME = 3;
const [DOWN, CRASHED, NOT_RUNNING, SOUND] = [0, 1, 2, 3];

type Cause = Pick<Health['failureGroups'][number], 'kind' | 'name' | 'status'>;

export interface TreeRow {
  readonly child: ChildHealth;
  readonly depth: number;
  /** The worst rank in its subtree. */
  readonly worst: number;
}

const rowsFor = (troubled: number, usual: number): number => Math.min(Math.max(troubled, usual), MOST_ROWS);

/**
 * Every name's first cause comes before any name's second. Tasks with a breaker lead, and children come last, as the
 * tree has their crashes too. Equals stay in the order of `causes`.
 */
export function pickCauses<T extends Cause>(causes: readonly T[], breakers: Health['breakers']): T[] {
  const tripped = new Set(breakers.map(({ task }) => task));
  const rank = ({ kind, name }: Cause): number => (kind === 'child' ? 2 : Number(!tripped.has(name)));
  // A breaker's rejections are the latest failures of its task, and do not say why it opened.
  const isEcho = (cause: Cause): number => Number(rank(cause) === 0 && cause.status === 'rejected');
  const taken = new Map<string, number>();
  return causes
    .toSorted((a, b) => rank(a) - rank(b) || isEcho(a) - isEcho(b))
    .map((cause) => {
      const owner = `${cause.kind} ${cause.name}`;
      const turn = taken.get(owner) ?? 0;
      taken.set(owner, turn + 1);
      return { cause, turn };
    })
    .filter(({ turn }) => turn < CAUSES_OF_A_NAME)
    .sort((a, b) => a.turn - b.turn)
    .slice(0, rowsFor(taken.size, USUAL_CAUSES))
    .map(({ cause }) => cause);
}

/** The children in trouble with their ancestors, and then as many others as fit, from the top levels down. */
export function pickChildren(tree: readonly ChildHealth[]): { shown: TreeRow[]; rest: TreeRow[] } {
  const rows = flatten(tree, 0);
  const byNeed = rows.toSorted((a, b) => a.worst - b.worst || (a.worst === SOUND ? a.depth - b.depth : 0));
  const troubled = rows.filter(({ worst }) => worst <= CRASHED).length;
  const rest = new Set(byNeed.slice(rowsFor(troubled, USUAL_CHILDREN)));
  return { shown: rows.filter((row) => !rest.has(row)), rest: [...rest] };
}

/** Each child before its own children, and each level with its worst subtree first. */
function flatten(children: readonly ChildHealth[], depth: number): TreeRow[] {
  return children
    .map((child) => {
      const below = flatten(child.children ?? [], depth + 1);
      return { row: { child, depth, worst: Math.min(rankOf(child), below[0]?.worst ?? SOUND) }, below };
    })
    .sort((a, b) => a.row.worst - b.row.worst)
    .flatMap(({ row, below }) => [row, ...below]);
}

function rankOf({ state, error, lastCrash }: ChildHealth): number {
  if (state === 'restarting' || error !== undefined) return DOWN;
  if (lastCrash) return CRASHED;
  return state === 'running' ? SOUND : NOT_RUNNING;
}
