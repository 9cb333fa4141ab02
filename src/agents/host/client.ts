import { digestOf, recorded } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import type { Blueprint } from '../options.js';
import { outOfTokens } from '../errors.js';
import type { AgentInput } from '../input.js';
import type { Message } from '../messages/message.js';
import { attemptSpan, usageAttributes } from '../run/spans.js';
import { totalsOf, type ByModel } from '../usage.js';
import type { PendingCall } from './account.js';
import { conversationKey } from './conversations.js';
import { agentRuns, type RunTerms } from './service.js';

/** One run's dealings with the host, from wherever it runs. */
export class HostClient {
  readonly #terms: RunTerms;
  readonly #host: ReturnType<typeof agentRuns>;
  readonly #span = attemptSpan();
  /** What the agent remembered when this run first began, and what it did when it last began. They differ only in a run. */
  #remembered: { readonly first: readonly Message[]; readonly last: readonly Message[] } = {
    first: [],
    last: [],
  };

  constructor(
    private readonly ctx: TaskContext,
    { name, maxTokens, memory }: Blueprint,
    { session, messages }: AgentInput,
  ) {
    const remembers = memory !== 'none' && messages === undefined;
    const key = remembers ? conversationKey(name, memory === 'session' ? session : undefined) : undefined;
    this.#host = agentRuns(ctx);
    this.#terms = { name, maxTokens, option: 'maxTokens', key };
  }

  /** Opens the run's account, waits for its turn, and gives what the agent remembers. */
  async begin(): Promise<Message[]> {
    this.#note({});
    const last = await this.#host.begin(this.#terms);
    const first =
      this.#terms.key === undefined
        ? last
        : await recorded(this.ctx, 'memory', undefined, () => Promise.resolve(last));
    this.#remembered = { first, last };
    return first;
  }

  /**
   * Comes before each model call, and throws `ERR_AGENT_STOPPED` if this agent's budget, or one above it, has no room
   * for the call. Should the run be stopped before `closeCall`, the host charges the estimated prompt.
   */
  async openCall(call: PendingCall): Promise<void> {
    const shortfall = await this.#host.openCall(call);
    if (shortfall) throw outOfTokens(this.#terms.name, shortfall);
  }

  async closeCall(cost: ByModel): Promise<void> {
    this.#note(await this.#host.closeCall(cost));
  }

  /** For a sub-agent that could not reach this host. */
  async charge(cost: ByModel): Promise<void> {
    this.#note(await this.#host.charge(cost));
  }

  /** Logs `message`, unless a run on this supervisor has done so before. */
  warnOnce(message: string): Promise<void> {
    return this.#host.warn(message);
  }

  /** Stores the conversation, if the agent keeps one, and gives the final usage. */
  async finish(messages: readonly Message[]): Promise<ByModel> {
    return this.#note(await this.#host.finish(this.#terms.key === undefined ? [] : this.#merge(messages)));
  }

  /** While a run was away, others may have added to the conversation, or it may have stored its own part and then died. */
  #merge(messages: readonly Message[]): readonly Message[] {
    const { first, last } = this.#remembered;
    if (first === last) return messages;
    const [before, stored, mine] = [first, last, messages].map((list) =>
      list.map((each) => `${digestOf(each)} `).join(''),
    ) as [string, string, string];
    if (before === stored) return messages;
    const own = mine.startsWith(before) ? messages.slice(first.length) : messages;
    const hasOwn = stored.includes(mine.startsWith(before) ? mine.slice(before.length) : mine);
    return hasOwn ? last : [...last, ...own];
  }

  #note(byModel: ByModel): ByModel {
    this.#span?.setAttributes(usageAttributes(totalsOf(byModel).usage));
    return byModel;
  }
}
