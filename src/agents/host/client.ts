import type { TaskContext } from '../../index.js';
import type { Blueprint } from '../options.js';
import { outOfTokens } from '../errors.js';
import type { Message } from '../run/messages.js';
import { attemptSpan, usageAttributes } from '../run/spans.js';
import type { AgentInput, Usage } from '../types.js';
import { conversationKey } from './conversations.js';
import { agentRuns, type Balance, type RunTerms } from './service.js';

/** One run's dealings with the host, from wherever it runs. */
export class HostClient {
  readonly #terms: RunTerms;
  readonly #host: ReturnType<typeof agentRuns>;
  readonly #span = attemptSpan();

  constructor(ctx: TaskContext, { name, maxTokens, memory }: Blueprint, { session, messages }: AgentInput) {
    const remembers = memory !== 'none' && messages === undefined;
    const key = remembers ? conversationKey(name, memory === 'session' ? session : undefined) : undefined;
    this.#host = agentRuns(ctx);
    this.#terms = { name, maxTokens, key };
  }

  /** Opens the run's account, waits for its turn, and gives what the agent remembers. */
  async begin(): Promise<Message[]> {
    return this.#note(await this.#host.begin(this.#terms)).messages;
  }

  /**
   * Comes before each model call, and throws `ERR_AGENT_STOPPED` if this agent's budget, or that of one above it,
   * is spent. Should the run be stopped before `charge`, the host charges the estimated tokens of the `prompt`.
   */
  async openCall(prompt: number): Promise<void> {
    const { exhausted } = this.#note(await this.#host.openCall(prompt));
    if (exhausted) throw outOfTokens(this.#terms.name, exhausted);
  }

  /** Closes the open model call, if there is one. */
  async charge(usage: Usage): Promise<void> {
    this.#note(await this.#host.charge(usage));
  }

  /** Stores the conversation, if the agent keeps one, and gives the final usage. */
  async finish(messages: readonly Message[]): Promise<Usage> {
    return this.#note(await this.#host.finish(this.#terms.key === undefined ? [] : messages)).usage;
  }

  #note<Answer extends Balance>(answer: Answer): Answer {
    this.#span?.setAttributes(usageAttributes(answer.usage));
    return answer;
  }
}
