/** How a reply ends differs between the majors of the provider packages. This gives one form, that of specification v3. */
import type { LanguageModelV2StreamPart, LanguageModelV3StreamPart } from '@ai-sdk/provider';

type Finish = LanguageModelV3StreamPart & { type: 'finish' };
type FinishV2 = LanguageModelV2StreamPart & { type: 'finish' };

export function withUniformFinish(stream: ReadableStream<unknown>): ReadableStream<unknown> {
  return stream.pipeThrough(
    new TransformStream<unknown, unknown>({
      transform(part, out) {
        const isFinish = (part as { type: string }).type === 'finish';
        out.enqueue(isFinish ? uniform(part as Finish | FinishV2) : part);
      },
    }),
  );
}

function uniform(part: Finish | FinishV2): object {
  if (isV2(part)) return fromV2(part);
  const { unified, raw } = part.finishReason;
  // Early releases of openai-compatible 2 end a stream that was cut short in this way.
  return unified === 'other' && raw === undefined ? { ...part, finishReason: { unified: 'error' } } : part;
}

function isV2(part: Finish | FinishV2): part is FinishV2 {
  return typeof part.finishReason === 'string';
}

function fromV2({ finishReason, usage, providerMetadata }: FinishV2): object {
  // It stands both for no reason and for one that the package does not know. A whole reply ends with its usage.
  const unknown = usage.outputTokens === undefined ? 'error' : 'other';
  // Anthropic counts the tokens that are read from its cache, or written to it, apart from the rest.
  const { anthropic } = providerMetadata ?? {};
  const cached = anthropic
    ? (usage.cachedInputTokens ?? 0) + Number(anthropic.cacheCreationInputTokens ?? 0)
    : 0;
  return {
    type: 'finish',
    finishReason: { unified: finishReason === 'unknown' ? unknown : finishReason },
    usage: {
      inputTokens: { total: (usage.inputTokens ?? 0) + cached },
      outputTokens: { total: usage.outputTokens },
    },
  };
}
