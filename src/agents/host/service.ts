/**
 * What the host keeps for each running agent: its account of tokens, and its turn at a conversation. Both are given
 * up when the agent's attempt ends, a kill included.
 */
import { ignore } from '../../../supervisor/base/deferred.js';
import { ancestorIds, hostService, type ServiceCaller } from '../../extension.js';
import { unlessAborted } from '../abort.js';
import type { Lineage } from '../events.js';
import type { Message } from '../messages/message.js';
import { usageFields } from '../run/progress.js';
import type { ByModel } from '../usage.js';
import { Account, type BudgetTerms, type PendingCall } from './account.js';
import { Conversations } from './conversations.js';
import { isHeldBack } from './gates.js';

export interface RunTerms extends BudgetTerms {
  /** Undefined if the run uses no stored conversation. */
  readonly key: string | undefined;
}

/** How many different warnings of providers are logged. */
const MOST_WARNINGS = 1000;

export const agentRuns = hostService({ name: 'agent runs', module: import.meta.url }, () => {
  /** By the id of the agent's execution. */
  const runs = new Map<string | undefined, { account: Account; key: string | undefined }>();
  const accountOf = (caller: ServiceCaller): Account => runs.get(caller.execution.id)!.account;
  const warned = new Set<string>();

  function open(
    terms: BudgetTerms,
    key: string | undefined,
    caller: ServiceCaller,
    onChange: (byModel: ByModel) => void = ignore,
  ): Account {
    const { signal, execution, metadata } = caller;
    // An actor's calls have no parent, but have their caller's metadata.
    const above = [...ancestorIds(execution), (metadata as Lineage).agentRun];
    const parent = runs.get(above.find((id) => runs.has(id)))?.account;
    const account = new Account({ ...terms, ownerId: execution.id }, parent, onChange, caller.notes);
    runs.set(execution.id, { account, key });
    signal.addEventListener('abort', () => {
      runs.delete(execution.id);
      account.close(!isHeldBack(caller));
      if (key !== undefined) Conversations.of(caller).leave(key, account);
    });
    return account;
  }

  return {
    /** Opens the run's account, waits for its turn, and gives what the agent remembers. */
    async begin({ key, ...terms }: RunTerms, caller): Promise<Message[]> {
      // Sub-agents go on spending while the run itself can report nothing.
      const note = (byModel: ByModel): void => caller.annotate(usageFields(byModel));
      const account = open(terms, key, caller, note);
      note(account.byModel);
      return key === undefined ? [] : Conversations.of(caller).enter(key, account, caller.signal);
    },

    /** For a task that is no agent, but has some below it. */
    openBudget: (terms: BudgetTerms, caller): void => void open(terms, undefined, caller),

    openCall: (call: PendingCall, caller) => unlessAborted(caller.signal, accountOf(caller).openCall(call)),

    closeCall(cost: ByModel, caller): ByModel {
      accountOf(caller).closeCall(cost);
      return accountOf(caller).byModel;
    },

    charge(cost: ByModel, caller): ByModel {
      accountOf(caller).charge(cost);
      return accountOf(caller).byModel;
    },

    /** A provider repeats a warning with every reply, so each is logged once. */
    warn(message: string, { log }): void {
      if (warned.has(message) || warned.size === MOST_WARNINGS) return;
      warned.add(message);
      log.warn(message);
    },

    async finish(messages: readonly Message[], caller): Promise<ByModel> {
      const { account, key } = runs.get(caller.execution.id)!;
      if (key !== undefined) await Conversations.of(caller).save(key, account, messages);
      return account.byModel;
    },
  };
});
