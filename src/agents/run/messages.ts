/** Conversations, in the AI SDK's prompt format. They are plain JSON. */
import { isRecord } from '../../../supervisor/base/options.js';

interface Part {
  /** What the provider needs back, such as the signature of a piece of reasoning. */
  providerOptions?: Record<string, Record<string, unknown>>;
}

export interface TextPart extends Part {
  type: 'text';
  text: string;
}

export interface ReasoningPart extends Part {
  type: 'reasoning';
  text: string;
}

export interface ToolCallPart extends Part {
  type: 'tool-call';
  toolCallId: string;
  toolName: string;
  input: unknown;
}

export interface ToolResultPart extends Part {
  type: 'tool-result';
  toolCallId: string;
  toolName: string;
  output: { type: 'text' | 'error-text'; value: string };
}

export type AssistantPart = TextPart | ReasoningPart | ToolCallPart;

export type Message =
  | { role: 'user'; content: TextPart[] }
  | { role: 'assistant'; content: AssistantPart[] }
  | { role: 'tool'; content: ToolResultPart[] };

/** A message, in which a lone text may be given as a string. */
export type MessageInput = Message | { role: 'user' | 'assistant'; content: string };

export function userMessage(text: string): Message {
  return { role: 'user', content: [{ type: 'text', text }] };
}

export function normalize(message: MessageInput): Message {
  const { role, content } = message;
  if (typeof content !== 'string') return message as Message;
  return { role, content: [{ type: 'text', text: content }] } as Message;
}

/** About four bytes of UTF-8 make a token, in most languages and with most tokenizers. */
export function estimateTokens(value: unknown): number {
  return Math.ceil(Buffer.byteLength(typeof value === 'string' ? value : JSON.stringify(value)) / 4);
}

const PARTS_OF = new Map<unknown, unknown[]>([
  ['user', ['text']],
  ['assistant', ['text', 'reasoning', 'tool-call']],
  ['tool', ['tool-result']],
]);

/** Why a provider would refuse this conversation, if it would. */
export function faultOf(messages: unknown): string | undefined {
  if (!Array.isArray(messages)) return 'expected an array of messages';
  const unanswered = new Set<string>();
  for (const [index, message] of (messages as unknown[]).entries()) {
    const fault = shapeFault(message);
    if (fault) return `message ${index} ${fault}`;
    const { role, content } = normalize(message as MessageInput);
    if (role !== 'tool' && unanswered.size > 0) break;
    for (const part of content) {
      if (part.type === 'tool-call') unanswered.add(part.toolCallId);
      if (part.type === 'tool-result' && !unanswered.delete(part.toolCallId))
        return `message ${index} answers tool call "${part.toolCallId}", which was not made just before it`;
    }
  }
  const [first] = unanswered;
  return first === undefined ? undefined : `tool call "${first}" is not followed by its result`;
}

function shapeFault(message: unknown): string | undefined {
  const { role, content } = isRecord(message) ? message : ({} as Record<string, unknown>);
  if (role === 'system') return "has the role 'system'; give that text as the agent's \"instructions\"";
  const types = PARTS_OF.get(role);
  if (!types) return "needs a role of 'user', 'assistant' or 'tool'";
  if (typeof content === 'string' && role !== 'tool') return undefined;
  const fits = (part: unknown): boolean => isRecord(part) && types.includes(part.type) && isWhole(part);
  return Array.isArray(content) && content.every(fits)
    ? undefined
    : `needs content made of complete ${types.join(' or ')} parts`;
}

function isWhole({ type, text, toolCallId, toolName, output }: Record<string, unknown>): boolean {
  if (type === 'text' || type === 'reasoning') return typeof text === 'string';
  const named = typeof toolCallId === 'string' && typeof toolName === 'string';
  return named && (type === 'tool-call' || (isRecord(output) && typeof output.value === 'string'));
}
