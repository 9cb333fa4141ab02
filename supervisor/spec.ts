import { backoff, DEFAULT_BACKOFF, type Backoff } from './base/backoff.js';
import { duration, positiveDuration } from './base/duration.js';
import { anything, boolean, invalidOption, isRecord, limit, list, misuse, oneOf } from './base/options.js';
import { parseOptions, rule, type Parsed, type Rule } from './base/options.js';
import type { AutoShutdown, Exit, Restart, Strategy } from './strategy.js';

export type ChildKind = 'service' | 'task' | 'actor' | 'program' | 'supervisor';

/** Where a child is started: what the tree gives to a launcher. */
export interface Site {
  readonly path: string;
  /** Aborted if the tree is killed while the child is still starting. */
  readonly signal: AbortSignal;
  /** Reports that the child ended by itself. Only the first report counts. */
  exit(exit: Exit): void;
}

/** One life of a child. */
export interface Incarnation {
  readonly value?: unknown;
  readonly pid?: number;
  /** Asks it to end, and resolves when it has. Called exactly once, also after it exited by itself. */
  stop(): Promise<void>;
  /** Ends it now, after `stop`. Missing on a child that cannot be killed. */
  kill?(): Promise<void>;
  /** It has not stopped and cannot be killed. Ends what can be ended of it, and never rejects. */
  abandon?(): Promise<void> | undefined;
}

export type Launch = (site: Site) => Promise<Incarnation>;

/** A kind of leaf child. The tree knows a kind only by the key that marks its specs. */
export interface LeafKind {
  readonly kind: Exclude<ChildKind, 'supervisor'>;
  readonly marker: string;
  /** The options that it adds to those of every child. */
  readonly rules: Record<string, Rule<unknown>>;
  /** Makes the launcher from the parsed options. It may refuse them, but starts nothing. */
  prepare(options: Record<string, unknown>): Launch;
}

export interface TreePlan {
  readonly strategy: Strategy;
  readonly intensity: number;
  readonly period: number;
  readonly autoShutdown: AutoShutdown;
  readonly maxChildren: number;
  readonly children: readonly ChildPlan[];
}

/** A child spec, checked and with its defaults filled in. */
export type ChildPlan = {
  readonly id: string;
  readonly restart: Restart;
  readonly shutdown: number;
  readonly significant: boolean;
  readonly intake: boolean;
  readonly backoff: Backoff | undefined;
} & (
  | { readonly kind: LeafKind['kind']; readonly launch: Launch }
  | { readonly kind: 'supervisor'; readonly tree: TreePlan }
);

export const TREE_RULES = {
  children: list,
  strategy: oneOf('one_for_one', 'one_for_all', 'rest_for_one', 'simple_one_for_one'),
  intensity: limit(0),
  period: positiveDuration,
  autoShutdown: oneOf('never', 'any_significant', 'all_significant'),
  maxChildren: limit(1),
};

const childId = rule<string>('a name without "/"', (id) => typeof id === 'string' && /^[^/]+$/.test(id));

const CHILD_RULES = {
  id: anything,
  restart: oneOf('permanent', 'transient', 'temporary'),
  shutdown: duration,
  significant: boolean,
  intake: boolean,
  backoff: (value: unknown, name: string) =>
    typeof value === 'boolean' ? (value ? DEFAULT_BACKOFF : undefined) : backoff(value, name),
};

export function joinPath(parent: string, id: string): string {
  return parent === '' ? id : `${parent}/${id}`;
}

/** How messages name the supervisor at `path`. */
export function describeSupervisor(path: string): string {
  return path === '' ? 'the root supervisor' : `supervisor "${path}"`;
}

/** Checks a whole tree of specs, so that a bad one is refused before anything starts. */
export function planTree(
  options: Parsed<typeof TREE_RULES>,
  path: string,
  kinds: readonly LeafKind[],
): TreePlan {
  const { strategy = 'one_for_one', intensity = 10, period = 60_000, autoShutdown = 'never' } = options;
  const { children: specs = [], maxChildren = Infinity } = options;
  const where = describeSupervisor(path);
  if (strategy === 'simple_one_for_one' && specs.length > 0) {
    throw misuse(`Cannot give "children" to ${where}: 'simple_one_for_one' starts empty. Use startChild().`);
  }
  if (specs.length > maxChildren)
    throw misuse(`Too many children for ${where}: "maxChildren" is ${maxChildren}.`);

  const children = new Map<string, ChildPlan>();
  for (const spec of specs) {
    const child = planChild(spec, { path, autoShutdown }, kinds);
    if (children.has(child.id))
      throw misuse(`Duplicate child id "${joinPath(path, child.id)}". Give each its own.`);
    children.set(child.id, child);
  }
  return { strategy, intensity, period, autoShutdown, maxChildren, children: [...children.values()] };
}

export function planChild(
  spec: unknown,
  parent: { path: string; autoShutdown: AutoShutdown },
  kinds: readonly LeafKind[],
): ChildPlan {
  if (!isRecord(spec)) throw invalidOption(joinPath(parent.path, 'children'), 'a list of child specs', spec);
  const id = childId(spec.id, `id (of a child of ${describeSupervisor(parent.path)})`);
  const path = joinPath(parent.path, id);
  const leaf = kinds.find(({ marker }) => spec[marker] !== undefined);
  if (!leaf && spec.children === undefined && spec.strategy === undefined) {
    const markers = kinds.map(({ marker }) => `"${marker}"`).join(', ');
    throw misuse(`Child "${path}" needs one of ${markers} or "children".`);
  }

  const options = parseOptions({ ...(leaf?.rules ?? TREE_RULES), ...CHILD_RULES }, spec, path);
  const {
    restart = 'permanent',
    significant = false,
    intake = false,
    shutdown = leaf ? 5000 : Infinity,
  } = options;
  if (significant && restart === 'permanent') {
    throw misuse(
      `Child "${path}" cannot be significant and permanent. Set "restart" to 'transient' or 'temporary'.`,
    );
  }
  if (significant && parent.autoShutdown === 'never') {
    throw misuse(
      `Child "${path}" is significant, so ${describeSupervisor(parent.path)} needs "autoShutdown".`,
    );
  }
  if (intake && parent.path !== '')
    throw misuse(`Child "${path}" cannot be "intake": only the root's children can.`);

  const common = { id, restart, shutdown, significant, intake, backoff: options.backoff };
  if (leaf) return { ...common, kind: leaf.kind, launch: leaf.prepare(options) };
  return { ...common, kind: 'supervisor', tree: planTree(options as Parsed<typeof TREE_RULES>, path, kinds) };
}
