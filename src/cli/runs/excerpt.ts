import type { RecordedChild } from '../../journal/contract.js';
import { brief } from './words.js';

/** Some of the children of a run or a call, in their own order. */
export interface Excerpt {
  children: ShownChild[];
  /** How many were left out, by status. */
  omitted?: Record<string, number>;
}

export interface ShownChild extends Excerpt, Omit<RecordedChild, 'read' | 'children'> {
  /** Its result or its error, in short. */
  readonly summary?: string;
}

/**
 * At most `limit` of the children in a tree. Those that have not succeeded are chosen first, with what is below them, and
 * then the others, level by level.
 */
export async function excerptOf(children: readonly RecordedChild[], limit: number): Promise<Excerpt> {
  const chosen = new Set<RecordedChild>();
  const chooseTroubled = (among: readonly RecordedChild[]): void => {
    for (const child of among) {
      if (chosen.size >= limit) return;
      if (child.status !== 'ok') chooseTroubled((chosen.add(child), child.children));
    }
  };
  chooseTroubled(children);
  const levels = [children];
  for (const level of levels) {
    for (const child of level) {
      if (chosen.size < limit) chosen.add(child);
      if (chosen.has(child)) levels.push(child.children);
    }
  }
  return describe(children, chosen);
}

/** One value at a time, as each may be large. */
async function describe(all: readonly RecordedChild[], chosen: ReadonlySet<RecordedChild>): Promise<Excerpt> {
  const excerpt: Excerpt = { children: [] };
  for (const child of all) {
    const { read, children, ...facts } = child;
    if (chosen.has(child)) {
      // A value that is damaged is no reason to hide the rest.
      const value = await read().catch((error: unknown) => error);
      const summary = value === undefined ? undefined : brief(value);
      excerpt.children.push({ ...facts, summary, ...(await describe(children, chosen)) });
    } else {
      const omitted = (excerpt.omitted ??= {});
      omitted[child.status] = (omitted[child.status] ?? 0) + 1;
    }
  }
  return excerpt;
}
