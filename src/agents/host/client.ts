import type { TaskContext } from '../../index.js';
import type { Blueprint } from '../options.js';
import { outOfTokens } from '../errors.js';
import type { Message } from '../run/messages.js';
import { attemptSpan, usageAttributes } from '../run/spans.js';
import type { AgentInput, Usage } from '../types.js';
import { conversationKey } from './conversations.js';
import { errand, lease, type Errand, type Standing, type Terms } from './service.js';

/** One run's dealings with the host, from wherever it runs. */
export class HostClient {
  readonly #terms: Terms;
  readonly #span = attemptSpan();

  constructor(
    private readonly ctx: TaskContext,
    { name, maxTokens, memory }: Blueprint,
    { session, messages }: AgentInput,
  ) {
    const remembers = memory !== 'none' && messages === undefined;
    const key = remembers ? conversationKey(name, memory === 'session' ? session : undefined) : undefined;
    this.#terms = { name, maxTokens, key };
  }

  /** Opens the run's account, waits for its turn, and gives what the agent remembers. */
  async begin(): Promise<Message[]> {
    const held = this.ctx.spawn(lease, this.#terms);
    // The lease settles first only if it was refused.
    const answer = await Promise.race([this.#ask({ type: 'begin' }), held.result]);
    return answer?.messages ?? [];
  }

  /**
   * Comes before each model call, and throws `ERR_AGENT_STOPPED` if this agent's budget, or that of one above it,
   * is spent. Should the run be stopped before `charge`, the host charges the estimated tokens of the `prompt`.
   */
  async openCall(prompt: number): Promise<void> {
    const { exhausted } = await this.#ask({ type: 'open', prompt });
    if (exhausted) throw outOfTokens(this.#terms.name, exhausted);
  }

  /** Closes the open model call, if there is one. */
  async charge(usage: Usage): Promise<void> {
    await this.#ask({ type: 'charge', usage });
  }

  /** Stores the conversation, if the agent keeps one, and gives the final usage. */
  async finish(messages: readonly Message[]): Promise<Usage> {
    return (await this.#ask({ type: 'finish', messages: this.#terms.key === undefined ? [] : messages }))
      .usage;
  }

  async #ask(request: Errand): Promise<Standing> {
    const answer = await this.ctx.run(errand, request);
    this.#span?.setAttributes(usageAttributes(answer.usage));
    return answer;
  }
}
