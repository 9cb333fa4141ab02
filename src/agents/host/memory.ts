import { invalidOption, isRecord, misuse } from '../../../supervisor/base/options.js';
import type { Supervisor } from '../../index.js';
import { blueprintOf } from '../brand.js';
import type { Agent } from '../types.js';
import { conversationKey, Conversations } from './conversations.js';
import type { ConversationStore } from './store.js';

/** Keeps the conversations of this supervisor's agents in `store`. Call it before the first of them runs. */
export function useConversationStore(sup: Supervisor, store: ConversationStore): void {
  const methods: Record<string, unknown> = isRecord(store) ? store : {};
  if (!['get', 'set', 'delete'].every((name) => typeof methods[name] === 'function'))
    throw misuse('A conversation store needs the methods get, set and delete.');
  Conversations.of(sup).use(store);
}

/**
 * Removes one conversation of `agent`: that of `session`, or its only one if its memory is `'shared'`.
 * A run that is using it goes on, but stores nothing.
 */
export async function forget(sup: Supervisor, agent: Agent<unknown>, session?: string): Promise<void> {
  const blueprint = blueprintOf(agent);
  if (!blueprint) throw invalidOption('agent', 'an agent made by defineAgent()', agent);
  const { name, memory } = blueprint;
  if (memory === 'session' && typeof session !== 'string')
    throw invalidOption('session', `a string, as agent "${name}" has memory: 'session'`, session);
  if (memory === 'shared' && session !== undefined)
    throw invalidOption('session', `left out, as agent "${name}" has one conversation for everyone`, session);
  if (memory !== 'none') await Conversations.of(sup).forget(conversationKey(name, session));
}
