import { backoffDelay } from '../../../supervisor/base/backoff.js';
import { sleep } from '../../../supervisor/base/clock.js';
import { SupervisorError } from '../../../supervisor/base/errors.js';
import type { TaskContext } from '../../index.js';
import { unlessAborted } from '../abort.js';
import type { Blueprint } from '../options.js';
import type { HostClient } from '../host/client.js';
import { estimateTokens, type Message } from '../run/messages.js';
import { inSpan, modelAttributes, usageAttributes } from '../run/spans.js';
import type { Usage } from '../types.js';
import { ModelFailure, modelCallFailed, toFailure } from './errors.js';
import type { LanguageModel, ToolDescription } from './model.js';
import { secretsOf } from './providers.js';
import { Draft, readReply, type Reply, type TextListener } from './reply.js';

interface ChatRequest {
  readonly system: string;
  readonly messages: readonly Message[];
  readonly tools: readonly ToolDescription[];
}

const BACKOFF = { initial: 500, max: 30_000, factor: 2, jitter: 0.2 };
/** A server that asks for a longer wait than this is out of quota, not busy. */
const LONGEST_WAIT = 5 * 60_000;

/** One run's calls of its model: budgeted, retried and traced. */
export class Chat {
  constructor(
    readonly model: LanguageModel,
    private readonly agent: Blueprint,
    private readonly host: HostClient,
    private readonly ctx: TaskContext,
  ) {}

  async ask(request: ChatRequest, onText?: TextListener): Promise<Reply> {
    const { agent, model, ctx } = this;
    for (let tries = 1; ; tries++) {
      try {
        return await this.#askOnce(request, onText);
      } catch (error) {
        if (!(error instanceof ModelFailure)) throw error;
        const wait = error.http.retryAfterMs ?? backoffDelay(BACKOFF, tries);
        if (!error.transient || tries > agent.maxRetries || wait > LONGEST_WAIT)
          throw modelCallFailed(agent.name, model, error, tries);
        ctx.log.warn(
          `Model "${model.modelId}" will be asked again in ${Math.round(wait)} ms: ${error.message}`,
        );
        await sleep(wait, ctx.signal);
      }
    }
  }

  async #askOnce(request: ChatRequest, onText?: TextListener): Promise<Reply> {
    const { model, host, ctx } = this;
    const prompt = estimateTokens(request);
    const draft = new Draft(onText);
    let usage: Usage | undefined;
    await host.openCall(prompt);
    const reply = await inSpan('chat', model.modelId, modelAttributes(model), async (span) => {
      const reply = await this.#stream(request, draft);
      // A server that reports nothing must not make the budget endless.
      usage = {
        inputTokens: counted(reply.usage.inputTokens) ?? prompt,
        outputTokens: counted(reply.usage.outputTokens) ?? estimateTokens(reply.content),
      };
      span?.setAttributes({
        ...usageAttributes(usage),
        'gen_ai.response.finish_reasons': [reply.finishReason],
      });
      return reply;
    }).finally(async () => {
      if (!ctx.signal.aborted) await host.charge(usage ?? costOfFailure(prompt, draft));
    });
    if (reply.finishReason === 'content-filter')
      throw new ModelFailure('refused', 'it refused, or its reply was filtered.');
    return reply;
  }

  async #stream({ system, messages, tools }: ChatRequest, draft: Draft): Promise<Reply> {
    const { signal } = this.ctx;
    const options = {
      ...this.agent.settings,
      prompt: [{ role: 'system', content: system }, ...messages],
      ...(tools.length > 0 && { tools }),
      abortSignal: signal,
    };
    let streaming = false;
    try {
      const { stream } = await unlessAborted(signal, this.model.doStream(options as never));
      streaming = true;
      return await readReply(stream, signal, draft);
    } catch (thrown) {
      signal.throwIfAborted();
      throw thrown instanceof SupervisorError ? thrown : toFailure(thrown, streaming, secretsOf(this.model));
    }
  }
}

/** A reply that breaks off is paid for as far as it came. */
function costOfFailure(prompt: number, { content }: Draft): Usage {
  if (content.length === 0) return { inputTokens: 0, outputTokens: 0 };
  return { inputTokens: prompt, outputTokens: estimateTokens(content) };
}

function counted(tokens: number | undefined): number | undefined {
  return Number.isFinite(tokens) && tokens! > 0 ? tokens : undefined;
}
