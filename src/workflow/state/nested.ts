/** How the state of a workflow that a step calls becomes that step's draft. */
import type { TaskContext } from '../../index.js';
import { unlessLeft } from '../leaving.js';
import type { Path } from './path.js';
import type { Draft, State } from './state.js';

/** Takes what a nested run has so far, and gives the function to call when that has changed. */
type Watcher = (work: Omit<Draft, 'path'>) => () => void;

// The two workflows may come from different copies of overtree, so this keeps its shape.
const holder = globalThis as Record<symbol, Map<string | undefined, Watcher> | undefined>;
/** By the id of the calling execution, which has one step in progress. */
const watchers = (holder[Symbol.for('overtree.workflow.callers')] ??= new Map<string | undefined, Watcher>());

/** Makes a step's call. If that is to a workflow, its state is the draft at `path`, and stays so if the call fails. */
export async function showingNested<T>(
  { ctx, state }: { ctx: TaskContext; state: State },
  path: Path,
  call: () => Promise<T>,
): Promise<T> {
  watchers.set(ctx.execution.id, (work) => {
    state.show({
      path,
      get bytes() {
        return work.bytes;
      },
      soFar(isLast) {
        const fields = work.soFar(isLast);
        return Object.keys(fields ?? {}).length > 0 ? fields : undefined;
      },
    });
    return () => state.onChange?.();
  });
  try {
    const result = await unlessLeft(ctx, call());
    state.dropDraft();
    return result;
  } finally {
    watchers.delete(ctx.execution.id);
  }
}

/** Shows a run's work to the step that has called it, if any. Gives the function to call after each change. */
export function showToCaller(ctx: TaskContext, work: Omit<Draft, 'path'>): (() => void) | undefined {
  return watchers.get(ctx.execution.parentId)?.(work);
}
