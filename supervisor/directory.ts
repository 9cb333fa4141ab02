import type { Child, ChildInfo } from './child.js';
import { startOf } from './base/error-record.js';
import { summaryOf } from './base/errors.js';
import { invalidOption, isRecord, misuse } from './base/options.js';
import { lastCrashOf, type Crash } from './crashes.js';
import { notRunning, supervisorDown } from './errors.js';
import { joinPath, planChild, type LeafKind } from './spec.js';
import { Tree } from './tree.js';

/** A child in a health snapshot. */
export interface ChildHealth extends ChildInfo {
  /** Why it last went down, while it is down. */
  readonly error?: string;
  /** It stays after a restart, of the child or of its supervisor. */
  readonly lastCrash?: Crash;
  readonly children?: ChildHealth[];
}

/** Addresses the children of a whole tree by path, such as `'ingest/poll'`. */
export class Directory {
  #generated = 0;

  constructor(
    private readonly root: Tree,
    private readonly kinds: readonly LeafKind[],
  ) {}

  async startChild(spec: unknown, under = ''): Promise<ChildInfo> {
    const parent = this.#supervisorAt(under);
    const { strategy, autoShutdown } = parent.plan;
    if (strategy === 'simple_one_for_one' && isRecord(spec) && spec.id === undefined) {
      spec = { ...spec, id: `#${++this.#generated}` };
    }
    return parent.startChild(planChild(spec, { path: parent.path, autoShutdown }, this.kinds));
  }

  /** The running supervisor of the child at `path`, and the child's id there. */
  locate(path: string): { parent: Tree; id: string } {
    if (typeof path !== 'string' || path === '')
      throw invalidOption('path', "a child's path, such as 'ingest/poll'", path);
    const cut = path.lastIndexOf('/');
    return { parent: this.#supervisorAt(path.slice(0, Math.max(0, cut))), id: path.slice(cut + 1) };
  }

  child(path: string): Child {
    const { parent, id } = this.locate(path);
    return parent.find(id);
  }

  /** What the current incarnation's `start` returned. */
  get(path: string): unknown {
    const { life, plan } = this.child(path);
    if (plan.kind !== 'service') {
      throw misuse(
        `Child "${path}" has no value to get: its kind is '${plan.kind}'. Use actor() for an actor.`,
      );
    }
    if (!life || life.exit) throw notRunning(path);
    return life.incarnation.value;
  }

  whichChildren(path = ''): ChildInfo[] {
    return [...this.#supervisorAt(path).children.values()].map((child) => child.info);
  }

  /** Whether a child that is not running now may still come back without anyone asking. */
  mayReturn(path: string): boolean {
    let tree: Tree | undefined = this.root;
    if (!tree.alive) return false;
    for (const id of path.split('/')) {
      if (!tree) return false;
      const child = tree.children.get(id);
      if (tree.busy || child?.state === 'restarting') return true;
      tree = subtreeOf(child);
    }
    return false;
  }

  snapshot(tree = this.root): ChildHealth[] {
    return [...tree.children.values()].map((child) => {
      const subtree = subtreeOf(child);
      const lastCrash = lastCrashOf(child.plan);
      return {
        ...child.info,
        ...(child.error && { error: startOf(summaryOf(child.error)) }),
        ...(lastCrash && { lastCrash }),
        ...(child.plan.kind === 'supervisor' && { children: subtree ? this.snapshot(subtree) : [] }),
      };
    });
  }

  #supervisorAt(path: string): Tree {
    if (typeof path !== 'string') throw invalidOption('path', "a supervisor's path", path);
    let tree = this.root;
    for (const id of path === '' ? [] : path.split('/')) {
      // A supervisor that was declared and has since been removed is down, not misspelt.
      const removed = !tree.children.has(id) && tree.plan.children.some((plan) => plan.id === id);
      const child = removed ? undefined : tree.find(id);
      if (child && child.plan.kind !== 'supervisor')
        throw misuse(`Child "${child.path}" is not a supervisor.`);
      const next = subtreeOf(child);
      if (!next) throw supervisorDown(joinPath(tree.path, id));
      tree = next;
    }
    return tree;
  }
}

function subtreeOf(child: Child | undefined): Tree | undefined {
  return child?.subtree instanceof Tree ? child.subtree : undefined;
}
