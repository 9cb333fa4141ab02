/** The errors of agents, worded in one place. */
import { SupervisorError } from '../../supervisor/errors.js';
import type { Budget } from './host/account.js';

export function outOfTurns(task: string, maxTurns: number, missing: readonly string[]): SupervisorError {
  const short = missing.length > 0 ? `without reporting ${missing.join(', ')}` : 'without an answer';
  const message = `Agent "${task}" used all ${maxTurns} of its turns ${short}. Raise "maxTurns" if it needs more.`;
  return new SupervisorError('ERR_AGENT_STOPPED', message, { task, reason: 'max_turns' });
}

/** `owner` is the agent, or the one above it, whose budget is spent. */
export function outOfTokens(task: string, owner: Budget): SupervisorError {
  const message =
    `Agent "${task}" is out of tokens: "${owner.name}" and the agents below it have used ${owner.spent} ` +
    `of ${owner.maxTokens}. Raise "maxTokens" of "${owner.name}" if it needs more.`;
  return new SupervisorError('ERR_AGENT_STOPPED', message, { task, reason: 'budget' });
}

/** A copy of a descendant's `ERR_LIMIT`, as each run's error carries that run's own partial result. */
export function pastLimit({ message, task }: Error & { task?: string }): SupervisorError {
  return new SupervisorError('ERR_LIMIT', message, { task });
}

export function deadlocked(task: string): SupervisorError {
  const message =
    `Agent "${task}" cannot have its conversation: the run that holds it is waiting for this one. ` +
    "Give agents that call themselves or each other memory: 'none'.";
  return new SupervisorError('ERR_CONVERSATION_BUSY', message, { task });
}

export function storeFailed(action: string, why: string, cause?: Error): SupervisorError {
  const message = `The conversation store could not ${action} a conversation: ${why}`;
  return new SupervisorError('ERR_CONVERSATION_STORE', message, cause && { cause });
}
