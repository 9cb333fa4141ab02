import type { Handle, Status } from '../index.js';

export type ItemStatus = 'pending' | 'running' | Status;

/** One `parallel_foreach` that is in progress. */
export interface FanOutProgress {
  /** The execution that it runs in: the workflow's, or if it is nested, an item's. */
  readonly executionId: string;
  /** The step's `id`, or else the name of its sub-agent task. */
  readonly step: string;
  /** By the items' index. */
  readonly statuses: readonly ItemStatus[];
}

/** The `data` of a `workflow.item` event. */
export interface ItemEvent {
  readonly step: string;
  readonly index: number;
  readonly total: number;
  /** The state's own value: do not change it. */
  readonly item: unknown;
  readonly status: Exclude<ItemStatus, 'pending'>;
  readonly error?: Error & { readonly code?: string; readonly step?: string };
  /** Set if the item had ended earlier, and this outcome is from a journal. */
  readonly replayed?: true;
}

const inProgress = new Set<FanOutProgress>();

/** Shows `progress`, whose statuses are the caller's to change, for as long as `work` takes. */
export async function showing(progress: FanOutProgress, work: () => Promise<void>): Promise<void> {
  inProgress.add(progress);
  try {
    await work();
  } finally {
    inProgress.delete(progress);
  }
}

/**
 * A snapshot of the `parallel_foreach` steps in progress under a call, outermost first. It sees the workflows
 * that run on this thread.
 */
export function workflowProgress({ id }: Pick<Handle, 'id'>): FanOutProgress[] {
  return [...inProgress]
    .filter(({ executionId }) => executionId === id || executionId.startsWith(`${id}.`))
    .map((progress) => ({ ...progress, statuses: [...progress.statuses] }));
}
