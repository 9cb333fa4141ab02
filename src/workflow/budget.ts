/** The `max_tokens` of a whole run. */
import { fieldOf, messageOf, textOf } from '../../supervisor/base/errors.js';
import { openBudget, type Lineage } from '../agents/contract.js';
import { isInRun } from '../extension.js';
import type { Execution, TaskContext } from '../index.js';

export function openRunBudget(ctx: TaskContext, workflow: string, maxTokens: number): Promise<void> {
  return openBudget(ctx, { name: workflow, maxTokens, option: 'max_tokens' });
}

/** Whether an agent has found any budget spent: its own, or one above it. */
export function isOutOfTokens(error: Error): boolean {
  return fieldOf(error, 'code') === 'ERR_AGENT_STOPPED' && fieldOf(error, 'reason') === 'budget';
}

/** Whether that budget is the running attempt's, or one above it. One below it says nothing of its other steps. */
export function isRunOutOfTokens(error: Error, ctx: TaskContext): boolean {
  const { execution, metadata } = ctx;
  const ownerId = textOf(error, 'budgetOwnerId');
  if (!isOutOfTokens(error) || ownerId === undefined) return false;
  if (isInRun(ctx) && wasAtOrAbove(ownerId, error, execution)) return true;
  // An actor's calls have no parent, but draw on the budgets of the agent that called it.
  return [execution.id, (metadata as Lineage).agentRun].some((id) => `${id}.`.startsWith(`${ownerId}.`));
}

/**
 * A recorded error has the id that its budget's owner had then. The ids change with each replay, and the shape of the
 * tree does not. The name tells an ancestor from an agent that is as deep in an actor's tree.
 */
function wasAtOrAbove(ownerId: string, error: Error, { id, chain }: Execution): boolean {
  const depthOf = (each: string): number => each.split('.').length;
  return depthOf(ownerId) <= depthOf(id) && chain.some((name) => messageOf(error).includes(`of "${name}"`));
}
