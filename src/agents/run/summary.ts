import { estimateTokens, userMessage, type Message } from './messages.js';
import type { Chat } from '../models/chat.js';

const INSTRUCTIONS =
  'Summarise this conversation for the assistant who will carry it on and will see nothing else of it. Keep the ' +
  'requests, decisions, facts, names, numbers, results of tools and unfinished work. Reply with the summary alone.';

/** The share of the limit that the newest turns may keep, word for word. */
const KEPT_SHARE = 1 / 3;

/**
 * If `messages` are past `limit` tokens, has the model summarise all but the newest. `request`, the query of the
 * present run, is always kept as it is.
 */
export async function shorten(
  messages: readonly Message[],
  request: Message,
  limit: number,
  chat: Chat,
): Promise<readonly Message[]> {
  if (limit === Infinity || estimateTokens(messages) <= limit) return messages;
  const cut = startOfNewest(messages, limit * KEPT_SHARE);
  const old = messages.slice(0, cut);
  // There may be nothing but an earlier summary and the request.
  if (!old.some(({ role }) => role === 'assistant')) return messages;
  const { text } = await chat.ask({
    system: INSTRUCTIONS,
    messages: [userMessage(transcript(old))],
    tools: [],
  });
  if (text.trim() === '') return messages;
  const summary = userMessage(`A summary of the conversation so far:\n${text}`);
  return [summary, ...old.filter((message) => message === request), ...messages.slice(cut)];
}

/** Never between a tool call and its result, and never after the latest turn has begun. */
function startOfNewest(messages: readonly Message[], room: number): number {
  let start = messages.findLastIndex(({ role }) => role !== 'tool');
  for (let index = messages.length - 1; index >= 0; index--) {
    room -= estimateTokens(messages[index]);
    if (room < 0) break;
    if (messages[index]!.role !== 'tool') start = index;
  }
  return start;
}

function transcript(messages: readonly Message[]): string {
  const lines = messages.flatMap(({ role, content }) =>
    content.flatMap((part) => {
      if (part.type === 'text') return `${role}: ${part.text}`;
      if (part.type === 'tool-call') return `${role} called ${part.toolName}: ${JSON.stringify(part.input)}`;
      return part.type === 'tool-result' ? `${part.toolName} gave: ${part.output.value}` : [];
    }),
  );
  return lines.join('\n\n');
}
